// The signed-in user's own reservations and requests.
import {linkTo} from './address.js';
import {asApiError, get, pathOf} from './api.js';
import {activityView, commandsView, summaryView} from './describe.js';
import {h} from './dom.js';
import {followedList} from './followed_list.js';
import {OVER, asWindow, windowTable} from './list.js';
import {Pager, badge, button, gapWarning, hint, placeholder, section, sentence, title, warning} from './parts.js';
import {mayChange, session} from './session.js';
import {Source} from './source.js';
import {now, parse} from './time.js';

const list = followedList(), pager = new Pager(10), pastPager = new Pager(20);
let showsPast = false;

/** @param {string} id @returns {Promise<[string, Reservation | Error]>} */
const readDetails = async id => [id, await get(pathOf(id), {commands: true}).catch(asApiError)];

/** Their commands and activity, which a list does not have. @type {Source<string[], Map<string, Reservation | Error>>} */
const details = new Source(async ids => new Map(await Promise.all(ids.map(readDetails))), {follows: (id, ids) => ids.includes(id)});

/** @param {Reservation} listed */
function cardView(listed) {
  const found = details.latest?.get(listed.id), full = found instanceof Error ? listed : {...listed, commands: found?.commands, activity: found?.activity};
  const link = linkTo({id: listed.id});
  const label = ['requested', 'rejected'].includes(listed.state) ? 'Open' : mayChange(listed) ? 'Jobs, extend, users, give back' : 'Jobs and history';
  return h('article', {key: listed.id, class: 'card'},
    h('h3', {}, h('a', {href: link}, title(listed)), ' ', badge(listed.state)),
    summaryView(full, full), activityView(full), commandsView(full),
    found instanceof Error && warning(`Its command and its use are unknown: ${sentence(found.message)}`),
    h('a', {class: 'button', href: link, 'aria-label': `${label}: ${title(listed)}`}, label));
}

/** A rejected request stays in view until its start, so that the user sees the answer. @param {Reservation} reservation */
const isPresent = ({state, start}) => !OVER.includes(state) || (state === 'rejected' && parse(start) > now());

/** @param {Reservation[]} over */
function pastView(over) {
  if (!showsPast) return button('Show those that are over', () => { showsPast = true; });
  return section('Over', !over.length && hint('There are none.'), windowTable('Over', pastPager.first(over).map(asWindow)), pastPager.view(over.length));
}

export function mineView() {
  if (!session.user) return section('Mine', hint('Sign in to see your reservations.'));
  const found = list.read({users: session.user, past: true});
  if (!found) return section('Mine', placeholder(list));
  const present = found.reservations.filter(isPresent), shown = pager.first(present);
  details.read(shown.filter(({state}) => state !== 'requested' && state !== 'rejected').map(({id}) => id));
  return [
    section('Mine', gapWarning(found.lacks), !shown.length && hint('You have no reservations. ', h('a', {href: linkTo({book: 'reservation'})}, 'Find room and book')),
      h('div', {class: 'cards'}, shown.map(cardView)), pager.view(present.length)),
    pastView(found.reservations.filter(item => !isPresent(item)).reverse()),
  ];
}
