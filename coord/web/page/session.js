// Who the user is. The server decides what they may do; the page only hides what it would refuse.
import {asApiError, get, send} from './api.js';
import {redraw} from './dom.js';
import {reconnect} from './live.js';
import {Source, forgetSources} from './source.js';

/** @type {Session} */
export let session = {user: null, operator: false, by: null, read_only: true};

/** Why the user is not signed in, if they have tried to be. */
export let signInProblem = '';

export let isSessionKnown = false;

/** @type {(() => void)[]} */
const forgetters = [];

/** @param {() => void} forget drops what the last user has typed or been shown */
export function onAnotherUser(forget) { forgetters.push(forget); }

let lastUser = '';

function forgetUser() {
  for (const forget of forgetters) forget();
}

/** @param {Session} found */
function adopt(found) {
  const isAnother = isSessionKnown && found.user !== session.user;
  session = found;
  isSessionKnown = true;
  if (isAnother) {
    forgetSources();
    reconnect();
  }
  // A session that has only run out keeps its form, since its user will sign in again.
  if (found.user && lastUser && found.user !== lastUser) forgetUser();
  lastUser = found.user ?? lastUser;
  redraw();
}

/** @param {Promise<Session>} asked @returns {Promise<void>} */
async function take(asked) {
  try {
    adopt(await asked);
  } catch (error) {
    if (asApiError(error).status !== 401) throw error;
    // The refusal has removed a cookie that is no longer good.
    signInProblem = asApiError(error).message;
    adopt(await get('session'));
  }
}

/** @type {Source<void, void>} It notices when the session ends. */
export const sessionSource = new Source(() => take(get('session')), {follows: () => false});

/** @param {Promise<{body: Session}>} asked */
async function change(asked) {
  signInProblem = '';
  await take(asked.then(answer => answer.body)).catch(error => { signInProblem = asApiError(error).message; });
  redraw();
}

/** @param {string} token from the link that `resv web` prints */
export const signIn = token => change(send('POST', 'session', {}, {Authorization: `Bearer ${encodeURIComponent(token)}`}));

export function signOut() {
  forgetUser();
  return change(send('DELETE', 'session'));
}

/** A group among the managers may have the user in it. @param {Reservation} reservation @returns {boolean} */
export function mayChange(reservation) {
  const {user, operator} = session;
  return user !== null && !reservation.hidden &&
    (operator || reservation.creator === user || Boolean(reservation.managers?.some(name => name === user || name.startsWith('@'))));
}
