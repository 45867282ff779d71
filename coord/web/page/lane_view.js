// One lane of the timeline: its name, its numbers at the moment pointed at, its scale and its picture.
import {currentPlace, linkToWindow} from './address.js';
import {openBooking} from './book.js';
import {h} from './dom.js';
import {pointerListeners, selectionIn} from './gestures.js';
import {describeLane} from './lanes.js';
import {layOut, windowAt, xOf} from './layout.js';
import {paintLane} from './paint.js';
import {count, title} from './parts.js';
import {session} from './session.js';
import {formatLength, now} from './time.js';
import {viewport} from './viewport.js';

/** @typedef {import('./lanes.js').Lane} Lane @typedef {import('./gestures.js').Area} Area */

/** @type {WeakMap<HTMLCanvasElement, {lane: Lane, signature: string}>} */
const painted = new WeakMap();
/** @type {WeakMap<Lane, import('./layout.js').Layout>} */
const layouts = new WeakMap();

/** @param {HTMLCanvasElement} canvas @param {Lane} lane @param {import('./ticks.js').Tick[]} ticks */
function paint(canvas, lane, ticks) {
  const {id, occurrence} = currentPlace(), scale = {start: viewport.start, span: viewport.span, width: canvas.clientWidth};
  const signature = JSON.stringify([scale, id, occurrence, ticks, devicePixelRatio, getComputedStyle(canvas).color]), last = painted.get(canvas);
  if (!scale.width || (last?.lane === lane && last.signature === signature)) return;
  const layout = layOut(lane, scale);
  painted.set(canvas, {lane, signature});
  layouts.set(lane, layout);
  paintLane(canvas, {
    layout,
    pastUntil: xOf(scale, Math.min(now(), lane.steps[0]?.start ?? Infinity)),
    ticks: ticks.map(tick => xOf(scale, tick.moment)),
    isChosen: window => window.id === id && (!occurrence || String(window.occurrence) === occurrence),
  });
}

/** @param {Lane} lane @param {import('./gestures.js').Point} point */
function windowUnder(lane, {x, height}) {
  const layout = layouts.get(lane);
  return layout && windowAt(layout, x, height * layout.size);
}

/** @param {Lane} lane @param {Area} area @returns {number} */
const nodesIn = (lane, area) => Math.max(1, Math.round((area.high - area.low) * (lane.size ?? 1)));

/** @param {Lane} lane @param {Area} area */
function selectionView(lane, area) {
  const style = {left: viewport.place(area.start), right: `calc(100% - ${viewport.place(area.end)})`, bottom: `${100 * area.low}%`, top: `${100 - 100 * area.high}%`};
  return h('div', {class: 'selection', style}, h('span', {}, `${count(nodesIn(lane, area), 'node')}, ${formatLength(area.end - area.start)}`));
}

/** @param {Lane} lane @param {Area} area */
function bookArea(lane, area) {
  const start = area.start > now() ? area.start : undefined, length = area.end - (start ?? now());
  if (length > 0) openBooking({start, length, nodes: nodesIn(lane, area), partition: lane.partition, queue: lane.queue});
}

/** @param {Lane} lane @param {string} name @param {import('./ticks.js').Tick[]} ticks */
function plotView(lane, name, ticks) {
  const selection = selectionIn(name);
  const listeners = pointerListeners(name, {
    onTap: point => {
      const window = windowUnder(lane, point);
      if (window) location.hash = linkToWindow(window);
    },
    onSelect: session.user && lane.size ? area => bookArea(lane, area) : undefined,
  });
  /** @param {MouseEvent & {target: HTMLElement}} event */
  const onmousemove = ({target, offsetX, offsetY}) => {
    const window = windowUnder(lane, {x: offsetX, height: 1 - offsetY / target.clientHeight});
    target.title = window ? `${title(window)}: ${window.state}, ${count(window.node_counts[lane.partition], 'node')} here` : '';
  };
  return h('div', {class: 'plot', ...listeners},
    h('canvas', {role: 'img', 'aria-label': `The nodes of ${name} over time`, onmousemove, after: (/** @type {HTMLCanvasElement} */ canvas) => paint(canvas, lane, ticks)}),
    viewport.pointer !== undefined && h('div', {class: 'pointer', style: {left: viewport.place(viewport.pointer)}}),
    selection && selectionView(lane, selection));
}

/** @param {Lane} lane @param {{moment: number, ticks: import('./ticks.js').Tick[], open: Set<string>}} context */
export function laneView(lane, {moment, ticks, open}) {
  const {partition, queue, size} = lane, name = queue ? `${partition} ${queue}` : partition, isOpen = open.has(partition);
  const toggle = () => isOpen ? open.delete(partition) : open.add(partition);
  return h('div', {key: name, class: queue ? 'lane queue' : 'lane', role: 'group', 'aria-label': name},
    h('div', {class: 'caption'},
      queue ? h('strong', {}, `queue ${queue}`)
        : lane.queues.length ? h('button', {type: 'button', class: 'opener', 'aria-expanded': String(isOpen), title: 'Show or hide its queues', onclick: toggle}, partition)
        : h('strong', {}, partition),
      h('span', {class: lane.unknown ? 'numbers warning' : 'numbers'}, describeLane(lane, moment))),
    h('div', {class: 'scale', 'aria-hidden': 'true'}, h('span', {}, size ?? '?'), !queue && size !== undefined && size % 2 === 0 && h('span', {}, size / 2), h('span', {}, 0)),
    plotView(lane, name, ticks));
}
