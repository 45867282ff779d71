// The fields of a form. Their names are the API's keys, so that a refusal can mark the one at fault.
import {h} from './dom.js';

/** @typedef {Event & {target: HTMLInputElement}} InputEvent */

export class Form {
  /** @type {Record<string, string>} A box that is ticked has "on". */
  values = {};

  /** @param {import('./change.js').Change} change An edit withdraws its dry run. @param {() => void} onEdit */
  constructor(change, onEdit = () => {}) {
    this.change = change;
    this.onEdit = onEdit;
  }

  /** @param {string} name @returns {string | undefined} */
  text(name) { return this.values[name]?.trim() || undefined; }

  /** @param {string} name @returns {true | undefined} */
  flag(name) { return this.values[name] ? true : undefined; }

  /** @param {string} name @returns {string[]} */
  names(name) { return this.text(name)?.split(/[\s,;]+/).filter(Boolean) ?? []; }

  /** @param {string} name @param {string} value */
  #set(name, value) {
    this.values[name] = value;
    this.change.reset();
    this.onEdit();
  }

  /** @param {string} name @param {string} label @param {import('./dom.js').Props} props `help` goes under the field. */
  input(name, label, {help, ...props} = {}) {
    const id = `field-${name}`, isAtFault = this.change.stage === 'refused' && this.change.failure?.field === name;
    return h('div', {key: name, class: 'field'}, h('label', {for: id}, label),
      h('input', {id, value: this.values[name] ?? '', autocomplete: 'off', 'aria-invalid': isAtFault && 'true', 'aria-describedby': help && `${id}-help`,
                  oninput: (/** @type {InputEvent} */ event) => this.#set(name, event.target.value), ...props}),
      help && h('span', {id: `${id}-help`, class: 'hint'}, help));
  }

  /** @param {string} name @param {string} label */
  box(name, label) {
    return h('label', {key: name, class: 'box'},
      h('input', {id: `field-${name}`, type: 'checkbox', checked: Boolean(this.values[name]),
                  onchange: (/** @type {InputEvent} */ event) => this.#set(name, event.target.checked ? 'on' : '')}), label);
  }

  /** @param {string} name @param {string} label @param {[string, string][]} choices values and their words */
  choice(name, label, choices) {
    return h('div', {key: name, class: 'field'}, h('label', {for: `field-${name}`}, label),
      h('select', {id: `field-${name}`, value: this.values[name] ?? choices[0][0], onchange: (/** @type {InputEvent} */ event) => this.#set(name, event.target.value)},
        choices.map(([value, words]) => h('option', {value}, words))));
  }

  /** It is locked while its change may be under way. @param {string} label @param {() => void} submit @param {import('./dom.js').Child[]} children */
  view(label, submit, ...children) {
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      submit();
    };
    return h('form', {key: label, 'aria-label': label, onsubmit}, h('fieldset', {disabled: this.change.isPending}, ...children));
  }
}
