// Keeps the page in step with the site. Users' text only ever becomes text nodes.
import {Timeline} from './timeline.js';

const ROWS_MAX = 50, PAUSE_MS = 2000, READ_ANYWAY_MS = 30000;

/** @param {string} id @returns {HTMLElement} */
const byId = id => document.getElementById(id);

/** @type {import('./timeline.js').Window[]} */
let windows = [];
/** @type {Map<string, number>} The last known size of each partition. */
const sizes = new Map();
const timeline = new Timeline(byId('timeline'), showList, id => { location.hash = encodeURIComponent(id); });

/** @param {string} tag @param {(Node | string | number)[]} children @param {object} properties @returns {HTMLElement} */
function element(tag, children, properties = {}) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.map(child => child ?? ''));
  return node;
}

/** @param {string[]} headings @param {(Node | string | number)[][]} rows @returns {HTMLElement[]} */
const tableRows = (headings, rows) => [headings, ...rows].map((row, index) => element('tr', row.map(cell => element(index ? 'td' : 'th', [cell]))));

const clock = new Intl.DateTimeFormat([], {dateStyle: 'medium', timeStyle: 'short'});

/** @param {string | number} moment @returns {string} */
const when = moment => moment ? clock.format(new Date(moment)) : '';

/** @param {string} path @returns {Promise<any>} */
async function read(path) {
  const response = await fetch(`api/${path}`), answer = await response.json();
  if (!response.ok) throw new Error(answer.error.message);
  return answer;
}

/** Leaves it alone if nothing has changed, so that it keeps the focus. @param {HTMLElement} parent @param {Node[]} children */
function fill(parent, children) {
  if (!element(parent.tagName, children).isEqualNode(element(parent.tagName, [...parent.cloneNode(true).childNodes]))) parent.replaceChildren(...children);
}

function showList() {
  const words = byId('search').value.trim().toLowerCase();
  const found = windows.filter(window => words ? `${window.id} ${window.name}`.toLowerCase().includes(words) : timeline.sees(window));
  byId('period').textContent = `${when(timeline.start)} to ${when(timeline.start + timeline.span)}`;
  byId('count').textContent = `${found.length} ${words ? 'found' : 'in view'}${found.length > ROWS_MAX ? `, the first ${ROWS_MAX} listed` : ''}`;
  fill(byId('reservations'), tableRows(['Id', 'Name', 'State', 'Start', 'Nodes'], found.slice(0, ROWS_MAX).map(window => [
    element('a', [window.id], {href: `#${encodeURIComponent(window.id)}`}), window.name, window.state, when(window.start),
    Object.values(window.node_counts).reduce((sum, count) => sum + count, 0)])));
}

async function showDetail() {
  const id = location.hash.slice(1);
  if (!id) return fill(byId('detail'), [element('p', ['Pick a reservation to see its shards and history.'])]);
  const children = await Promise.all([read(`show/${id}`), read(`history/${id}`)]).then(([it, history]) => [
    element('h2', [`${it.id} ${it.name ?? ''}`]),
    element('p', [`${it.kind}, ${it.state}, ${when(it.start)} to ${when(it.end)}. `,
                  `For ${it.denied_users ? 'everyone but ' : ''}${(it.denied_users ?? [...it.users, ...it.accounts]).join(', ')}. `,
                  `Owner ${it.owner}; jury ${it.jury.join(', ')}.`]),
    ...[it.reason, it.degraded_reason].filter(Boolean).map(text => element('p', [text])),
    element('table', tableRows(['Partition', 'Nodes', 'Native', 'Hosts', 'With'], it.shards.map(shard => [
      shard.partition, shard.node_count, shard.native, shard.nodes,
      Object.entries({...shard.share, ...shard.licenses}).map(item => item.join(' ')).join(', ')]))),
    element('table', tableRows(['When', 'Who', 'What', 'Detail'], history.map(entry => [when(entry.time), entry.user ?? entry.peer, entry.action, entry.detail]))),
  ], error => [element('p', [error.message])]);
  if (id !== location.hash.slice(1)) return;
  fill(byId('detail'), children);
  timeline.selected = id;
  timeline.draw();
}

