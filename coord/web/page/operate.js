// The operators' view: requests, maintenance, what doctor finds, the peers, the cloud and the use.
import {linkTo} from './address.js';
import {get, send} from './api.js';
import {progressView, summaryView} from './describe.js';
import {h} from './dom.js';
import {followedList} from './followed_list.js';
import {Pager, badge, button, gapWarning, hint, placeholder, section, sentence, table, title, warning} from './parts.js';
import {session} from './session.js';
import {Source} from './source.js';
import {localize, now, timeOfDay} from './time.js';
import {usageView} from './usage_chart.js';

const PROGRESS_MS = 3000;

const requests = followedList(), maintenance = followedList();
const pagers = {requests: new Pager(10), maintenance: new Pager(10), problems: new Pager(20), cloud: new Pager(50)};

/** A node's turn causes no event. @type {Source<string[], ReservationPage>} */
const updates = new Source(ids => get('reservations', {ids}), {everyMs: PROGRESS_MS});

/** It has the schedulers try bookings, so it does not run at every event. @type {Source<number, Findings & {at: number}>} */
const doctor = new Source(async () => ({...await get('doctor'), at: now()}), {follows: () => false, everyMs: Infinity});
let doctorRuns = 0;

/** @type {Source<void, {peers: Peer[]}>} */
const status = new Source(() => get('status'), {follows: () => false});

/** @type {Source<void, {body: Pool[], lacks: string | null}>} */
const cloud = new Source(() => send('GET', 'cloud'));

/** @param {Reservation} reservation @param {string} action */
function cardView(reservation, action) {
  const href = linkTo({id: reservation.id});
  return h('article', {key: reservation.id, class: 'card'}, h('h3', {}, h('a', {href}, title(reservation)), ' ', badge(reservation.state)),
    summaryView(reservation, reservation), progressView(reservation), h('a', {class: 'button', href, 'aria-label': `${action}: ${title(reservation)}`}, action));
}

function requestsView() {
  const found = requests.read({state: 'requested'});
  if (!found) return section('Requests', placeholder(requests));
  return section('Requests', gapWarning(found.lacks), !found.reservations.length && hint('No request waits for an answer.'),
    h('div', {class: 'cards'}, pagers.requests.first(found.reservations).map(request => cardView(request, 'Answer'))), pagers.requests.view(found.reservations.length));
}

function maintenanceView() {
  const found = maintenance.read({kind: 'maintenance'}), shown = pagers.maintenance.first(found?.reservations ?? []);
  const rolling = shown.filter(item => item.when_idle).map(({id}) => id), newer = rolling.length ? updates.read(rolling)?.reservations : undefined;
  return section('Maintenance', h('div', {class: 'actions'}, h('a', {class: 'button', href: linkTo({book: 'maintenance'})}, 'Book maintenance')),
    !found ? placeholder(maintenance) : gapWarning(found.lacks) || (!shown.length && hint('None is booked.')),
    h('div', {class: 'cards'}, shown.map(item => cardView(newer?.find(({id}) => id === item.id) ?? item, item.when_idle || item.until_released ? 'Open' : 'Extend or end'))),
    pagers.maintenance.view(found?.reservations.length ?? 0));
}

function doctorView() {
  const found = doctor.read(doctorRuns), again = button('Check again', () => doctorRuns++);
  if (!found) return section('Doctor', placeholder(doctor), doctor.error && again);
  return section('Doctor', !found.problems.length && h('p', {}, 'It has found no problem.'),
    h('ul', {class: 'findings'},
      pagers.problems.first(found.problems).map(({problem, cure}) => h('li', {}, warning(sentence(localize(problem))), h('p', {}, `Cure: ${sentence(cure)}`))),
      found.notes.map(({note}) => h('li', {}, hint(`Note: ${sentence(note)}`)))),
    pagers.problems.view(found.problems.length), hint(`This is as of ${timeOfDay(found.at)}. `, again));
}

/** @param {Peer} peer @returns {string} */
function troubleOf(peer) {
  return !peer.up ? 'down' : peer.store_error ?? peer.scheduler_error ?? peer.clock_error ?? (peer.recovering ? 'recovering' : peer.mode === 'observe' ? 'only observes' : '');
}

function peersView() {
  const found = status.read();
  return section('Peers', found ? table('Peers', ['Peer', 'State', 'Scheduler', 'Working nodes'], found.peers.map(peer => ({
    key: peer.name,
    cells: [peer.name, troubleOf(peer) ? h('span', {class: 'warning'}, troubleOf(peer)) : 'up', peer.scheduler, peer.node_count ? `${peer.usable_count} of ${peer.node_count}` : ''],
  }))) : placeholder(status));
}

/** @param {Pool} pool */
function poolView({partition, pool, node_count: size, warnings, nodes}) {
  return h('div', {key: `${partition} ${pool}`}, h('h3', {}, `Pool ${pool} of ${partition}: ${nodes.filter(node => node.ready).length} of ${size} up`),
    warnings.map(text => warning(sentence(text))),
    table(`Nodes of ${pool} in ${partition}`, ['Node', 'Wanted for', 'In the cloud', 'In the scheduler', 'Note'],
      pagers.cloud.first(nodes).map(node => ({key: node.node, cells: [node.node, node.why ?? 'nothing', node.cloud, node.scheduler, node.note]}))),
    pagers.cloud.view(nodes.length));
}

function cloudView() {
  const found = cloud.read();
  if (!found) return section('Cloud', placeholder(cloud));
  return section('Cloud', gapWarning(found.lacks) || (!found.body.length && hint('This site has no cloud nodes.')), found.body.map(poolView));
}

export function operateView() {
  if (!session.operator) return section('Operate', hint('This view is for operators who are signed in.'));
  return [requestsView(), maintenanceView(), h('div', {class: 'halves'}, doctorView(), peersView()), usageView(), cloudView()];
}
