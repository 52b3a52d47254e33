// The daemon's public API. Paths are relative to the page, so a proxy may add a prefix.
import { search } from "./route.js";

const TOKEN_KEY = "keval-token";
const MOST_ITEMS = 20000;
const POLL_MS = 500;

/** A refusal (RFC 9457). The status is 0 if the daemon wasn't reached or wasn't asked. */
export class Problem extends Error {
  /**
   * @param {string} detail
   * @param {number} status
   * @param {string} pointer
   */
  constructor(detail, status = 0, pointer = "") {
    super(detail);
    this.status = status;
    this.pointer = pointer;
  }
}

export function token() {
  return sessionStorage.getItem(TOKEN_KEY) || localStorage.getItem(TOKEN_KEY);
}

/**
 * @param {string} value "" forgets it.
 * @param {boolean} lasting Beyond this tab.
 */
export function setToken(value, lasting) {
  sessionStorage.removeItem(TOKEN_KEY);
  localStorage.removeItem(TOKEN_KEY);
  if (value) (lasting ? localStorage : sessionStorage).setItem(TOKEN_KEY, value);
}

/**
 * @param {string} path
 * @param {RequestInit} options
 */
async function send(path, options) {
  const headers = new Headers(token() ? { Authorization: `Bearer ${token()}` } : {});
  const reply = await fetch(`v1/${path}`, { ...options, headers }).catch(() => {
    throw new Problem("The daemon doesn't answer. Check that kevald is running.");
  });
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({}));
  const detail = problem.detail || `The server answered with status ${reply.status}.`;
  throw new Problem(detail, reply.status, problem.pointer);
}

/**
 * @param {string} path
 * @param {Query} query
 * @param {AbortSignal} signal
 * @returns {Promise<any>}
 */
export async function get(path, query, signal) {
  return (await send(path + search(query), { signal })).json();
}

/**
 * A list's pages, joined. `next` is set if there was more than a page should hold.
 * @param {string} path
 * @param {Query} query
 * @param {AbortSignal} signal
 * @returns {Promise<Page<any>>}
 */
export async function getAll(path, query, signal) {
  const items = [];
  let next = null;
  do {
    /** @type {Page<any>} */
    const page = await get(path, { ...query, limit: "1000", cursor: next || "" }, signal);
    items.push(...page.items);
    next = page.next;
  } while (next && items.length < MOST_ITEMS);
  return { items, next };
}

/**
 * Answers at once, with the job or run so far.
 * @param {string} path
 * @param {string} [body]
 */
export async function post(path, body) {
  return (await send(`${path}?wait=0`, { method: "POST", body })).json();
}

/**
 * @param {string} path
 * @param {object} body
 */
export async function postJson(path, body = {}) {
  return (await send(path, { method: "POST", body: JSON.stringify(body) })).json();
}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 */
export function exists(path, signal) {
  return send(path, { method: "HEAD", signal }).then(() => true, () => false);
}

/**
 * Saves a reply as a file. A plain link couldn't carry the token.
 * @param {string} path
 * @param {string} name
 */
export async function download(path, name) {
  const href = URL.createObjectURL(await (await send(path, {})).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/**
 * Polls a document until `update` returns false or the user leaves. It outlasts a restart of the
 * daemon: `report` is given each error, and null once an answer comes.
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {(latest: any) => boolean} update
 * @param {(error: Error | null) => void} report
 */
export async function follow(path, signal, update, report) {
  for (let going = true; going && !signal.aborted; ) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    try {
      going = update(await get(path, {}, signal));
      report(null);
    } catch (error) {
      report(/** @type {Error} */ (error));
    }
  }
}
