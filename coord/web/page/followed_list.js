// A filtered list of reservations that stays up to date. After an event only the reservations that changed are read.
import {send} from './api.js';
import {Source} from './source.js';
import {parse} from './time.js';

/** @typedef {import('./api.js').Fields} Fields @typedef {{reservations: Reservation[], lacks: string | null}} Listing */

const IDS_MAX = 20;
const PAGE_SIZE = 1000;

// Only an event changes what is in the list, so this is for those that were lost.
const READ_ANYWAY_MS = 300000;

/** @param {Fields} filter @returns {Promise<Listing>} */
async function readAll(filter) {
  /** @type {Listing} */
  const listing = {reservations: [], lacks: null};
  let cursor;
  do {
    const {body, lacks} = await send('GET', 'reservations', {...filter, limit: PAGE_SIZE, cursor});
    listing.reservations.push(...body.reservations);
    listing.lacks ??= lacks;
    cursor = body.next;
  } while (cursor);
  return listing;
}

/** @param {Fields} filter @param {{data: Listing, ids: string[]}} [update] @returns {Promise<Listing>} */
async function read(filter, update) {
  if (!update?.ids.length || update.ids.length > IDS_MAX) return readAll(filter);
  const changed = await readAll({...filter, ids: update.ids});
  if (changed.lacks) return readAll(filter);
  const reservations = [...update.data.reservations.filter(({id}) => !update.ids.includes(id)), ...changed.reservations];
  return {...update.data, reservations: reservations.sort((a, b) => parse(a.start) - parse(b.start))};
}

/** @returns {Source<Fields, Listing>} */
export const followedList = () => new Source(read, {everyMs: READ_ANYWAY_MS});
