// Puts the page together: a view, and perhaps a panel beside it.
import {currentPlace, linkTo} from './address.js';
import {bookingPanel, resumeBooking} from './book.js';
import {closeDetail, detailPanel} from './detail.js';
import {focusSoon, h, mount, redraw} from './dom.js';
import {headerView, restoreZone} from './header.js';
import {followSite, lagView} from './live.js';
import {mineView} from './mine.js';
import {operateView} from './operate.js';
import {isSessionKnown, sessionSource, signIn} from './session.js';
import {beginDrawing, refreshSources} from './source.js';
import {timelineView} from './timeline.js';

/** @type {Element | null} What had the focus before the panel was opened. */
let opener = null;

/** @param {KeyboardEvent} event */
function onPanelKey(event) {
  if (event.key === 'Escape') location.hash = linkTo({});
}

function panelView() {
  const {id, occurrence, book} = currentPlace();
  if (!isSessionKnown || !(id || book)) return undefined;
  const {heading, content} = id ? detailPanel(id, occurrence) : bookingPanel(book ?? '');
  return h('aside', {id: 'panel', tabindex: -1, 'aria-labelledby': 'panel-heading', onkeydown: onPanelKey},
    h('div', {class: 'heading'}, h('h2', {id: 'panel-heading'}, heading), h('a', {class: 'button', href: linkTo({})}, 'Close')),
    h('div', {key: id ? `${id} ${occurrence}` : 'book'}, content));
}

function pageView() {
  beginDrawing();
  sessionSource.read();
  // The panel goes first, since it may move the timeline.
  const panel = panelView(), {view} = currentPlace();
  const content = view === 'mine' ? isSessionKnown && mineView() : view === 'operate' ? isSessionKnown && operateView() : timelineView();
  return h('body', {class: panel && 'with-panel', after: refreshSources},
    lagView(), h('div', {id: 'page'}, headerView(), h('main', {key: view}, content)), panel);
}

/** The link from `resv web` has a token, which must not stay in the address bar. */
async function takeToken() {
  const {token} = currentPlace();
  if (token === undefined) return;
  history.replaceState(null, '', location.pathname);
  await signIn(token);
}

function onNewAddress() {
  const {id, book} = currentPlace();
  takeToken();
  closeDetail();
  resumeBooking();
  if (id || book) {
    if (!document.activeElement?.closest('#panel')) opener = document.activeElement;
    focusSoon('panel');
    return;
  }
  redraw();
  // On a narrow screen it is hidden until the panel has gone.
  queueMicrotask(() => {
    if (opener instanceof HTMLElement && document.activeElement === document.body) opener.focus({preventScroll: true});
    opener = null;
  });
}

restoreZone();
await takeToken();
addEventListener('hashchange', onNewAddress);
addEventListener('resize', redraw);
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', redraw);
mount(pageView);
followSite();
