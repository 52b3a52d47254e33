// A view's whole state is in the address: #/VIEW/ID?FILTERS.

/**
 * "?a=b" without the empty values, or "".
 * @param {Query} query
 */
export function search(query) {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value) parameters.set(name, value);
  return String(parameters) && `?${parameters}`;
}

/**
 * @param {string} view
 * @param {string | null} [id]
 * @param {Query} [query]
 */
export function address(view, id, query = {}) {
  return `#/${view}${id ? `/${encodeURIComponent(id)}` : ""}${search(query)}`;
}

/** @param {{case: string, backend: string, target?: string}} item */
export function caseAddress(item) {
  return address("cases", item.case, { backend: item.backend, target: item.target });
}

/** The id stays percent-encoded, ready for a path of the API. */
export function currentRoute() {
  const [path, ...rest] = location.hash.replace(/^#\/?/, "").split("?");
  const [view, id = ""] = path.split("/");
  /** @type {Query} */
  const query = Object.fromEntries(new URLSearchParams(rest.join("?")));
  return { view, id, query };
}

/** Draws the present view afresh. */
export function refresh() {
  dispatchEvent(new Event("hashchange"));
}

/** @param {string} hash */
export function go(hash) {
  if (hash === location.hash) refresh();
  else location.hash = hash;
}
