// Turns a lane into boxes whose area is nodes × time. Left and right are in pixels, low and high in nodes.

/**
 * @typedef {import('./lanes.js').Lane} Lane
 * @typedef {import('./lanes.js').Step} Step
 * @typedef {import('./lanes.js').Booked} Booked
 * @typedef {{start: number, span: number, width: number}} Scale
 * @typedef {{left: number, right: number, low: number, high: number}} Box
 * @typedef {Box & {use: Use}} Band
 * @typedef {Box & {window: Booked}} Bar
 * @typedef {{size: number, bands: Band[], bars: Bar[]}} Layout
 */

/** From the bottom up. @type {Use[]} */
const ORDER = ['reserved', 'maintenance', 'foreign', 'jobs', 'free', 'restricted', 'down'];

/** @param {Scale} scale @param {number} moment @returns {number} */
export const xOf = ({start, span, width}, moment) => Math.round(Math.min(Math.max((moment - start) / span, 0), 1) * width);

/** However short it is, it gets a pixel. @param {Scale} scale @param {{start: number, end: number}} window @returns {[number, number]} */
function columnsOf(scale, {start, end}) {
  if (end <= scale.start || start >= scale.start + scale.span) return [0, 0];
  const left = Math.min(xOf(scale, start), scale.width - 1);
  return [left, Math.max(xOf(scale, end), left + 1)];
}

/** Where steps share a pixel, it shows the fullest. @param {Lane} lane @param {Scale} scale @returns {(Step | undefined)[]} */
function stepsByColumn(lane, scale) {
  /** @type {(Step | undefined)[]} */
  const columns = new Array(scale.width).fill(undefined);
  for (const step of lane.steps)
    for (let [x, right] = columnsOf(scale, step); x < right; x++)
      if (step.free < (columns[x]?.free ?? Infinity)) columns[x] = step;
  return columns;
}

/** @param {(Step | undefined)[]} columns @returns {Band[]} */
function findBands(columns) {
  const bands = [];
  for (let left = 0, right = 1; left < columns.length; left = right++) {
    const step = columns[left];
    while (right < columns.length && columns[right] === step) right++;
    let low = 0;
    for (const use of ORDER) if (step?.[use]) bands.push({use, left, right, low, high: low += step[use]});
  }
  return bands;
}

/** Piles up the windows of one column after the other. A bar steps down when one below it ends. */
class Pile {
  /** @type {Bar[]} */
  bars = [];
  /** @type {{window: Booked, nodes: number, right: number, bar?: Bar}[]} */
  #open = [];
  #next = 0;

  /** @param {Booked[]} windows by start @param {string} partition @param {Scale} scale */
  constructor(windows, partition, scale) {
    this.all = windows.map(window => ({window, nodes: (window.node_equivalents ?? window.node_counts)[partition], columns: columnsOf(scale, window)}))
      .filter(({columns}) => columns[1]);
  }

  /** @param {number} x @returns {number} the nodes of the windows in that column */
  advance(x) {
    this.#open = this.#open.filter(({right}) => right > x);
    for (; this.all[this.#next]?.columns[0] <= x; this.#next++) this.#open.push({...this.all[this.#next], right: this.all[this.#next].columns[1]});
    return this.#open.reduce((sum, {nodes}) => sum + nodes, 0);
  }

  /** @param {number} x @param {number} low @param {number} factor below 1 where windows share their nodes */
  place(x, low, factor) {
    for (const item of this.#open) {
      const high = low + item.nodes * factor;
      if (item.bar?.low === low && item.bar.high === high) item.bar.right++;
      else this.bars.push(item.bar = {window: item.window, left: x, right: x + 1, low, high});
      low = high;
    }
  }
}

/** @param {Lane} lane @param {Scale} scale @returns {Layout} Maintenance comes first among the bars, so that it hides none. */
export function layOut(lane, scale) {
  const columns = stepsByColumn(lane, scale);
  const size = lane.size ?? lane.windows.reduce((most, window) => Math.max(most, 2 * window.node_counts[lane.partition]), 1);
  const [ordinary, maintenance] = [false, true].map(wanted =>
    new Pile(lane.windows.filter(window => (window.kind === 'maintenance') === wanted), lane.partition, scale));
  for (const [x, step] of columns.entries()) {
    const booked = ordinary.advance(x), closed = maintenance.advance(x);
    const closedRoom = Math.min(closed, step?.maintenance ?? size);
    ordinary.place(x, 0, Math.min(1, (step ? step.reserved + step.maintenance : size) / booked));
    maintenance.place(x, step?.reserved ?? Math.min(booked, size - closedRoom), closedRoom / closed);
  }
  return {size, bands: findBands(columns), bars: [...maintenance.bars, ...ordinary.bars]};
}

/** @param {Layout} layout @param {number} x @param {number} nodes @returns {Booked | undefined} */
export const windowAt = (layout, x, nodes) => layout.bars.findLast(bar => bar.left <= x + 1 && x - 1 <= bar.right && bar.low <= nodes && nodes <= bar.high)?.window;
