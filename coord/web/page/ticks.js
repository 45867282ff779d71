// The marks of the time axis. They go by the clock on the wall, so a day may have 23 or 25 hours.
import {DAY, HOUR, MINUTE, dayName, momentsAt, monthName, timeOfDay, wallClock} from './time.js';

/** @typedef {{moment: number, label: string}} Tick */

const LABEL_WIDTH = 76;
const MONTH = 30 * DAY;
const STEPS = [5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY, 14 * DAY, MONTH, 3 * MONTH, 6 * MONTH];
const FIRST_MONDAY = 4 * DAY;

/** @param {number} first @param {number} last @param {number} step @returns {Generator<number>} */
function* wallTimes(first, last, step) {
  if (step < MONTH) {
    for (let wall = first - (first - FIRST_MONDAY) % step; wall <= last; wall += step) yield wall;
    return;
  }
  const year = new Date(first).getUTCFullYear();
  for (let month = 0; Date.UTC(year, month) <= last; month += step / MONTH) yield Date.UTC(year, month);
}

/** @param {number} start @param {number} span @param {number} width in pixels @returns {Tick[]} */
export function findTicks(start, span, width) {
  const step = STEPS.find(length => length / span * width >= LABEL_WIDTH) ?? STEPS[STEPS.length - 1];
  const ticks = [];
  for (const wall of wallTimes(wallClock(start).getTime() - HOUR, wallClock(start + span).getTime() + HOUR, step)) {
    const date = new Date(wall), isMidnight = wall % DAY === 0, moments = momentsAt(wall);
    // Some zones skip midnight itself.
    for (const moment of isMidnight ? [moments[0] ?? momentsAt(wall + HOUR)[0]] : step <= HOUR ? moments : moments.slice(0, 1))
      ticks.push({moment, label: step >= MONTH ? `${monthName(date)} ${date.getUTCFullYear()}` : isMidnight ? dayName(date) : timeOfDay(moment)});
  }
  return ticks.filter(tick => tick.moment >= start && tick.moment < start + span).sort((a, b) => a.moment - b.moment);
}
