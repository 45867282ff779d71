// The panel that finds room and books it.
import {linkTo} from './address.js';
import {Change} from './change.js';
import {h} from './dom.js';
import {Form} from './form.js';
import {Openings, nextMorning} from './openings.js';
import {maintenanceFields, readMaintenance, readNeed, readReservation, reservationFields} from './order.js';
import {hostsWarning, outcomeView, previewView, suggestionsView} from './outcome.js';
import {button, hint, title} from './parts.js';
import {onAnotherUser, session} from './session.js';
import {HOUR, MINUTE, formatLength, inputValue, iso, now, parse, zone} from './time.js';
import {viewport} from './viewport.js';

const change = new Change(), openings = new Openings(), form = new Form(change, () => openings.clear());
let kind = 'reservation', formZone = '';
/** @type {number | undefined} The field shows neither seconds, nor which of two equal times is meant when clocks go back. */
let pickedStart;
/** How the field showed it. */
let pickedText = '';

/** @param {number | undefined} moment */
function setStart(moment) {
  pickedStart = moment;
  form.values.start = pickedText = moment === undefined ? '' : inputValue(moment);
}

/** @returns {string | undefined} */
const readStart = () => pickedStart !== undefined && form.values.start === pickedText ? iso(pickedStart) : form.text('start');

async function check() {
  openings.clear();
  await change.check({method: 'POST', path: 'reservations', fields: {...(kind === 'maintenance' ? readMaintenance : readReservation)(form), start: readStart()}});
  if (!change.result?.start) return;
  viewport.reveal(parse(change.result.start), parse(change.result.end));
  // From here on the start is a moment, which a change of zone must not move.
  if (form.text('start') && !form.text('repeat') && !form.flag('earliest')) setStart(parse(change.result.start));
}

/** A start that is half typed has no value, and must not pass for none. */
function startNow() {
  if (document.querySelector('form')?.reportValidity()) check();
}

function findRoom() {
  change.reset();
  const request = form.flag('request');
  // A request lapses at its start, so that must leave time for an answer.
  openings.find({...readNeed(form), request, start: readStart() ?? (request && iso(nextMorning(now() + 12 * HOUR)))});
}

/** @param {string} wanted */
function startOver(wanted) {
  kind = wanted;
  form.values = {};
  change.reset();
  openings.clear();
}

onAnotherUser(() => startOver('reservation'));

/** Opens the form with these values, and tries them if they are enough. @param {{start?: number, length?: number, nodes?: number, partition?: string, queue?: string}} wish */
export function openBooking({start, length, nodes, partition, queue}) {
  location.hash = linkTo({book: 'reservation'});
  if (change.isPending) return;
  if (kind !== 'reservation' || change.stage === 'done') startOver('reservation');
  formZone = zone;
  setStart(start);
  change.reset();
  if (!length) return;
  Object.assign(form.values, {nodes: String(nodes), duration: formatLength(Math.ceil(length / MINUTE) * MINUTE), partitions: partition ?? '', queue: queue ?? ''});
  check();
}

/** A time that is about to pass would be refused by the time that the user agrees. @param {number} start */
function pick(start) {
  setStart(start > now() + MINUTE || form.flag('request') ? start : undefined);
  check();
}

/** @param {Suggestion} suggestion */
function take({start, nodes, request}) {
  if (nodes !== undefined) form.values.nodes = String(nodes);
  if (request) form.values.request = 'on';
  if (start) setStart(parse(start));
  if (request && !form.text('start')) findRoom();
  else check();
}

/** @param {Failure} failure */
const suggest = failure => suggestionsView(failure, take);

/** @param {Reservation} result */
function checkedView(result) {
  const isRequest = Boolean(change.call?.fields.request);
  return [h('h3', {}, isRequest ? 'This would be requested' : 'This would be booked'), previewView(result),
          isRequest && hint('It holds no nodes until an operator approves it, and only then must it fit.'),
          h('div', {class: 'actions'}, button(isRequest ? 'Send the request' : 'Book it', () => change.confirm(), {class: 'primary'}))];
}

/** @param {Reservation} result */
function doneView(result) {
  return [h('h3', {}, `${title(result)} is ${result.state}`), hostsWarning(change.preview, result, 'Its hosts are not those that were shown, which were taken meanwhile.'), previewView(result),
          h('div', {class: 'actions'}, h('a', {class: 'button primary', href: linkTo({id: result.id})}, 'Open it'), button('Book another', () => startOver(kind)))];
}

/** Call it when the panel is opened, so that it does not show the last booking. */
export function resumeBooking() {
  if (change.stage === 'done') startOver(kind);
}

/** A time that was picked keeps its moment, and one that was typed is now read in the new zone. */
function followZone() {
  if (formZone === zone || change.isPending) return;
  if (formZone && pickedStart !== undefined && form.values.start === pickedText) setStart(pickedStart);
  else if (formZone && change.stage !== 'done') change.reset();
  formZone = zone;
}

/** @param {string} wanted "reservation" or "maintenance" @returns {{heading: string, content: import('./dom.js').Child}} */
export function bookingPanel(wanted) {
  const known = wanted === 'maintenance' && session.operator ? wanted : 'reservation';
  if (known !== kind && !change.isPending) startOver(known);
  followZone();
  const isMaintenance = kind === 'maintenance', heading = isMaintenance ? 'Book maintenance' : 'Find room and book';
  const mayBook = session.user !== null, searchesFirst = !isMaintenance && (!mayBook || !form.text('start'));
  const actions = h('div', {class: 'actions'},
    h('button', {class: change.stage === 'idle' && 'primary'}, searchesFirst ? 'Find room' : 'Check'),
    mayBook && !isMaintenance && (searchesFirst ? !form.flag('request') && button('Start now', startNow) : button('Find other times', findRoom)));
  return {heading, content: [
    change.stage !== 'done' && form.view(heading, searchesFirst ? findRoom : check, (isMaintenance ? maintenanceFields : reservationFields)(form), actions),
    openings.view(mayBook ? pick : start => viewport.goTo(start), failure => mayBook && suggest(failure)),
    openings.hasTimes && form.text('repeat') && hint('These times are for the first occurrence. Pick one to check the others.'),
    !mayBook && hint('To book, sign in first.'),
    outcomeView(change, {checked: checkedView, done: doneView, suggest}),
  ]};
}
