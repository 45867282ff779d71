// The first view: the partitions against time, and the list of what is in view.
import {openBooking} from './book.js';
import {h, redraw} from './dom.js';
import {onKey, pointerListeners} from './gestures.js';
import {laneView} from './lane_view.js';
import {describeLane, describeSite, readPicture} from './lanes.js';
import {listView} from './list.js';
import {button, hint, placeholder} from './parts.js';
import {session} from './session.js';
import {Source} from './source.js';
import {findTicks} from './ticks.js';
import {MINUTE, format, inputValue, momentsAt, now} from './time.js';
import {viewport} from './viewport.js';

/** @typedef {import('./lanes.js').Lane} Lane @typedef {import('./ticks.js').Tick} Tick */

const LEGEND = [['free', 'free'], ['confirmed', 'reserved'], ['running', 'reserved, running'], ['degraded', 'degraded'], ['maintenance', 'maintenance'],
                ['reserved', 'rest of a shared node'], ['jobs', 'running jobs'], ['foreign', 'others’ reservations'], ['restricted', 'restricted'],
                ['down', 'down'], ['unknown', 'unknown']];
const LABEL_PIXELS = 70;

const source = new Source(readPicture);
/** @type {Set<string>} The partitions that show their queues. */
const open = new Set();

/** @param {Event & {target: HTMLInputElement}} event */
function goToDay({target}) {
  const wall = Date.parse(target.value);
  // A year is typed one digit at a time.
  if (wall > 0) viewport.goTo(momentsAt(wall)[0] ?? wall);
}

function toolbarView() {
  return h('div', {class: 'toolbar', role: 'group', 'aria-label': 'Move the timeline'},
    button('←', () => viewport.pan(-0.5), {'aria-label': 'Earlier'}), button('Now', () => viewport.goTo(now())),
    button('→', () => viewport.pan(0.5), {'aria-label': 'Later'}),
    button('−', () => viewport.zoom(2), {'aria-label': 'Zoom out'}), button('+', () => viewport.zoom(0.5), {'aria-label': 'Zoom in'}),
    h('input', {type: 'date', 'aria-label': 'Go to a day', onchange: goToDay, after: (/** @type {HTMLInputElement} */ input) => {
      if (input !== document.activeElement) input.value = inputValue(viewport.start + viewport.span / 20 + 1).slice(0, 10);
    }}));
}

/** @param {HTMLElement} axis */
function measure(axis) {
  if (!axis.clientWidth || axis.clientWidth === viewport.width) return;
  viewport.width = axis.clientWidth;
  redraw();
}

/** It is a slider, so that the keys can point at a moment. @param {Tick[]} ticks @param {Lane[]} lanes @param {number} moment */
function axisView(ticks, lanes, moment) {
  const numbers = lanes.map(lane => `${lane.queue ?? lane.partition}: ${describeLane(lane, moment)}`).join('; ');
  const bookThen = () => session.user && openBooking({start: moment > now() ? moment : undefined});
  const lastLabel = viewport.end - LABEL_PIXELS / viewport.width * viewport.span;
  return h('div', {
    id: 'axis', role: 'slider', tabindex: 0, 'aria-label': 'Moment', 'aria-describedby': 'keys', 'aria-valuemin': 0, 'aria-valuemax': 100,
    // It names no time by itself, or a screen reader would speak at each minute.
    'aria-valuenow': viewport.pointer === undefined ? 0 : parseFloat(viewport.place(moment)).toFixed(1),
    'aria-valuetext': `${viewport.pointer === undefined ? 'Now' : format(moment)}: ${describeSite(lanes, moment)}. ${numbers}`,
    onkeydown: (/** @type {KeyboardEvent} */ event) => onKey(event, bookThen), after: measure, ...pointerListeners('', {}),
  }, ticks.filter(tick => tick.moment < lastLabel).map(tick => h('span', {key: tick.moment, style: {left: viewport.place(tick.moment)}}, tick.label)));
}

/** The server's present may be a moment ahead. @param {Lane[]} lanes @returns {number} */
function restingMoment(lanes) {
  const resting = viewport.restingMoment;
  return resting < now() - MINUTE ? resting : lanes.reduce((latest, lane) => Math.max(latest, lane.steps[0]?.start ?? 0), resting);
}

/** @param {number} moment @param {Lane[]} lanes */
function readoutView(moment, lanes) {
  const isNow = viewport.pointer === undefined && Math.abs(moment - now()) < MINUTE;
  return h('p', {id: 'readout'}, `${isNow ? 'Now, ' : ''}${format(moment)}: `, h('strong', {}, describeSite(lanes, moment)));
}

export function timelineView() {
  source.read({...viewport.periodToLoad, open: [...open]});
  const picture = source.latest, lanes = (picture?.lanes ?? []).filter(lane => !lane.queue || open.has(lane.partition));
  const ticks = findTicks(viewport.start, viewport.span, viewport.width), moment = viewport.pointer ?? restingMoment(lanes);
  const isLoaded = picture !== undefined && picture.start <= viewport.start && viewport.end <= picture.end;
  return [
    h('section', {id: 'timeline', 'aria-label': 'Timeline', 'aria-busy': String(!isLoaded)},
      h('div', {class: 'heading'}, toolbarView(), picture && readoutView(moment, lanes)),
      axisView(ticks, lanes, moment),
      h('div', {class: lanes.length > 5 ? 'lanes many' : 'lanes'}, lanes.map(lane => laneView(lane, {moment, ticks, open}))),
      !picture && placeholder(source),
      h('ul', {class: 'legend', 'aria-label': 'Colours'}, LEGEND.map(([name, words]) => h('li', {class: name}, words))),
      hint(h('span', {id: 'keys'}, 'On the time axis, the arrow keys point at a moment, Page Up and Page Down move, and + and − zoom.'),
        session.user && ' To book, drag over a lane as wide as you need time and as high as you need nodes, or press Enter on the axis.')),
    listView(isLoaded ? picture : undefined, source),
  ];
}
