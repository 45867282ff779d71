// The top of the page: the views, the time zone, and who is signed in.
import {currentPlace, linkTo} from './address.js';
import {h} from './dom.js';
import {button, sentence} from './parts.js';
import {isSessionKnown, session, signInProblem, signOut} from './session.js';
import {ZONES, setZone, zone} from './time.js';

const ZONE_KEY = 'resv-zone';

const zoneOptions = ZONES.map(name => h('option', {value: name}, name));

/** A browser may be set to keep nothing, and then refuses even to look. @param {(storage: Storage) => string | null | void} use */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

export function restoreZone() { setZone(withStorage(storage => storage.getItem(ZONE_KEY)) ?? ''); }

/** @param {Event & {target: HTMLSelectElement}} event */
function chooseZone({target}) {
  setZone(target.value);
  withStorage(storage => storage.setItem(ZONE_KEY, zone));
}

/** @param {string} view @param {string} label */
const tab = (view, label) => h('a', {key: label, href: linkTo({view}), 'aria-current': currentPlace().view === view && 'page'}, label);

function userView() {
  if (session.user) return [signInProblem && h('span', {class: 'warning'}, `That link does not work: ${sentence(signInProblem)} `), `Signed in as ${session.user}${session.operator ? ' (operator)' : ''} `, session.by === 'cookie' && button('Sign out', signOut, {id: 'sign-out'})];
  if (!isSessionKnown) return '';
  if (session.read_only) return 'This page only reads.';
  return [signInProblem && h('span', {class: 'warning'}, `Not signed in: ${sentence(signInProblem)} `), 'To sign in, open the link that ', h('code', {}, 'resv web'), ' prints.'];
}

export function headerView() {
  return h('header', {},
    h('h1', {}, 'resv'),
    h('nav', {'aria-label': 'Views'}, tab('timeline', 'Timeline'), session.user && tab('mine', 'Mine'), session.operator && tab('operate', 'Operate'),
      h('a', {id: 'book', class: 'button primary', href: linkTo({book: 'reservation'})}, session.user ? 'Book' : 'Find room')),
    h('div', {class: 'settings'},
      h('label', {}, 'Times in ', h('select', {id: 'zone', value: zone, onchange: chooseZone}, zoneOptions)),
      h('a', {href: 'calendar.ics'}, 'Calendar')),
    h('div', {id: 'user'}, userView()));
}
