// Requests to /api/v1.
import {setServerTime} from './time.js';

/** @typedef {Record<string, string | number | boolean | string[] | undefined>} Fields */

const READ_TIMEOUT_MS = 40000;
const CHANGE_TIMEOUT_MS = 130000;

export class ApiError extends Error {
  /** @param {number} status 0 if no answer came @param {Failure} failure */
  constructor(status, failure) {
    super(failure.message);
    this.status = status;
    this.failure = failure;
  }

  /** Whether the same request may get another answer, and a change may have been made. */
  get isUnsure() { return this.status === 0 || this.status === 429 || this.status >= 500; }
}

/** @param {unknown} error @returns {ApiError} Any other error is a fault of the page, and is thrown on. */
export function asApiError(error) {
  if (error instanceof ApiError) return error;
  throw error;
}

/** @param {Fields} fields @returns {string} */
function asQuery(fields) {
  const pairs = Object.entries(fields).filter(([, value]) => value !== undefined).map(([name, value]) => [name, String(value)]);
  return pairs.length ? `?${new URLSearchParams(pairs)}` : '';
}

/**
 * @param {string} method @param {string} path @param {Fields} fields @param {Record<string, string>} headers
 * @returns {Promise<{body: any, lacks: string | null}>} `lacks` names the peers that gave no answer.
 */
export async function send(method, path, fields = {}, headers = {}) {
  const hasBody = method === 'POST' || method === 'PATCH';
  const response = await fetch(`api/v1/${path}${hasBody ? '' : asQuery(fields)}`, {
    method,
    headers: {...headers, ...hasBody && {'Content-Type': 'application/json'}},
    body: hasBody ? JSON.stringify(fields) : undefined,
    cache: 'no-store',
    signal: AbortSignal.timeout(method === 'GET' ? READ_TIMEOUT_MS : CHANGE_TIMEOUT_MS),
  }).catch(() => undefined);
  const body = await response?.json().catch(() => undefined);
  // What is not JSON comes from a proxy, or was cut short.
  if (!response || body === undefined || (!response.ok && !body.error))
    throw new ApiError(0, {code: 'unreachable', message: response && !response.ok ? `the server answers with status ${response.status}` : 'the server does not answer'});
  setServerTime(Date.parse(response.headers.get('Date') ?? ''));
  if (!response.ok) throw new ApiError(response.status, body.error);
  return {body, lacks: response.headers.get('Resv-Incomplete')};
}

/** @param {string} path @param {Fields} fields @returns {Promise<any>} */
export const get = async (path, fields = {}) => (await send('GET', path, fields)).body;

/** @param {string} id or name @returns {string} */
export function pathOf(id) {
  // A browser would take these for folders.
  if (id === '.' || id === '..') throw new ApiError(404, {code: 'not_found', message: `there is no reservation ${id}`});
  return `reservations/${encodeURIComponent(id)}`;
}
