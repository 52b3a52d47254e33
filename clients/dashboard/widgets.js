// The pieces that views are made of.
import { fill, h } from "./dom.js";
import { ago, words } from "./format.js";

/** Each status has a sign as well as a colour. */
const LOOKS = [
  { tone: "good", sign: "✓", statuses: ["pass", "passing", "fixed", "reporting", "active"] },
  { tone: "bad", sign: "✕", statuses: ["fail", "failing", "regressed", "xpass", "wrong"] },
  { tone: "warn", sign: "!", statuses: ["error", "incomplete", "missing", "expired"] },
  { tone: "warn", sign: "?", statuses: ["silent", "no_verdicts"] },
  { tone: "plain", sign: "w", statuses: ["waived"] },
  { tone: "plain", sign: "○", statuses: ["cleared"] },
  { tone: "plain", sign: "(✓)", statuses: ["outdated"] },
  { tone: "warn", sign: "~", statuses: ["flaky", "intermittent"] },
  { tone: "warn", sign: "↑", statuses: ["drifted", "slower"] },
  { tone: "busy", sign: "+", statuses: ["new"] },
  { tone: "busy", sign: "…", statuses: ["queued", "running", "open", "awaiting_upload"] },
];

/** @param {string} status */
export function lookOf(status) {
  return LOOKS.find((look) => look.statuses.includes(status)) || { tone: "plain", sign: "–" };
}

/**
 * @param {string} status
 * @param {string} label
 */
export function badge(status, label = words(status)) {
  const { tone, sign } = lookOf(status);
  return h("span", { class: `badge ${tone}` }, h("b", { "aria-hidden": "true" }, sign), label);
}

/** @param {{state: string, verdict: string | null}} subject A job or a run. */
export function outcome({ state, verdict }) {
  return state === "done" && verdict ? verdict : state;
}

/**
 * A status as a small square.
 * @param {string} status
 * @param {Attributes} attributes
 */
export function mark(status, attributes = {}) {
  const { tone, sign } = lookOf(status);
  const label = attributes.title || status;
  const role = attributes.href ? undefined : "img";
  return h(attributes.href ? "a" : "span",
    { class: `mark ${tone}`, role, "aria-label": label, title: label, ...attributes }, sign);
}

/**
 * @param {string} href
 * @param {Child[]} children
 */
export function link(href, ...children) {
  return h("a", { href }, children);
}

/** @param {Child[]} children */
export function muted(...children) {
  return h("span", { class: "muted" }, children);
}

/** @param {Child[]} children */
export function row(...children) {
  return h("div", { class: "row" }, children);
}

/**
 * Side by side where there is room.
 * @param {Child[]} children
 */
export function columns(...children) {
  return h("div", { class: "columns" }, children);
}

/** @param {string} time */
export function when(time) {
  return h("time", { datetime: time, title: time }, ago(time));
}

/**
 * @param {string} title
 * @param {Child[]} beside
 */
export function heading(title, ...beside) {
  return h("div", { class: "row heading" }, h("h1", { tabindex: -1 }, title), beside);
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export function card(title, ...children) {
  return h("section", { class: "card", "aria-label": title }, h("h2", {}, title), children);
}

/** @param {Child[]} children */
export function empty(...children) {
  return h("p", { class: "empty" }, children);
}

/**
 * @param {string} status
 * @param {Child[]} children
 */
export function notice(status, ...children) {
  return h("p", { class: `notice ${lookOf(status).tone}` }, children);
}

/** A place where errors are announced. null clears it. */
export function alertArea() {
  const element = h("div", { role: "alert" });
  /** @param {Error | null} error */
  const report = (error) => {
    if (element.textContent !== (error ? error.message : ""))
      fill(element, error && notice("fail", error.message));
  };
  return { element, report };
}

/**
 * A button that shows why, if its work fails.
 * @param {string} label
 * @param {() => Promise<unknown>} work
 */
export function action(label, work) {
  const { element, report } = alertArea();
  const click = () => work().then(() => report(null), report);
  return [h("button", { type: "button", click }, label), element];
}

/**
 * Headline figures.
 * @param {{label: string, value: string, note?: Child, tone?: string}[]} items
 */
export function tiles(items) {
  return h("dl", { class: "tiles" }, items.map(({ label, value, note, tone }) =>
    h("div", { class: tone }, h("dt", {}, label),
      h("dd", {}, h("strong", {}, value), muted(note)))));
}

/**
 * Names and values, without the empty ones.
 * @param {[string, Child][]} pairs
 */
export function facts(pairs) {
  return h("dl", { class: "facts" }, pairs.map(([name, value]) =>
    value && [h("dt", {}, name), h("dd", {}, value)]));
}

/** @param {Record<string, unknown> | undefined} entries */
export function chips(entries = {}) {
  const made = Object.entries(entries).map(([name, value]) =>
    h("span", { class: "chip" }, h("bdi", { class: "muted" }, name), " ", String(value)));
  return made.length > 0 && row(made);
}

/**
 * @template T
 * @param {T[]} items
 * @param {Record<string, (item: T) => Child>} cells By their column's heading.
 */
export function table(items, cells) {
  const headings = Object.keys(cells).map((name) => h("th", { scope: "col" }, name));
  const rows = items.map((item) =>
    h("tr", {}, Object.values(cells).map((cell) => h("td", {}, cell(item)))));
  return h("div", { class: "scroll" },
    h("table", {}, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, rows)));
}

/**
 * A sentence in a table's cell.
 * @param {Child[]} children
 */
export function prose(...children) {
  return h("div", { class: "prose" }, children);
}
