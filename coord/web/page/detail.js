// The panel of one reservation, or of one of its occurrences or batches.
import {Actions} from './actions.js';
import {linkTo, linkToWindow} from './address.js';
import {asApiError, get, pathOf, send} from './api.js';
import {activityView, commandsView, jobTable, progressView, shardTable, summaryView} from './describe.js';
import {h} from './dom.js';
import {Pager, badge, gapWarning, hint, placeholder, sentence, table, title, warning} from './parts.js';
import {onAnotherUser} from './session.js';
import {Source} from './source.js';
import {format, formatWindow, localize, parse} from './time.js';
import {viewport} from './viewport.js';

/** @typedef {{reservation: Reservation, history: HistoryEntry[], lacks: string | null}} Detail */

/** @param {string} id or name @returns {Promise<Detail>} */
async function readDetail(id) {
  const {body, lacks} = await send('GET', pathOf(id), {commands: true});
  return {reservation: body, lacks, history: await get(`${pathOf(body.id)}/history`)};
}

/** @type {Source<string, Detail>} */
const detail = new Source(readDetail, {follows: id => !detail.latest || id === detail.latest.reservation.id});

/** Apart from the rest, since a scheduler may be slow or down. @type {Source<string, {jobs: Job[], lacks: string | null, problem?: string}>} */
const jobs = new Source(id => send('GET', `${pathOf(id)}/jobs`).then(({body, lacks}) => ({jobs: body, lacks}), error => ({jobs: [], lacks: null, problem: asApiError(error).message})),
  {follows: (id, own) => id === own});

let opened = {key: '', actions: new Actions(), slots: new Pager(20)};
/** @type {Map<string, Actions>} Those that were left before the user had seen the outcome of a change. */
const unfinished = new Map();

/** @param {Reservation} reservation @param {number | undefined} chosen */
function occurrencesView({id, rolling, occurrences = [], missed = []}, chosen) {
  const all = [...occurrences, ...missed].sort((a, b) => Number(a.state === 'finished') - Number(b.state === 'finished') || parse(a.start) - parse(b.start));
  const name = rolling ? 'Batches' : 'Occurrences';
  return all.length > 0 && [h('h3', {}, name), table(name, ['When', 'State', 'Hosts'], opened.slots.first(all).map(slot => ({
    key: String(slot.number),
    cells: [h('a', {href: linkToWindow({id, occurrence: slot.number}), 'aria-current': slot.number === chosen && 'true'}, formatWindow(parse(slot.start), parse(slot.end))),
            badge(slot.state), slot.shards.map(shard => shard.nodes).join(', ') || 'not booked'],
  }))), opened.slots.view(all.length)];
}

/** @param {Reservation} reservation */
function jobsView(reservation) {
  if (reservation.hidden || reservation.when_idle || reservation.request?.asks_for) return false;
  const found = jobs.read(reservation.id);
  return [h('h3', {}, 'Jobs'), activityView(reservation),
          !found ? placeholder(jobs) : found.problem ? warning(`Its jobs are unknown: ${sentence(found.problem)}`)
            : h('div', {}, gapWarning(found.lacks), found.jobs.length ? jobTable('Jobs', found.jobs) : !found.lacks && hint('It has no jobs.'))];
}

/** @param {HistoryEntry[]} history */
function historyView(history) {
  return history.length > 0 && [h('h3', {}, 'History'), h('ol', {class: 'history'}, history.map(entry =>
    h('li', {}, h('span', {class: 'hint'}, `${format(parse(entry.time))}, ${entry.user ?? entry.peer}`), h('div', {}, h('strong', {}, entry.action), ' ', localize(entry.detail)))))];
}

/** @param {Detail} found @param {Occurrence | undefined} occurrence @param {boolean} isGone the occurrence that was asked for */
function detailView({reservation, history, lacks}, occurrence, isGone) {
  const slot = occurrence ?? reservation, isCurrent = !occurrence || occurrence === reservation.occurrences?.find(({state}) => state !== 'finished');
  const commands = isCurrent && commandsView(reservation), hasNodes = slot.state !== 'deleted' && (Boolean(occurrence) || !reservation.rolling || reservation.when_idle);
  return [
    h('p', {}, badge(slot.state), occurrence && [` One ${reservation.rolling ? 'batch' : 'occurrence'} of `, h('a', {href: linkTo({id: reservation.id})}, title(reservation))]),
    gapWarning(lacks), isGone && hint('It no longer has that occurrence.'),
    summaryView(reservation, slot),
    opened.actions.view(reservation, occurrence, isGone),
    progressView(reservation),
    hasNodes && shardTable(slot.shards),
    h('div', {}, commands && [h('h3', {}, 'Run a job in it'), commands]),
    h('div', {}, occurrencesView(reservation, occurrence?.number)),
    h('div', {}, isCurrent && jobsView(reservation)),
    h('div', {}, historyView(history)),
  ];
}

/** @param {string} id @param {string | undefined} number of an occurrence @returns {{heading: string, content: import('./dom.js').Child}} */
export function detailPanel(id, number) {
  const found = detail.read(id);
  if (!found) return {heading: id, content: detail.error?.status === 404 ? warning(`There is no reservation ${id}.`) : placeholder(detail)};
  const {reservation} = found, key = `${reservation.id} ${number}`;
  const occurrence = [...reservation.occurrences ?? [], ...reservation.missed ?? []].find(slot => String(slot.number) === number), slot = occurrence ?? reservation;
  if (key !== opened.key) {
    opened = {key, actions: unfinished.get(key) ?? new Actions(), slots: opened.key.startsWith(`${reservation.id} `) ? opened.slots : new Pager(20)};
    unfinished.delete(key);
    if (slot.start) viewport.reveal(parse(slot.start), parse(slot.end));
  }
  return {heading: title(reservation), content: detailView(found, occurrence, Boolean(number) && !occurrence)};
}

/** Call it when the panel is closed, so that it opens afresh. */
export function closeDetail() {
  if (opened.key && opened.actions.isPending) unfinished.set(opened.key, opened.actions);
  opened.key = '';
}

onAnotherUser(() => {
  closeDetail();
  unfinished.clear();
});
