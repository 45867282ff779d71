// One booking or change: first its dry run, and then, once the user agrees, the real one.
import {asApiError, send} from './api.js';
import {focusSoon, redraw} from './dom.js';
import {noteChange} from './source.js';

/** @typedef {{method: string, path: string, fields: import('./api.js').Fields}} Call */

const ATTEMPTS = 3, RETRY_MS = 1500;

const makeKey = () => `page-${crypto.getRandomValues(new BigUint64Array(2)).join('-')}`;

export class Change {
  /** @type {'idle' | 'checking' | 'checked' | 'refused' | 'sending' | 'unsure' | 'done'} */
  stage = 'idle';
  /** @type {Reservation | undefined} What the dry run, or then the change, has given. */
  result;
  /** @type {Reservation | undefined} What the dry run has given. */
  preview;
  /** @type {Failure | undefined} */
  failure;
  /** @type {Call | undefined} */
  call;
  #key = '';
  #mayBeMade = false;

  /** While this holds, another change might double this one. */
  get isPending() { return this.stage === 'sending' || this.stage === 'unsure'; }

  reset() {
    this.stage = 'idle';
    this.call = this.result = this.failure = undefined;
  }

  /** @param {Failure} failure */
  #refuse(failure) {
    this.stage = 'refused';
    this.failure = failure;
    focusSoon('outcome');
  }

  /** @param {Call} call */
  async check(call) {
    if (this.isPending) return;
    this.reset();
    this.call = call;
    this.stage = 'checking';
    this.#key = makeKey();
    this.#mayBeMade = false;
    const answer = await send(call.method, call.path, {...call.fields, dry_run: true}).catch(asApiError);
    if (this.call !== call) return;
    if (answer instanceof Error) return this.#refuse(answer.failure);
    this.result = this.preview = answer.body;
    this.stage = 'checked';
    focusSoon('outcome');
  }

  /** Every attempt has the same key and the same fields, so the server carries it out once. @param {import('./api.js').Fields} more */
  async confirm(more = {}) {
    const {call} = this;
    if (!call || (this.stage !== 'checked' && this.stage !== 'unsure')) return;
    if (this.stage === 'checked') Object.assign(call.fields, more);
    this.stage = 'sending';
    focusSoon('outcome');
    for (let attempt = 1; this.stage === 'sending'; attempt++) {
      this.#take(await send(call.method, call.path, call.fields, {'Idempotency-Key': this.#key}).catch(asApiError), attempt === ATTEMPTS);
      if (this.stage === 'sending') await new Promise(resolve => { setTimeout(resolve, RETRY_MS); });
    }
    noteChange(this.result?.id ?? undefined);
    redraw();
  }

  /** @param {{body: Reservation} | import('./api.js').ApiError} answer @param {boolean} isLast */
  #take(answer, isLast) {
    if (!(answer instanceof Error)) {
      this.result = answer.body;
      this.stage = 'done';
      return;
    }
    this.failure = answer.failure;
    this.#mayBeMade ||= answer.isUnsure;
    // A session that has ended says nothing of what an earlier attempt did.
    if (answer.isUnsure || (this.#mayBeMade && answer.status === 401)) this.stage = isLast ? 'unsure' : 'sending';
    else this.stage = 'refused';
  }
}
