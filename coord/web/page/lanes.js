// The data behind the timeline: one lane for each partition, and for each queue of those that are open.
import {send} from './api.js';
import {iso, now, parse} from './time.js';

/**
 * @typedef {Record<Use, number> & {start: number, end: number}} Step
 * @typedef {Omit<TimelineWindow, 'start' | 'end'> & {start: number, end: number}} Booked
 * @typedef {object} Lane
 * @property {string} partition
 * @property {string} [queue]
 * @property {number | undefined} size
 * @property {string[]} queues
 * @property {string | null} unknown why it has no steps
 * @property {Step[]} steps from now on
 * @property {Booked[]} windows by start
 * @typedef {{start: number, end: number, open: string[]}} Period `open` names the partitions whose queues are wanted.
 * @typedef {{start: number, end: number, lanes: Lane[], windows: Booked[], lacks: string | null}} Picture
 */

/** @type {[Use, string][]} */
export const USES = [['free', 'free'], ['reserved', 'reserved'], ['maintenance', 'in maintenance'], ['jobs', 'running jobs'],
                     ['foreign', 'in others’ reservations'], ['restricted', 'restricted'], ['down', 'down']];

/** @type {Map<string, number>} The last known size of each partition. */
const sizes = new Map();

/** @param {Occupancy} occupancy @param {Booked[]} windows @param {string} [queue] @returns {Lane} */
function makeLane({partition, node_count, queues, unknown, steps, until}, windows, queue) {
  // A daemon that has not reached its scheduler yet knows no nodes.
  if (!queue && node_count !== null && (node_count || !unknown)) sizes.set(partition, node_count);
  return {
    partition, queue, queues, unknown,
    size: queue ? node_count ?? undefined : sizes.get(partition),
    steps: steps.map((step, index) => ({...step, start: parse(step.start), end: parse(steps[index + 1]?.start ?? until)})),
    windows: windows.filter(window => window.node_counts[partition]),
  };
}

/** @param {Lane} lane @param {import('./api.js').Fields} fields @returns {Promise<Lane[]>} */
async function readQueues({partition, queues}, fields) {
  const answers = await Promise.all(queues.map(queue => send('GET', 'occupancy', {...fields, partitions: partition, queue})));
  return answers.flatMap(({body}, index) => body.map((/** @type {Occupancy} */ found) => makeLane(found, [], queues[index])));
}

/** @param {Period} period @returns {Promise<Picture>} */
export async function readPicture({start, end, open}) {
  // The present is read even for a period in the past, since it gives the lanes their sizes.
  const ahead = {start: iso(start), end: iso(Math.max(end, now() + 60e3))};
  const [timeline, occupancy] = await Promise.all([send('GET', 'timeline', {start: iso(start), end: iso(end)}), send('GET', 'occupancy', ahead)]);
  const windows = /** @type {TimelineWindow[]} */ (timeline.body.windows)
    .map(window => ({...window, start: parse(window.start), end: parse(window.end)})).sort((a, b) => a.start - b.start);
  const partitions = /** @type {Occupancy[]} */ (occupancy.body).map(found => makeLane(found, windows))
    .filter(lane => lane.size !== 0).sort((a, b) => a.partition.localeCompare(b.partition, 'en', {numeric: true}));
  const lanes = await Promise.all(partitions.map(async lane => [lane, ...open.includes(lane.partition) ? await readQueues(lane, ahead) : []]));
  return {start, end, windows, lanes: lanes.flat(), lacks: timeline.lacks};
}

/** @param {Lane} lane @param {number} moment @returns {Step | undefined} */
export const stepAt = (lane, moment) => lane.steps.find(step => step.start <= moment && moment < step.end);

/** @param {Lane} lane @param {number} moment @returns {string} "8 free, 4 reserved" */
export function describeLane(lane, moment) {
  const step = stepAt(lane, moment);
  if (step) return USES.filter(([use]) => step[use] || use === 'free').map(([use, words]) => `${step[use].toLocaleString('en')} ${words}`).join(', ');
  if (lane.unknown) return `unknown: ${lane.unknown}`;
  return moment < now() ? 'past' : 'unknown';
}

/** @param {Lane[]} lanes @param {number} moment @returns {string} */
export function describeSite(lanes, moment) {
  const steps = lanes.filter(lane => !lane.queue).map(lane => stepAt(lane, moment));
  const free = steps.reduce((sum, step) => sum + (step?.free ?? 0), 0);
  if (!steps.some(Boolean)) return moment < now() ? 'past' : 'unknown';
  return `${steps.every(Boolean) ? '' : 'at least '}${free.toLocaleString('en')} node${free === 1 ? '' : 's'} free`;
}
