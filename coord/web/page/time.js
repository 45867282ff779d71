// Moments in milliseconds, shown in the zone that the user has chosen.

export const MINUTE = 60e3, HOUR = 60 * MINUTE, DAY = 24 * HOUR;

const CLOCK_ERROR_MS = 5000;
const WEEKDAYS = ['Sun', 'Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat'];
const MONTHS = ['Jan', 'Feb', 'Mar', 'Apr', 'May', 'Jun', 'Jul', 'Aug', 'Sep', 'Oct', 'Nov', 'Dec'];

export const ZONES = [...new Set([new Intl.DateTimeFormat().resolvedOptions().timeZone, 'UTC', ...Intl.supportedValuesOf('timeZone')])];

export let zone = '';
/** @type {Intl.DateTimeFormat} */
let offsets;
/** @type {Intl.DateTimeFormat} */
let names;
let skew = 0;

/** @param {string} name */
export function setZone(name) {
  zone = ZONES.includes(name) ? name : ZONES[0];
  offsets = new Intl.DateTimeFormat('en-US', {timeZone: zone, timeZoneName: 'longOffset'});
  names = new Intl.DateTimeFormat('en-GB', {timeZone: zone, timeZoneName: 'short'});
}

/** The browser's clock may be wrong. @param {number} moment by the server's, to the second */
export function setServerTime(moment) {
  if (Math.abs(moment - now()) > CLOCK_ERROR_MS) skew = moment - Date.now();
}

export const now = () => Date.now() + skew;

/** @param {string | null | undefined} text @returns {number} The API gives no time for "never". */
export const parse = text => text ? Date.parse(text) : Infinity;

/** @param {number} moment @returns {string} */
export const iso = moment => `${new Date(moment).toISOString().slice(0, 19)}Z`;

/** @param {number} moment @returns {number} */
function offsetAt(moment) {
  const [, sign, hours, minutes] = offsets.format(moment).match(/GMT([+-])(\d+):(\d+)/) ?? [];
  return sign ? (sign === '-' ? -1 : 1) * (Number(hours) * HOUR + Number(minutes) * MINUTE) : 0;
}

/** @param {number} moment @returns {Date} Its UTC fields are what a clock in the zone shows. */
export const wallClock = moment => new Date(moment + offsetAt(moment));

/** @param {number} wall as from wallClock @returns {number[]} Two where clocks go back, and none where they skip it. */
export function momentsAt(wall) {
  const candidates = new Set([wall - offsetAt(wall - DAY), wall - offsetAt(wall + DAY)]);
  return [...candidates].filter(moment => moment + offsetAt(moment) === wall);
}

/** @param {number} moment @returns {string} as an input of the type datetime-local has it */
export const inputValue = moment => wallClock(moment).toISOString().slice(0, 16);

/** @param {number} moment */
export const timeOfDay = moment => inputValue(moment).slice(11);

/** @param {Date} wall */
export const monthName = wall => MONTHS[wall.getUTCMonth()];

/** @param {Date} wall */
export const dayName = wall => `${WEEKDAYS[wall.getUTCDay()]} ${wall.getUTCDate()} ${monthName(wall)}`;

/** @param {number} moment */
const zoneName = moment => names.formatToParts(moment).find(part => part.type === 'timeZoneName')?.value;

/** @param {number} moment @returns {string} "Mon 1 Mar 2027, 08:00" */
export function formatShort(moment) {
  if (moment === Infinity) return 'no end';
  const wall = wallClock(moment);
  return `${dayName(wall)} ${wall.getUTCFullYear()}, ${timeOfDay(moment)}`;
}

/** @param {number} moment @returns {string} "Mon 1 Mar 2027, 08:00 CET" */
export const format = moment => moment === Infinity ? 'no end' : `${formatShort(moment)} ${zoneName(moment)}`;

/** @param {number} length @returns {string} "1d2h30m", as resv reads it */
export function formatLength(length) {
  const parts = [[Math.floor(length / DAY), 'd'], [Math.floor(length % DAY / HOUR), 'h'], [Math.floor(length % HOUR / MINUTE), 'm'],
                 [length < HOUR ? Math.floor(length % MINUTE / 1000) : 0, 's']];
  return parts.filter(([count]) => count).map(part => part.join('')).join('') || '0s';
}

/** @param {number} start @param {number} end @returns {string} "Mon 1 Mar 2027, 08:00 to 12:00 CET (4h)" */
export function formatWindow(start, end) {
  if (end === Infinity) return `from ${format(start)} on`;
  const hasOneZone = zoneName(start) === zoneName(end), isOneDay = inputValue(start).slice(0, 10) === inputValue(end).slice(0, 10);
  const to = isOneDay ? `${timeOfDay(end)} ${zoneName(end)}` : format(end);
  return `${(hasOneZone ? formatShort : format)(start)} to ${to} (${formatLength(end - start)})`;
}

const DATE = String.raw`\d{4}-\d\d-\d\d`, TIME = String.raw`\d\d:\d\d(?::\d\d)?`;
const UTC_TIMES = new RegExp(`(${DATE})[ T](${TIME})(?:(?: UTC)? to (?:(${DATE}) )?(${TIME}))?(?: UTC|Z)`, 'g');

/** Puts the times that the server has written in UTC into the user's zone. @param {string} text @returns {string} */
export function localize(text) {
  return text.replace(UTC_TIMES, (whole, day, time, endDay, endTime) => {
    const start = Date.parse(`${day}T${time}Z`), end = endTime ? Date.parse(`${endDay ?? day}T${endTime}Z`) : start;
    return !(end >= start) ? whole : endTime ? formatWindow(start, end) : format(start);
  });
}
