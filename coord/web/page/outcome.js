// Shows what a change would do, why it is refused, or that it is done.
import {linkTo} from './address.js';
import {jobTable, shardTable, summaryView} from './describe.js';
import {h} from './dom.js';
import {button, count, hint, sentence, table, title, warning} from './parts.js';
import {format, localize, parse} from './time.js';

/** @typedef {import('./dom.js').Child} Child @typedef {import('./change.js').Change} Change */

/** @param {string} name @param {Impact[]} impacts */
function impactTable(name, impacts) {
  // A series has one for each occurrence.
  const unique = new Map(impacts.map(impact => [[impact.id, impact.name, impact.partition, impact.nodes, impact.outcome].join(), impact]));
  return table(name, ['Reservation', 'Partition', 'Hosts', 'What happens'], [...unique.values()].map(impact => ({
    cells: [impact.id ? h('a', {href: linkTo({id: impact.id})}, title(impact)) : impact.name, impact.partition, impact.nodes, impact.outcome],
  })));
}

/** What it does to other reservations and to jobs. @param {Reservation} result */
export function effectsView(result) {
  const {affected_reservations: impacts = [], affected_jobs: jobs = [], hidden_jobs: hidden = 0} = result;
  return h('div', {},
    impacts.length > 0 && [h('h4', {}, 'Reservations that it displaces'), impactTable('Displaced reservations', impacts)],
    jobs.length > 0 && [h('h4', {}, `It affects ${count(jobs.length, 'job')}`), jobTable('Affected jobs', jobs)],
    hidden > 0 && warning(`It also affects ${count(hidden, 'job')} of other users.`),
    !jobs.length && !hidden && h('p', {}, impacts.length ? 'No job is affected.' : 'It displaces nothing, and no job is affected.'));
}

/** @param {Reservation} result @param {number} [occurrence] */
export function previewView(result, occurrence) {
  const slot = result.occurrences?.find(({number}) => number === occurrence) ?? result;
  return h('div', {}, summaryView(result, slot), shardTable(slot.shards), result.state !== 'requested' && effectsView(result));
}

/** @param {Slot | undefined} before @param {Slot} after @param {string} words */
export function hostsWarning(before, after, words) {
  const describe = (/** @type {Slot} */ slot) => slot.shards.map(shard => `${shard.partition}:${shard.nodes}`).join();
  return Boolean(before?.shards.length) && before && describe(before) !== describe(after) && warning(words);
}

/** @param {Failure} failure @param {(suggestion: Suggestion) => void} take */
export function suggestionsView({suggestions = []}, take) {
  return suggestions.length > 0 && h('ul', {class: 'choices'}, suggestions.map(suggestion => {
    const {start, nodes, request} = suggestion;
    const words = [nodes !== undefined && (typeof nodes === 'number' ? count(nodes, 'node') : `the nodes ${nodes}`), start && `from ${format(parse(start))}`];
    return h('li', {}, button(request ? 'Ask an operator for it' : `Try ${words.filter(Boolean).join(' ')}`, () => take(suggestion)));
  }));
}

/** @param {Failure} failure @param {Child} suggestions */
export function refusalView({code, field, message, jobs = [], in_the_way: obstacles = []}, suggestions) {
  // The advice for users of the command is left out where there are buttons for it.
  const words = code === 'not_signed_in' ? 'you are no longer signed in; open a new link from resv web'
    : suggestions ? message.replace(/\s(To ask an operator for it|Try --).*/g, '') : message;
  return h('div', {},
    h('p', {class: 'message'}, sentence(words)),
    field !== 'start' && /\d\d:\d\d/.test(words) && hint('The times in this message are in UTC.'),
    obstacles.length > 0 && [h('h4', {}, 'In the way'), impactTable('In the way', obstacles)],
    jobTable('Jobs in the way', jobs),
    suggestions);
}

/**
 * @param {Change} change
 * @param {{checked: (result: Reservation) => Child, done: (result: Reservation) => Child, suggest?: (failure: Failure) => Child}} views
 */
export function outcomeView(change, views) {
  const {stage, result, failure} = change;
  /** @type {Record<typeof stage, () => Child>} */
  const contents = {
    idle: () => '',
    checking: () => hint('Checking…'),
    checked: () => result && views.checked(result),
    refused: () => failure && [h('h3', {}, 'That does not work'), refusalView(failure, views.suggest?.(failure))],
    sending: () => hint('Working…'),
    unsure: () => [
      h('h3', {}, 'It is not known whether this was done'),
      h('p', {}, `${sentence(localize(failure?.message ?? ''))} Trying again is safe: it is carried out only once.`),
      h('div', {class: 'actions'}, button('Try again', () => change.confirm(), {class: 'primary'}), button('Leave it', () => change.reset())),
    ],
    done: () => result && views.done(result),
  };
  return h('div', {id: 'outcome', class: `outcome ${stage}`, tabindex: -1, 'aria-live': 'polite'}, h('div', {key: stage}, contents[stage]()));
}
