// Data that views read from the server. It is read again when the site changes, but only while a view shows it.
import {asApiError} from './api.js';
import {redraw} from './dom.js';

// Jobs and the states of nodes change without an event.
const READ_ANYWAY_MS = 15000;
const RETRY_MS = 2000;
const PATIENCE_MS = 8000;

// The slower the server, the longer the pause, so that many viewers cannot overload it.
const PAUSE_FACTOR = 4, PAUSE_MS_MIN = 300, PAUSE_MS_MAX = 20000;

/** @type {Set<Source<any, any>>} */
let inUse = new Set();
/** @type {Set<Source<any, any>>} */
let wasInUse = new Set();

/** @template Argument, Data */
export class Source {
  /** @type {Data | undefined} It may be for an earlier argument. */
  latest;
  /** @type {import('./api.js').ApiError | undefined} */
  error;
  readAt = 0;
  isLoading = false;
  #latestKey = '';
  #triedKey = '';
  #restsUntil = 0;
  #readWholeAt = 0;
  #changedAt = Infinity;
  /** @type {Set<string> | undefined} The reservations that have changed since it was read; undefined if anything may have. */
  #changes;
  /** @type {Argument | undefined} */
  #argument;

  /**
   * @param {(argument: Argument, update?: {data: Data, ids: string[]}) => Promise<Data>} load `update` says what has changed.
   * @param {{follows?: (id: string, argument: Argument) => boolean, everyMs?: number}} options
   */
  constructor(load, {follows = () => true, everyMs = READ_ANYWAY_MS} = {}) {
    this.load = load;
    this.follows = follows;
    this.everyMs = everyMs;
  }

  get #key() { return JSON.stringify([this.#argument]); }

  /** Call it from a view. @param {Argument} argument @returns {Data | undefined} */
  read(argument) {
    // It has had no events while it was out of use.
    if (!wasInUse.has(this) && !inUse.has(this)) this.forget();
    inUse.add(this);
    this.#argument = argument;
    if (this.#triedKey !== this.#key) this.error = undefined;
    return this.#latestKey === this.#key ? this.latest : undefined;
  }

  forget() {
    this.latest = this.error = undefined;
    this.#latestKey = this.#triedKey = '';
  }

  /** @param {string} [id] of the reservation that has changed */
  noteChange(id) {
    if (id && !this.follows(id, /** @type {Argument} */ (this.#argument))) return;
    this.#changedAt = Math.min(this.#changedAt, performance.now());
    this.#changes = id ? this.#changes?.add(id) : undefined;
  }

  /** Whether what it shows may no longer be so. */
  get isBehind() {
    return this.latest !== undefined && (Boolean(this.error?.isUnsure) || performance.now() - Math.min(this.#changedAt, this.readAt + this.everyMs) > PATIENCE_MS);
  }

  async refresh() {
    const began = performance.now(), key = this.#key, isOld = began - this.#readWholeAt >= this.everyMs;
    if (this.isLoading || (key === this.#triedKey && (began < this.#restsUntil || !(isOld || this.#changedAt <= began)))) return;
    const update = !isOld && key === this.#latestKey && this.#changes && this.latest ? {data: this.latest, ids: [...this.#changes]} : undefined;
    const changedAt = this.#changedAt;
    this.isLoading = true;
    this.#triedKey = key;
    this.#changes = new Set();
    try {
      this.latest = await this.load(/** @type {Argument} */ (this.#argument), update);
      this.error = undefined;
      this.#latestKey = key;
      if (!update) this.#readWholeAt = began;
    } catch (error) {
      this.error = asApiError(error);
      if (!this.error.isUnsure) this.latest = undefined;
    } finally {
      this.#finish(began, changedAt);
    }
  }

  /** @param {number} began @param {number} changedAt */
  #finish(began, changedAt) {
    const ended = performance.now(), pause = Math.min(Math.max(PAUSE_FACTOR * (ended - began), PAUSE_MS_MIN), PAUSE_MS_MAX);
    this.isLoading = false;
    // What is never read unasked is not tried again unasked either.
    this.#restsUntil = ended + (!this.error ? pause : this.everyMs === Infinity ? Infinity : RETRY_MS);
    if (this.error?.isUnsure) {
      this.#changes = undefined;
      this.#changedAt = Math.min(changedAt, began);
    } else {
      this.readAt = began;
      if (this.error) this.#readWholeAt = began;
      this.#changedAt = this.#changes?.size === 0 ? Infinity : began;
    }
    redraw();
  }
}

/** Call it before the views read. */
export function beginDrawing() {
  wasInUse = inUse;
  inUse = new Set();
}

export function refreshSources() {
  for (const source of inUse) source.refresh();
}

/** @param {string} [id] of the reservation that has changed; without one, anything may have */
export function noteChange(id) {
  for (const source of inUse) source.noteChange(id);
}

/** For when another user signs in, who may not see the same. */
export function forgetSources() {
  for (const source of inUse) source.forget();
}

/** @returns {Source<any, any>[]} */
export const shownSources = () => [...inUse].filter(source => source.latest !== undefined);
