// The fields of a new reservation or maintenance, and what they ask of the API.
import {h} from './dom.js';
import {session} from './session.js';
import {zone} from './time.js';

/** @typedef {import('./form.js').Form} Form @typedef {import('./api.js').Fields} Fields */

/** @param {Form} form @param {string[]} names @returns {Fields} */
const texts = (form, ...names) => Object.fromEntries(names.map(name => [name, form.text(name)]));

/** @param {Form} form @param {string[]} names @returns {Fields} */
const lists = (form, ...names) => Object.fromEntries(names.map(name => [name, form.text(name) && form.names(name)]));

/** What decides where it fits. @param {Form} form @returns {Fields} */
export const readNeed = form => ({...texts(form, 'nodes', 'duration', 'queue', 'share', 'licenses'), ...lists(form, 'partitions'), tz: zone});

/** @param {Form} form @returns {Fields} */
export function readReservation(form) {
  const urgent = session.operator ? form.flag('urgent') : undefined;
  return {...readNeed(form), ...texts(form, 'name', 'reason', 'repeat'), ...lists(form, 'users', 'accounts'),
          request: form.flag('request'), urgent, jobs: urgent && form.text('jobs')};
}

/** @param {Form} form @returns {Fields} */
export function readMaintenance(form) {
  const place = {...texts(form, 'queue', 'hosts'), ...lists(form, 'partitions')}, whenIdle = form.flag('when-idle');
  return {maintenance: true, ...place, all: Object.values(place).some(Boolean) ? undefined : true, ...texts(form, 'name', 'reason', 'duration'),
          rolling: form.text('rolling') && Number(form.text('rolling')), 'when-idle': whenIdle, action: whenIdle && form.text('action'),
          earliest: form.flag('earliest'), 'until-released': form.flag('until-released'), 'allow-absent': form.flag('allow-absent'), tz: zone};
}

/** @param {Form} form @param {string} help */
const startField = (form, help) => form.input('start', `Start (${zone})`, {type: 'datetime-local', help});

/** @param {Form} form @param {string[]} names @param {import('./dom.js').Child[]} children */
function moreView(form, names, ...children) {
  const isUsed = names.some(name => form.text(name) || form.change.failure?.field === name);
  return h('details', {after: (/** @type {HTMLDetailsElement} */ details) => { details.open ||= isUsed; }}, h('summary', {}, 'More'), ...children);
}

/** @param {Form} form */
export function reservationFields(form) {
  return [
    h('div', {class: 'pair'}, form.input('nodes', 'Nodes', {required: !form.text('licenses')}), form.input('duration', 'For how long', {required: true, help: 'Such as 90m, 4h or 2d'})),
    startField(form, 'Leave it empty for now, or to find the earliest time'),
    h('div', {class: 'pair'}, form.input('name', 'Name'), form.input('users', 'Users', {placeholder: session.user, help: 'Names or @groups'})),
    form.input('reason', form.flag('request') ? 'Reason, for the operator who answers' : 'Reason'),
    moreView(form, ['partitions', 'queue', 'share', 'licenses', 'accounts', 'repeat', 'request', 'urgent'],
      h('div', {class: 'pair'}, form.input('partitions', 'Partitions'), form.input('queue', 'Queue')),
      h('div', {class: 'pair'}, form.input('share', 'Part of each node', {help: 'Such as cpus=8,gpus=1'}), form.input('licenses', 'Licences', {help: 'Such as ansys:4'})),
      h('div', {class: 'pair'}, form.input('accounts', 'Accounts'), form.input('repeat', 'Repeat', {help: 'Such as FREQ=WEEKLY;COUNT=10'})),
      form.box('request', 'Ask an operator for it'),
      session.operator && form.box('urgent', 'Urgent: go over jobs and other reservations'),
      session.operator && form.flag('urgent') &&
        form.choice('jobs', 'Jobs on its nodes', [['keep', 'run to their end'], ['requeue', 'are requeued'], ['cancel', 'are cancelled']])),
  ];
}

/** @param {Form} form */
export function maintenanceFields(form) {
  return [
    h('div', {class: 'pair'}, form.input('partitions', 'Partitions', {help: 'Leave all three empty for the whole site'}), form.input('queue', 'Queue')),
    form.input('hosts', 'Hosts', {help: 'Such as n[01-16]'}),
    startField(form, 'Leave it empty for now'),
    form.input('duration', 'For how long', {help: 'Such as 10h. If it is rolling, this is for each batch or node'}),
    h('div', {class: 'pair'}, form.input('name', 'Name'), form.input('reason', 'Reason')),
    form.box('earliest', 'Start once the running jobs have ended'),
    form.box('until-released', 'Stay closed until it is released'),
    form.box('allow-absent', 'Go ahead even if a server is down'),
    moreView(form, ['rolling', 'when-idle', 'action'],
      form.input('rolling', 'Rolling: nodes at a time', {type: 'number', min: 1}),
      form.box('when-idle', 'Take each node when its last job ends'),
      form.flag('when-idle') && form.input('action', 'Action', {help: 'One of the site’s, such as reboot'})),
  ];
}
