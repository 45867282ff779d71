// Reserved against used node-hours, by day or by month.
import {send} from './api.js';
import {h} from './dom.js';
import {button, gapWarning, hint, placeholder, section, table} from './parts.js';
import {Source} from './source.js';
import {DAY, now} from './time.js';

/** @typedef {{period: string, reserved: number, used: number, isKnown: boolean}} Sum */

const DAYS = 30, MONTHS = 12;

let by = 'day';

/** @param {string} unit @returns {string[]} as the API names them, in UTC */
function periodsUpToNow(unit) {
  const today = new Date(now());
  if (unit === 'day') return Array.from({length: DAYS}, (_, index) => new Date(now() - (DAYS - 1 - index) * DAY).toISOString().slice(0, 10));
  return Array.from({length: MONTHS}, (_, index) => new Date(Date.UTC(today.getUTCFullYear(), today.getUTCMonth() - MONTHS + 1 + index)).toISOString().slice(0, 7));
}

/** @param {string} unit @returns {Promise<{sums: Sum[], lacks: string | null}>} */
async function readSums(unit) {
  const periods = periodsUpToNow(unit);
  const {body, lacks} = await send('GET', 'usage', {by: unit, start: unit === 'day' ? periods[0] : `${periods[0]}-01`, allow_partial: true});
  const sums = periods.map(period => {
    const rows = /** @type {UsageRow[]} */ (body).filter(row => row.period === period);
    return {period, reserved: rows.reduce((sum, row) => sum + row.node_hours, 0), used: rows.reduce((sum, row) => sum + (row.used_node_hours ?? 0), 0),
            isKnown: rows.every(row => row.used_complete || !row.node_hours)};
  });
  return {sums, lacks};
}

const source = new Source(readSums, {follows: () => false, everyMs: 300000});

/** @param {number} number */
const hours = number => number.toLocaleString('en', {maximumFractionDigits: number < 10 ? 2 : 0});

/** @param {{used: number, isKnown: boolean}} sum */
const describeUse = ({used, isKnown}) => isKnown ? hours(used) : used ? `at least ${hours(used)}` : 'unknown';

/** @param {Sum[]} sums */
function chartView(sums) {
  const most = Math.max(...sums.flatMap(sum => [sum.reserved, sum.used]));
  const total = {reserved: sums.reduce((all, sum) => all + sum.reserved, 0), used: sums.reduce((all, sum) => all + sum.used, 0), isKnown: sums.every(sum => sum.isKnown)};
  if (!most) return hint('Nothing was reserved in this time.');
  /** @param {string} name @param {number} value */
  const column = (name, value) => h('div', {class: name, style: {height: `${100 * value / most}%`}});
  return h('div', {},
    h('p', {}, `Node-hours reserved: ${hours(total.reserved)}. Used by jobs: ${describeUse(total)}.`),
    h('div', {class: 'chart', role: 'img', 'aria-label': 'Reserved against used node-hours. The table below has the numbers.'},
      h('div', {class: 'scale'}, h('span', {}, hours(most)), h('span', {}, 0)),
      h('div', {class: 'columns'}, sums.map(sum => h('div', {title: `${sum.period}: ${hours(sum.reserved)} reserved, used ${describeUse(sum)}`},
        column(sum.isKnown ? 'reserved' : 'unknown', sum.reserved), column('confirmed', sum.used)))),
      h('div', {class: 'ends'}, h('span', {}, sums[0].period), h('span', {}, sums[sums.length - 1].period))),
    h('ul', {class: 'legend'}, h('li', {class: 'reserved'}, 'reserved'), h('li', {class: 'confirmed'}, 'used'), h('li', {class: 'unknown'}, 'reserved, with its use not fully known')),
    h('details', {}, h('summary', {}, 'The numbers'), table('Node-hours', ['Period (UTC)', 'Reserved', 'Used'],
      sums.filter(sum => sum.reserved || sum.used).map(sum => ({cells: [sum.period, hours(sum.reserved), describeUse(sum)]})))));
}

export function usageView() {
  const found = source.read(by);
  /** @param {string} unit @param {string} label */
  const choice = (unit, label) => button(label, () => { by = unit; }, {'aria-pressed': String(by === unit)});
  return section('Reserved and used', h('div', {class: 'actions'}, choice('day', `${DAYS} days`), choice('month', `${MONTHS} months`)),
    found ? [gapWarning(found.lacks), chartView(found.sums)] : placeholder(source));
}
