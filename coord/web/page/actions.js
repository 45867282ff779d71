// What can be done to a reservation. Each action shows its dry run before it is carried out.
import {pathOf} from './api.js';
import {Change} from './change.js';
import {focusSoon, h} from './dom.js';
import {Form} from './form.js';
import {effectsView, hostsWarning, outcomeView, previewView, suggestionsView} from './outcome.js';
import {button, hint, title} from './parts.js';
import {mayChange, session} from './session.js';
import {MINUTE, inputValue, parse, zone} from './time.js';

/**
 * @typedef {import('./api.js').Fields} Fields
 * @typedef {object} Action
 * @property {string} label
 * @property {string} method
 * @property {string} [path] after the reservation's
 * @property {string | false} [note] what else the user should know before agreeing
 * @property {boolean} [ends] It leaves no nodes, so only its effects are shown.
 * @property {Record<string, string>} [values] that its form begins with
 * @property {(form: Form) => import('./dom.js').Child} [fields] Without any, its dry run starts at once.
 * @property {(form: Form) => Fields} read
 */

/** @param {Reservation} reservation @returns {Action[]} */
function actionsOnRequest(reservation) {
  const withdraw = {label: 'Withdraw it', method: 'DELETE', ends: true, read: () => ({})};
  if (!session.operator) return reservation.creator === session.user ? [withdraw] : [];
  return [
    {label: 'Approve', method: 'POST', path: '/approve',
     read: form => ({nodes: form.text('nodes'), duration: form.text('duration'), start: form.text('start'), tz: form.text('start') && zone, reason: form.text('reason')}),
     fields: form => [h('div', {class: 'pair'}, form.input('nodes', 'Nodes', {placeholder: 'as asked'}), form.input('duration', 'For how long', {placeholder: 'as asked'})),
                      form.input('start', `Start (${zone})`, {type: 'datetime-local', help: 'Leave it empty for the start that was asked for'}),
                      form.input('reason', 'A note for the user')]},
    {label: 'Reject', method: 'POST', path: '/reject', ends: true, read: form => ({reason: form.text('reason')}),
     fields: form => form.input('reason', 'Why, for the user who asked', {required: true})},
  ];
}

/** Sends only the difference, so that what someone else changes meanwhile stays. @param {string[]} before @param {string[]} after @returns {Fields} */
function changeUsers(before, after) {
  const added = after.filter(name => !before.includes(name)), removed = before.filter(name => !after.includes(name));
  return added.length || removed.length ? {'add-users': added.length ? added : undefined, 'remove-users': removed.length ? removed : undefined} : {users: after};
}

/** @param {Reservation} reservation @param {Occurrence | undefined} occurrence @returns {Action[]} */
function actionsOnBooking(reservation, occurrence) {
  const isMaintenance = reservation.kind === 'maintenance', which = {occurrence: occurrence?.start ?? undefined};
  /** @type {(Action | false | undefined)[]} */
  const actions = [
    !reservation.until_released && !reservation.when_idle && {
      label: reservation.repeat && !occurrence ? 'Extend all' : 'Extend', method: 'PATCH', values: {extend: '1h', 'allow-absent': isMaintenance ? 'on' : ''},
      note: !occurrence && (reservation.rolling ? 'The batches after the present one move later.' : Boolean(reservation.repeat) && 'Every occurrence gets longer.'),
      fields: form => [form.input('extend', 'By how long', {required: true}), isMaintenance && form.box('allow-absent', 'Go ahead even if a server is down')],
      read: form => ({extend: form.text('extend'), 'allow-absent': form.flag('allow-absent'), ...which}),
    },
    !occurrence && !reservation.denied_users && !reservation.when_idle && {
      label: 'Change users', method: 'PATCH', values: {users: reservation.users.join(', ')},
      fields: form => form.input('users', 'Users', {help: 'Names or @groups, with commas between'}),
      read: form => changeUsers(reservation.users, form.names('users')),
    },
    reservation.progress?.stopped && {label: 'Resume', method: 'PATCH', read: () => ({resume: true})},
    {label: occurrence ? (isMaintenance ? 'Drop this one' : 'Give this one back') : isMaintenance ? 'End it' : reservation.repeat ? 'Give all back' : 'Give it back', method: 'DELETE', ends: true, read: () => which},
  ];
  return actions.flatMap(action => action || []);
}

