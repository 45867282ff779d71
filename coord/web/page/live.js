// Follows the event stream, and says how old the page is once that stops.
import {h, redraw} from './dom.js';
import {noteChange, refreshSources, shownSources} from './source.js';
import {formatLength, now, timeOfDay} from './time.js';

// The server sends a heartbeat every five seconds.
const SILENCE_MS = 7500;
const RECONNECT_MS = 2000;
const GIVE_UP_MS = 20000;
const TURN_MS = 250;

/** @type {EventSource | undefined} */
let stream;
let openedAt = 0, heardAt = performance.now(), siteReadAt = '', shownAge = '';

export function reconnect() {
  stream?.close();
  openedAt = performance.now();
  // A browser allows few connections to one host, so a tab that is not shown gives its own up.
  stream = document.hidden ? undefined : new EventSource('api/v1/events');
  stream?.addEventListener('open', () => {
    heardAt = performance.now();
    noteChange();
  });
  stream?.addEventListener('reset', () => noteChange());
  stream?.addEventListener('message', event => {
    heardAt = performance.now();
    noteChange(JSON.parse(event.data).id ?? undefined);
  });
  stream?.addEventListener('heartbeat', event => {
    // The web server goes on beating while its daemon hangs.
    const {time} = JSON.parse(event.data);
    if (time !== siteReadAt) heardAt = performance.now();
    siteReadAt = time;
  });
}

/** @returns {{age: number, why: string} | undefined} Undefined while the page is up to date. */
function findLag() {
  const sources = shownSources(), behind = sources.filter(source => source.isBehind);
  const isSilent = performance.now() - heardAt > SILENCE_MS;
  const times = [...behind.map(source => source.readAt), ...isSilent ? sources.map(source => Math.max(source.readAt, heardAt)) : []];
  const why = behind.find(source => source.error)?.error?.message ?? (isSilent ? 'no news comes from the server' : 'the server is slow');
  return times.length ? {age: performance.now() - Math.min(...times), why} : undefined;
}

/** It stays in view wherever the page is scrolled. A screen reader hears it once, and not each second. */
export function lagView() {
  const lag = findLag();
  return h('div', {id: 'lag', class: lag ? 'lag' : 'quiet'},
    h('span', {role: 'alert'}, lag && `This page is out of date: ${lag.why}.`),
    lag && h('span', {}, ` It shows how things stood ${formatLength(lag.age)} ago, at ${timeOfDay(now() - lag.age)}.`));
}

function turn() {
  if (document.hidden) return;
  const moment = performance.now();
  if (stream?.readyState === EventSource.CLOSED ? moment - openedAt > RECONNECT_MS : moment - Math.max(heardAt, openedAt) > GIVE_UP_MS) reconnect();
  refreshSources();
  const lag = findLag(), age = lag ? formatLength(lag.age) : '';
  if (age !== shownAge) redraw();
  shownAge = age;
}

export function followSite() {
  reconnect();
  document.addEventListener('visibilitychange', reconnect);
  setInterval(turn, TURN_MS);
}
