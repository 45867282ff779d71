// The reservations that are in view, or those that a search finds at any time.
import {linkToWindow} from './address.js';
import {asApiError, get, pathOf, send} from './api.js';
import {h, redraw} from './dom.js';
import {Pager, badge, describeCounts, describePeople, gapWarning, hint, placeholder, table, title} from './parts.js';
import {Source} from './source.js';
import {formatShort, parse, zone} from './time.js';
import {viewport} from './viewport.js';

/** @typedef {import('./lanes.js').Booked} Booked */

const FOUND_MAX = 500;
const TYPING_MS = 250;
export const OVER = ['finished', 'deleted', 'rejected', 'lapsed'];
const OPEN_LENGTH = 3650 * 86400e3;

const pager = new Pager(50);
let typed = '', words = '', typing = 0;

/** @param {Reservation} reservation @returns {Booked} */
export function asWindow(reservation) {
  const node_counts = Object.fromEntries(reservation.shards.map(shard => [shard.partition, shard.node_count]));
  return {...reservation, start: parse(reservation.start), end: parse(reservation.end), node_counts};
}

/** @param {string} text @returns {Promise<Reservation[]>} */
async function findExactly(text) {
  try {
    return [await get(pathOf(text))];
  } catch (error) {
    // The search itself says what is wrong, if anything is.
    asApiError(error);
    return [];
  }
}

/** What has just that name comes first, even if the search is cut short. @param {string} text */
async function search(text) {
  const [exact, {body, lacks}] = await Promise.all([findExactly(text), send('GET', 'reservations', {search: text, past: true, limit: FOUND_MAX})]);
  /** @type {Reservation[]} */
  const all = [...exact, ...body.reservations], wanted = text.toLowerCase();
  /** @param {Reservation} found */
  const rank = found => Number(![found.id, found.name].some(name => name.toLowerCase() === wanted)) * 2 + Number(OVER.includes(found.state));
  const unique = [...new Map(all.map(found => [found.id, found])).values()].sort((a, b) => rank(a) - rank(b));
  return {windows: unique.map(asWindow), isCut: Boolean(body.next), lacks};
}

/** @type {Source<string, {windows: Booked[], isCut: boolean, lacks: string | null}>} */
const found = new Source(search, {everyMs: 60000, follows: id => Boolean(found.latest?.windows.some(window => window.id === id))});

/** @param {string} name @param {Booked[]} windows */
export function windowTable(name, windows) {
  return table(name, ['Reservation', 'State', 'Start', 'End', 'Nodes', 'For'], windows.map(window => ({
    key: `${window.id} ${window.occurrence}`,
    cells: [
      h('a', {href: linkToWindow(window)}, title(window)), [badge(window.state), window.kind === 'maintenance' && ' maintenance'],
      window.start < Infinity && formatShort(window.start), window.end - window.start >= OPEN_LENGTH ? 'no set end' : formatShort(window.end),
      describeCounts(window.node_counts), window.kind !== 'maintenance' && describePeople(window),
    ],
  })));
}

/** @param {Event & {target: HTMLInputElement}} event */
function onInput({target}) {
  typed = target.value;
  clearTimeout(typing);
  typing = setTimeout(() => {
    words = typed.trim();
    redraw();
  }, TYPING_MS);
}

/** @param {import('./lanes.js').Picture | undefined} picture @param {Source<any, any>} pictureSource */
export function listView(picture, pictureSource) {
  const result = words ? found.read(words) : picture && {
    ...picture, isCut: false, windows: picture.windows.filter(window => window.end > viewport.start && window.start < viewport.end),
  };
  const total = result?.windows.length ?? 0;
  return h('section', {id: 'list', 'aria-label': 'Reservations'},
    h('div', {class: 'heading'},
      h('h2', {'aria-live': words ? 'polite' : 'off'}, result ? `${total.toLocaleString('en')}${result.isCut ? ' or more' : ''} ${words ? 'found' : 'in view'}` : 'Reservations'),
      h('input', {id: 'search', type: 'search', placeholder: 'Find a name, id or user', 'aria-label': 'Find a name, id or user', value: typed, oninput: onInput})),
    result ? gapWarning(result.lacks) : placeholder(words ? found : pictureSource),
    windowTable('Reservations', pager.first(result?.windows ?? [])),
    pager.view(total),
    total > 0 && hint(`Times are in ${zone}.`));
}