/** @param {any[]} peers */
function showPeers(peers) {
  fill(byId('peers'), peers.map(peer => {
    const trouble = peer.store_error ?? peer.scheduler_error ?? (peer.recovering ? 'recovering' : peer.mode === 'observe' ? 'only observes' : '');
    sizes.set(peer.name, peer.node_count ?? sizes.get(peer.name) ?? 0);
    return element('li', [`${peer.name} ${peer.up ? trouble || 'up' : 'down'}`], {className: !peer.up ? 'down' : trouble ? 'ailing' : 'up'});
  }));
}

/** @param {any[]} pools */
function showCloud(pools) {
  const rows = pools.flatMap(pool => [
    [`${pool.partition}: ${pool.pool}`, `${pool.nodes.filter(node => node.ready).length} of ${pool.node_count} up`, pool.warnings.join('; '), '', ''],
    ...pool.nodes.slice(0, ROWS_MAX).map(node => ['', node.node, node.why ?? 'no', node.cloud, node.scheduler])]);
  byId('cloud').hidden = !pools.length;
  fill(byId('cloud').lastElementChild, tableRows(['Pool', 'Node', 'Wanted', 'Cloud', 'Scheduler'], rows));
}

/** The long list is read again only once a peer has written something. @param {string} known @param {number} readAt */
async function follow(known, readAt) {
  try {
    const {peers} = await read('status'), writes = peers.map(peer => peer.syncs).join();
    showPeers(peers);
    if (writes !== known || Date.now() - readAt > READ_ANYWAY_MS) {
      windows = (await read('timeline')).windows.map(window => ({...window, start: Date.parse(window.start), end: Date.parse(window.end)}));
      timeline.show(sizes, windows.sort((a, b) => a.start - b.start));
      showList();
      await showDetail();
      [known, readAt] = [writes, Date.now()];
    }
    showCloud(await read('cloud'));
    byId('trouble').textContent = '';
  } catch {
    byId('trouble').textContent = 'This peer does not answer, so the page is out of date.';
  }
  setTimeout(follow, PAUSE_MS, known, readAt);
}

/** Reads, starts or ends the session, and shows whose it is. @param {string} method @param {Record<string, string>} headers */
async function updateSession(method, headers = {}) {
  const session = await fetch('api/v1/session', {method, headers}).then(response => response.json()).catch(error => ({error}));
  byId('user').textContent = session.error ? `Not signed in: ${session.error.message}. 'resv web' prints a new link.`
    : session.user ? `Signed in as ${session.user}${session.operator ? ' (operator)' : ''}` : '';
  byId('sign-out').hidden = session.by !== 'cookie';
}

/** The link from `resv web` has a token, which must not stay in the address bar. @returns {Promise<void> | undefined} */
function followLink() {
  const token = location.hash.match(/^#token=(.*)/)?.[1];
  if (token === undefined) return undefined;
  history.replaceState(null, '', location.pathname);
  return updateSession('POST', {Authorization: `Bearer ${token}`});
}

byId('sign-out').onclick = () => updateSession('DELETE').then(() => location.reload());
byId('earlier').onclick = () => timeline.pan(-0.5);
byId('later').onclick = () => timeline.pan(0.5);
byId('in').onclick = () => timeline.zoom(0.5);
byId('out').onclick = () => timeline.zoom(2);
byId('now').onclick = () => timeline.goTo(Date.now());
byId('search').oninput = showList;
onhashchange = () => followLink()?.then(showDetail) ?? showDetail().then(() => byId('detail').focus({preventScroll: true}));
(followLink() ?? updateSession('GET')).then(() => follow('', 0));