/** @param {Reservation} reservation @param {Occurrence | undefined} occurrence @returns {Action[]} */
function findActions(reservation, occurrence) {
  if (!mayChange(reservation)) return [];
  if (reservation.state === 'requested') return actionsOnRequest(reservation);
  return ['confirmed', 'running', 'degraded'].includes((occurrence ?? reservation).state) ? actionsOnBooking(reservation, occurrence) : [];
}

/** The actions of one reservation, or of one of its occurrences. */
export class Actions {
  #change = new Change();
  #form = new Form(this.#change);
  /** @type {Action | undefined} */
  #chosen;

  get isPending() { return this.#change.isPending; }

  /** @param {string} id @param {Action} action */
  #check(id, {method, path = '', read}) { this.#change.check({method, path: pathOf(id) + path, fields: read(this.#form)}); }

  /** @param {string} id @param {Action} action */
  #choose(id, action) {
    if (this.#change.isPending) return;
    this.#chosen = action;
    this.#form.values = {...action.values};
    this.#change.reset();
    if (action.fields) focusSoon('action');
    else this.#check(id, action);
  }

  #cancel() {
    this.#chosen = undefined;
    this.#change.reset();
    focusSoon('panel');
  }

  /** @param {string} id @param {Action} action @param {Suggestion} suggestion */
  #take(id, action, {start, nodes}) {
    if (nodes !== undefined) this.#form.values.nodes = String(nodes);
    if (start) this.#form.values.start = inputValue(Math.ceil(parse(start) / MINUTE) * MINUTE);
    this.#check(id, action);
  }

  /** @param {Action} action @param {Reservation} result @param {Slot} before @param {number} [occurrence] */
  #checkedView(action, result, before, occurrence) {
    const hasJobs = Boolean(result.affected_jobs?.some(job => job.harmed) || result.hidden_jobs), confirm = (/** @type {Fields} */ more) => this.#change.confirm(more);
    const isDeletion = action.method === 'DELETE';
    // The user has been told of no harm, so a job that comes meanwhile stops the change.
    const guard = !hasJobs && !action.path ? {jobs: 'refuse'} : {};
    return [
      h('h3', {}, action.ends ? `${action.label}?` : 'This would be the result'),
      action.note && hint(action.note),
      !action.ends && hostsWarning(before, result.occurrences?.find(({number}) => number === occurrence) ?? result, 'It would move to other hosts.'),
      action.ends ? result.request?.asks_for === undefined && effectsView(result) : previewView(result, occurrence),
      h('div', {class: 'actions'},
        isDeletion && hasJobs
          ? [button('Let its jobs go on outside it', () => confirm({jobs: 'detach'})), button('Cancel its jobs', () => confirm({jobs: 'cancel'}), {class: 'danger'})]
          : button('Confirm', () => confirm(guard), {class: action.ends ? 'danger' : 'primary'}),
        button('Leave it as it is', () => this.#cancel())),
    ];
  }

  /**
   * @param {Reservation} reservation @param {Occurrence | undefined} occurrence
   * @param {boolean} isGone the occurrence is, and the actions of the whole series must not stand in for its own
   */
  view(reservation, occurrence, isGone) {
    const {id} = reservation, action = this.#chosen, {stage} = this.#change;
    return h('div', {id: 'actions'},
      h('div', {class: 'actions'}, !isGone && findActions(reservation, occurrence).map(item =>
        button(item.label, () => this.#choose(id, item), {'aria-pressed': String(item.label === action?.label && stage !== 'done')}))),
      action?.fields && stage !== 'done' && h('div', {id: 'action', tabindex: -1},
        this.#form.view(action.label, () => this.#check(id, action), action.fields(this.#form), h('div', {class: 'actions'}, h('button', {class: stage === 'idle' && 'primary'}, 'Check')))),
      action && outcomeView(this.#change, {
        checked: result => this.#checkedView(action, result, occurrence ?? reservation, occurrence?.number),
        suggest: failure => action.path === '/approve' && suggestionsView(failure, suggestion => this.#take(id, action, suggestion)),
        done: result => h('h3', {}, occurrence || isGone ? 'Done' : `Done: ${title(result)} is ${result.state}`),
      }));
  }
}
