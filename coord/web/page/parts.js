// Small pieces that several views have in common.
import {h} from './dom.js';

/** @typedef {import('./dom.js').Child} Child */

/** @param {number} number @param {string} noun @returns {string} "1 node", "2 nodes" */
export const count = (number, noun) => `${number.toLocaleString('en')} ${noun}${number === 1 ? '' : 's'}`;

/** @param {string} text from the server @returns {string} */
export const sentence = text => `${text}${/[.!?]$/.test(text) ? '' : '.'}`;

/** @param {{id: string | null, name: string}} reservation @returns {string} */
export const title = ({id, name}) => name && id ? `${name} (${id})` : name || id || 'It';

/** @param {People} people @returns {string} */
export function describePeople({users, accounts, denied_users}) {
  const who = denied_users ? `everyone but ${denied_users.join(', ')}` : users.join(', ');
  return [who, accounts.length && `account ${accounts.join(', ')}`].filter(Boolean).join('; ');
}

/** @param {Counts} counts @returns {string} "alpha 8, beta 2" */
export const describeCounts = counts => Object.entries(counts).filter(([, number]) => number).map(pair => pair.join(' ')).join(', ');

/** @param {string} state */
export const badge = state => h('span', {class: `badge ${state}`}, state);

/** @param {string} label @param {() => unknown} onclick @param {import('./dom.js').Props} props */
export const button = (label, onclick, props = {}) => h('button', {type: 'button', key: label, onclick, ...props}, label);

/** @param {Child[]} children */
export const hint = (...children) => h('p', {class: 'hint'}, ...children);

/** @param {Child[]} children */
export const warning = (...children) => h('p', {class: 'warning'}, ...children);

/** @param {string} name @param {Child[]} children */
export const section = (name, ...children) => h('section', {key: name, 'aria-label': name}, h('h2', {}, name), ...children);

/** Leaves out the rows with no value. @param {[string, Child][]} rows */
export const facts = rows => h('dl', {}, rows.filter(([, value]) => value).map(([name, value]) => h('div', {key: name}, h('dt', {}, name), h('dd', {}, value))));

/**
 * Leaves out the columns that are empty throughout. Where it is narrow, each row becomes a block.
 * @param {string} name @param {string[]} headings @param {{key?: string, cells: Child[]}[]} rows
 */
export function table(name, headings, rows) {
  const columns = [...headings.keys()].filter(column => rows.some(({cells}) => cells[column] || cells[column] === 0));
  return rows.length > 0 && h('table', {key: name, 'aria-label': name},
    h('thead', {}, h('tr', {}, columns.map(column => h('th', {scope: 'col'}, headings[column])))),
    h('tbody', {}, rows.map(({key, cells}) => h('tr', {key}, columns.map(column => h('td', {'data-label': headings[column]}, cells[column]))))));
}

/** What stands in for data that a source does not have. @param {import('./source.js').Source<any, any>} source */
export const placeholder = source => source.error ? warning(`This cannot be read: ${sentence(source.error.message)}`) : hint('Loading…');

/** @param {string | null} lacks the header Resv-Incomplete */
export function gapWarning(lacks) {
  return lacks && warning(lacks === 'undecided' ? 'Too few peers answer, so this may be out of date.' : `There is no answer from ${lacks}, so this may be incomplete.`);
}

/** @param {string} label @param {number} part @param {number} whole */
export const meter = (label, part, whole) => h('progress', {'aria-label': label, max: Math.max(whole, 1), value: part});

/** Shows the first rows of a long list, and more when asked. */
export class Pager {
  #pages = 1;

  /** @param {number} size */
  constructor(size) { this.size = size; }

  /** @template Row @param {Row[]} rows @returns {Row[]} */
  first(rows) { return rows.slice(0, this.#pages * this.size); }

  /** @param {number} total */
  view(total) {
    const left = total - this.#pages * this.size;
    return left > 0 && button(`Show more (${left.toLocaleString('en')} left)`, () => this.#pages++, {key: 'more'});
  }
}
