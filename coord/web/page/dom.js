// Views describe the page, and this brings the document in line. It keeps the elements that stay, and with them the focus.
// A text only ever becomes a text node or an attribute's value, so nothing that users write can become markup.

/**
 * `key` identifies an element among its siblings. `style` is an object, `onNAME` a listener, and `after` is called with the
 * element after each redraw. All others are attributes, which `false` leaves out.
 * @typedef {Record<string, any>} Props
 * @typedef {{tag: string, props: Props, children: (View | string)[]}} View
 * @typedef {View | string | number | boolean | null | undefined} Leaf
 * @typedef {Leaf | (Leaf | Leaf[])[]} Child
 */

/** @type {WeakMap<Node, View>} */
const shown = new WeakMap();
/** @type {(() => void)[]} */
let afterwards = [];
/** @type {(() => View) | undefined} */
let root;
let isDue = false;

/** @param {string} tag @param {Props} props @param {Child[]} children @returns {View} */
export function h(tag, props = {}, ...children) {
  return {tag, props, children: children.flat(2).map(child => typeof child === 'boolean' ? '' : typeof child === 'number' ? String(child) : child ?? '')};
}

/** @param {HTMLElement} element @param {string} name @param {any} value */
function setAttribute(element, name, value) {
  if (value === false || value === undefined || value === null) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? '' : value);
}

/** @param {HTMLElement} element @param {string} type */
function listen(element, type) {
  element.addEventListener(type, event => {
    shown.get(element)?.props[`on${type}`]?.(event);
    redraw();
  }, {passive: false});
}

/** @param {HTMLElement} element @param {View} view */
function update(element, view) {
  const old = shown.get(element)?.props ?? {};
  shown.set(element, view);
  updateChildren(element, view.children);
  for (const name of Object.keys({...old, ...view.props})) {
    const value = view.props[name];
    if (name === 'after') afterwards.push(() => value?.(element));
    else if (name === 'style') Object.assign(element.style, value);
    else if (name.startsWith('on')) name in old || listen(element, name.slice(2));
    else if ('form' in element && (name === 'value' || name === 'checked')) Reflect.get(element, name) === value || Reflect.set(element, name, value);
    else if (name !== 'key' && value !== old[name]) setAttribute(element, name, value);
  }
}

/** @param {View | string | undefined} view @param {number} index @returns {string} */
const identify = (view, index) => typeof view === 'object' ? `${view.tag} ${view.props.key ?? view.props.id ?? index}` : `${index}`;

/** @param {HTMLElement} parent @param {(View | string)[]} views */
function updateChildren(parent, views) {
  const spare = new Map([...parent.childNodes].map((node, index) => [identify(shown.get(node), index), node]));
  const nodes = views.map((view, index) => {
    const identity = identify(view, index), node = spare.get(identity);
    spare.delete(identity);
    return node ?? (typeof view === 'string' ? document.createTextNode('') : document.createElement(view.tag));
  });
  const kept = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const [index, node] of nodes.entries()) {
    const view = views[index];
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    if (typeof view !== 'string') update(/** @type {HTMLElement} */ (node), view);
    else if (node.nodeValue !== view) node.nodeValue = view;
  }
}

function draw() {
  isDue = false;
  if (!root) return;
  const focused = document.activeElement;
  update(document.body, root());
  // An element that was moved has lost the focus.
  if (focused instanceof HTMLElement && focused.isConnected && focused !== document.activeElement) focused.focus({preventScroll: true});
  const calls = afterwards;
  afterwards = [];
  for (const call of calls) call();
}

/** Listeners need not call it. */
export function redraw() {
  if (!isDue) queueMicrotask(draw);
  isDue = true;
}

/** Moves the focus after the next redraw, so that a screen reader goes on from there. @param {string} id */
export function focusSoon(id) {
  afterwards.push(() => document.getElementById(id)?.focus());
  redraw();
}

/** @param {() => View} body */
export function mount(body) {
  root = body;
  document.body.replaceChildren();
  redraw();
}
