// The panel that finds room and books it.
import {linkTo} from './address.js';
import {Change} from './change.js';
import {h} from './dom.js';
import {Form} from './form.js';
import {Openings} from './openings.js';
import {maintenanceFields, readMaintenance, readNeed, readReservation, reservationFields} from './order.js';
import {outcomeView, previewView} from './outcome.js';
import {button, count, hint, title} from './parts.js';
import {session} from './session.js';
import {MINUTE, format, formatLength, inputValue, iso, now, parse, zone} from './time.js';
import {viewport} from './viewport.js';

const change = new Change(), openings = new Openings(), form = new Form(change, () => openings.clear());
let kind = 'reservation', formZone = '';
/** @type {number | undefined} The field shows neither seconds, nor which of two equal times is meant when clocks go back. */
let pickedStart;

/** @param {number | undefined} moment */
function setStart(moment) {
  pickedStart = moment;
  form.values.start = moment === undefined ? '' : inputValue(moment);
}

/** @returns {string | undefined} */
const readStart = () => pickedStart !== undefined && form.values.start === inputValue(pickedStart) ? iso(pickedStart) : form.text('start');

async function check() {
  openings.clear();
  await change.check({method: 'POST', path: 'reservations', fields: {...(kind === 'maintenance' ? readMaintenance : readReservation)(form), start: readStart()}});
  if (change.result?.start) viewport.reveal(parse(change.result.start), parse(change.result.end));
}

function findRoom() {
  change.reset();
  openings.find({...readNeed(form), start: readStart()});
}

/** @param {string} wanted */
function startOver(wanted) {
  kind = wanted;
  form.values = {};
  change.reset();
  openings.clear();
}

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
function suggestionView({start, nodes, request}) {
  const words = [nodes !== undefined && (typeof nodes === 'number' ? count(nodes, 'node') : `the nodes ${nodes}`), start && `from ${format(parse(start))}`].filter(Boolean).join(' ');
  return h('li', {}, button(request ? 'Ask an operator for it' : `Try ${words}`, () => {
    if (nodes !== undefined) form.values.nodes = String(nodes);
    if (request) form.values.request = 'on';
    if (start) setStart(parse(start));
    check();
  }));
}

/** @param {Failure} failure */
const suggest = ({suggestions = []}) => suggestions.length > 0 && h('ul', {class: 'choices'}, suggestions.map(suggestionView));

/** @param {Reservation} result */
function checkedView(result) {
  const isRequest = Boolean(change.call?.fields.request);
  return [h('h3', {}, isRequest ? 'This would be requested' : 'This would be booked'), previewView(result),
          isRequest && hint('It holds no nodes until an operator approves it.'),
          h('div', {class: 'actions'}, button(isRequest ? 'Send the request' : 'Book it', () => change.confirm(), {class: 'primary'}))];
}

/** @param {Reservation} result */
function doneView(result) {
  return [h('h3', {}, `${title(result)} is ${result.state}`), previewView(result),
          h('div', {class: 'actions'}, h('a', {class: 'button primary', href: linkTo({id: result.id})}, 'Open it'), button('Book another', () => startOver(kind)))];
}

/** Call it when the panel is opened, so that it does not show the last booking. */
export function resumeBooking() {
  if (change.stage === 'done') startOver(kind);
}

/** A time that was picked keeps its moment, and one that was typed is now read in the new zone. */
function followZone() {
  if (formZone === zone || change.isPending) return;
  if (formZone && change.call?.fields.start === iso(pickedStart ?? 0)) setStart(pickedStart);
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
    mayBook && !isMaintenance && (searchesFirst ? button('Start now', check) : button('Find other times', findRoom)));
  return {heading, content: [
    change.stage !== 'done' && form.view(heading, searchesFirst ? findRoom : check, (isMaintenance ? maintenanceFields : reservationFields)(form), actions),
    openings.view(mayBook ? pick : start => viewport.goTo(start), failure => mayBook && suggest(failure)),
    !mayBook && hint('To book, sign in first.'),
    outcomeView(change, {checked: checkedView, done: doneView, suggest}),
  ]};
}
