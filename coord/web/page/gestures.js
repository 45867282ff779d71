// What the pointer, the wheel and the keys do on the timeline.
import {now} from './time.js';
import {viewport} from './viewport.js';

/**
 * @typedef {{x: number, height: number}} Point `height` is from 0 at the bottom to 1 at the top.
 * @typedef {{start: number, end: number, low: number, high: number}} Area
 * @typedef {{onTap?: (point: Point) => void, onSelect?: (area: Area) => void}} Handlers
 */

const DRAG_PIXELS_MIN = 5;
const SELECTION_GRAIN_PIXELS = 5, KEY_GRAIN_PIXELS = 5;

/** @type {{owner: string, from: Point, to: Point, selects: boolean, hasMoved: boolean} | undefined} */
let drag;

/** @param {MouseEvent} event @returns {Point} */
function pointOf(event) {
  const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
  return {x: event.clientX - box.left, height: Math.min(Math.max((box.bottom - event.clientY) / box.height, 0), 1)};
}

/** @param {string} owner @returns {Area | undefined} what is being dragged out in that lane */
export function selectionIn(owner) {
  if (drag?.owner !== owner || !drag.selects || !drag.hasMoved) return undefined;
  const grain = viewport.grain(SELECTION_GRAIN_PIXELS), {from, to} = drag;
  const [start, end] = [from, to].map(({x}) => viewport.momentAt(x, grain)).sort((a, b) => a - b);
  return {start, end: Math.max(end, start + grain), low: Math.min(from.height, to.height), high: Math.max(from.height, to.height)};
}

/** @param {WheelEvent} event A plain turn of the wheel is left to scroll the page. */
function onWheel(event) {
  const sideways = event.shiftKey ? event.deltaX || event.deltaY : Math.abs(event.deltaX) > Math.abs(event.deltaY) ? event.deltaX : 0;
  if (event.ctrlKey) viewport.zoom(Math.exp(Math.min(Math.max(event.deltaY / 100, -0.5), 0.5)), viewport.momentAt(pointOf(event).x, 1));
  else if (sideways) viewport.pan(sideways / viewport.width);
  else return;
  event.preventDefault();
}

/** @param {PointerEvent} event */
function onMove(event) {
  const point = pointOf(event);
  viewport.pointer = viewport.momentAt(point.x, viewport.grain(0.5));
  if (!drag || !(drag.hasMoved ||= Math.abs(point.x - drag.from.x) >= DRAG_PIXELS_MIN)) return;
  if (!drag.selects) viewport.pan((drag.to.x - point.x) / viewport.width);
  drag.to = point;
}

/** A mouse selects where it can, and a finger always moves the timeline. @param {string} owner @param {Handlers} handlers */
export function pointerListeners(owner, {onTap, onSelect}) {
  return {
    onwheel: onWheel,
    onpointermove: onMove,
    onpointerdown: (/** @type {PointerEvent} */ event) => {
      if (event.button !== 0) return;
      /** @type {Element} */ (event.currentTarget).setPointerCapture(event.pointerId);
      onMove(event);
      drag = {owner, from: pointOf(event), to: pointOf(event), selects: Boolean(onSelect) && event.pointerType === 'mouse', hasMoved: false};
    },
    onpointerup: () => {
      const area = selectionIn(owner);
      if (area) onSelect?.(area);
      else if (drag && !drag.hasMoved) onTap?.(drag.from);
      drag = undefined;
    },
    onpointercancel: () => { drag = undefined; },
    onpointerleave: (/** @type {PointerEvent} */ event) => {
      if (event.pointerType === 'mouse') viewport.pointer = undefined;
    },
  };
}

/** @param {number} direction */
function movePointer(direction) {
  const grain = viewport.grain(KEY_GRAIN_PIXELS), from = viewport.pointer ?? viewport.restingMoment;
  viewport.pointer = ((direction > 0 ? Math.floor : Math.ceil)(from / grain) + direction) * grain;
  if (viewport.pointer < viewport.start || viewport.pointer >= viewport.end) viewport.pan(direction / 4);
}

/** @param {number} direction */
function turnPage(direction) {
  viewport.pan(direction);
  viewport.pointer &&= viewport.pointer + direction * viewport.span;
}

/** @param {KeyboardEvent} event @param {() => void} onEnter */
export function onKey(event, onEnter) {
  /** @type {Record<string, () => void>} */
  const actions = {
    ArrowLeft: () => movePointer(-1), ArrowRight: () => movePointer(1), PageUp: () => turnPage(-1), PageDown: () => turnPage(1),
    '+': () => viewport.zoom(0.5), '=': () => viewport.zoom(0.5), '-': () => viewport.zoom(2), Home: () => viewport.goTo(now()), Enter: onEnter,
  };
  if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
  event.preventDefault();
  actions[event.key]();
}
