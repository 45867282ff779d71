// The signed-in user's own reservations and requests.
import {linkTo} from './address.js';
import {get, pathOf} from './api.js';
import {activityView, commandsView, summaryView} from './describe.js';
import {h} from './dom.js';
import {followedList} from './followed_list.js';
import {asWindow, windowTable} from './list.js';
import {Pager, badge, button, gapWarning, hint, placeholder, section, title} from './parts.js';
import {mayChange, session} from './session.js';
import {Source} from './source.js';

const list = followedList(), pastList = followedList(), pager = new Pager(10), pastPager = new Pager(20);
let showsPast = false;

/** Their commands and activity, which a list does not have. @type {Source<string[], Map<string, Reservation>>} */
const details = new Source(async ids => new Map(await Promise.all(ids.map(async id => /** @type {const} */ ([id, await get(pathOf(id), {commands: true})])))),
  {follows: (id, ids) => ids.includes(id)});

/** @param {Reservation} listed */
function cardView(listed) {
  const full = {...listed, ...details.latest?.has(listed.id) && {commands: details.latest.get(listed.id)?.commands, activity: details.latest.get(listed.id)?.activity}};
  const link = linkTo({id: listed.id});
  const label = listed.state === 'requested' ? 'Open' : mayChange(listed) ? 'Jobs, extend, users, give back' : 'Jobs and history';
  return h('article', {key: listed.id, class: 'card'},
    h('h3', {}, h('a', {href: link}, title(listed)), ' ', badge(listed.state)),
    summaryView(full, full), activityView(full), commandsView(full),
    h('a', {class: 'button', href: link, 'aria-label': `${label}: ${title(listed)}`}, label));
}

/** A rejected request is among these, with the operator's reason. @param {string} user @param {Reservation[]} present */
function pastView(user, present) {
  if (!showsPast) return button('Show those that are over', () => { showsPast = true; });
  const found = pastList.read({users: user, past: true}), ids = new Set(present.map(({id}) => id));
  const over = found?.reservations.filter(({id}) => !ids.has(id)).reverse() ?? [];
  return section('Over', !found ? placeholder(pastList) : !over.length && hint('There are none.'), windowTable('Over', pastPager.first(over).map(asWindow)), pastPager.view(over.length));
}

export function mineView() {
  if (!session.user) return section('Mine', hint('Sign in to see your reservations.'));
  const found = list.read({users: session.user});
  if (!found) return section('Mine', placeholder(list));
  const shown = pager.first(found.reservations);
  details.read(shown.filter(({state}) => state !== 'requested').map(({id}) => id));
  return [
    section('Mine', gapWarning(found.lacks), !shown.length && hint('You have no reservations. ', h('a', {href: linkTo({book: 'reservation'})}, 'Find room and book')),
      h('div', {class: 'cards'}, shown.map(cardView)), pager.view(found.reservations.length)),
    pastView(session.user, found.reservations),
  ];
}
