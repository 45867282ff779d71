// Finds a few times at which a booking fits.
import {asApiError, send} from './api.js';
import {focusSoon, h} from './dom.js';
import {refusalView} from './outcome.js';
import {button, describeCounts, gapWarning, hint} from './parts.js';
import {DAY, HOUR, formatWindow, iso, momentsAt, parse, wallClock} from './time.js';

/** @typedef {{found: Opening[], lacks: string | null, failure?: Failure, isDone: boolean}} Search */

const OPENINGS_MAX = 4;
const MORNING = 8 * HOUR;

/** @param {number} moment @returns {number} 08:00 on the day after */
export function nextMorning(moment) {
  const wall = Math.floor(wallClock(moment).getTime() / DAY) * DAY + DAY + MORNING;
  return momentsAt(wall)[0] ?? moment + DAY;
}

export class Openings {
  /** @type {Search | undefined} */
  #search;

  get hasTimes() { return Boolean(this.#search?.isDone && this.#search.found.length); }

  clear() { this.#search = undefined; }

  /** The first is the earliest, and each of the others is on a later day. @param {import('./api.js').Fields} fields */
  async find(fields) {
    /** @type {Search} */
    const search = {found: [], lacks: null, isDone: false};
    this.#search = search;
    for (let start = fields.start; search.found.length < OPENINGS_MAX && this.#search === search;) {
      const answer = await send('GET', 'availability', {...fields, start}).catch(asApiError);
      if (answer instanceof Error) {
        if (!search.found.length) search.failure = answer.failure;
        break;
      }
      search.found.push(answer.body[0]);
      search.lacks ??= answer.lacks;
      start = iso(nextMorning(parse(answer.body[0].start)));
    }
    search.isDone = true;
    if (this.#search === search) focusSoon('openings');
  }

  /** @param {(start: number) => void} pick @param {(failure: Failure) => import('./dom.js').Child} suggest */
  view(pick, suggest) {
    const search = this.#search;
    if (!search?.isDone) return search && hint('Searching…');
    if (search.failure) return h('div', {id: 'openings', class: 'outcome refused', tabindex: -1},
      h('h3', {}, search.failure.code === 'does_not_fit' && !/does not answer/.test(search.failure.message) ? 'No room was found' : 'That does not work'),
      refusalView(search.failure, suggest(search.failure)));
    return h('div', {id: 'openings', class: 'outcome', tabindex: -1}, h('h3', {}, 'Pick a time'), gapWarning(search.lacks),
      h('ul', {class: 'choices'}, search.found.map(({start, end, node_counts}) =>
        h('li', {}, button(formatWindow(parse(start), parse(end)), () => pick(parse(start))), h('span', {class: 'hint'}, describeCounts(node_counts))))));
  }
}
