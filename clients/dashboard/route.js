// A view's whole state is in the address: #/VIEW/ID?FILTERS.
// In a Query, the repeats of a name such as `label` are called "label-2", "label-3" and so on.

/**
 * "?a=b" without the empty values, or "".
 * @param {Query} query
 */
export function search(query) {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value) parameters.append(name.replace(/-\d+$/, ""), value);
  }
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

/**
 * The keys of a name's values, and last the key for one more.
 * @param {Query} query
 * @param {string} name
 */
export function keysOf(query, name) {
  const keys = [name];
  while (query[keys[keys.length - 1]]) keys.push(`${name}-${keys.length + 1}`);
  return keys;
}

/** The id stays percent-encoded, ready for a path of the API. */
export function currentRoute() {
  const [path, ...rest] = location.hash.replace(/^#\/?/, "").split("?");
  const [view, id = ""] = path.split("/");
  /** @type {Query} */
  const query = Object.create(null);
  for (const [name, value] of new URLSearchParams(rest.join("?"))) {
    query[keysOf(query, name).pop() || name] = value;
  }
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
