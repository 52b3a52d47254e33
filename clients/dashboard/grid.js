// The op-by-dtype grid of each backend and target.
import { get, getAll } from "./api.js";
import { disclosure, h } from "./dom.js";
import { filterBar } from "./fields.js";
import { count, place } from "./format.js";
import { address, caseAddress } from "./route.js";
import { badge, card, empty, heading, mark, muted, notice, row } from "./widgets.js";

const WORST_FIRST = ["failing", "flaky", "intermittent", "waived", "passing"];
const OPEN_AT_FIRST = 4;
const SHORT_DTYPES = new Map(Object.entries({
  float64: "f64", float32: "f32", float16: "f16", bfloat16: "bf16", float8_e4m3fn: "e4m3",
  float8_e5m2: "e5m2", int64: "i64", int32: "i32", int16: "i16", int8: "i8", uint8: "u8",
  bool: "bool", uint16: "u16", uint32: "u32", uint64: "u64",
}));
const ARROWS = new Map(Object.entries({
  ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1],
}));

/**
 * In the order of their first members.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string} keyOf
 */
export function groupBy(items, keyOf) {
  /** @type {Map<string, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return [...groups.values()];
}

/** @param {Case[]} cases Worst first. */
function tally(cases) {
  return groupBy(cases, (item) => item.status).map((group) =>
    ({ status: group[0].status, text: `${count(group.length)} ${group[0].status}` }));
}

/** @param {Case[]} cases Those of one op and dtype, worst first. */
function cell(cases) {
  if (!cases.length) return h("td", {}, muted("·"));
  const { op, dtype, backend, target, status } = cases[0];
  const href = cases.length === 1
    ? caseAddress(cases[0])
    : address("cases", null, { op, dtype, backend, target });
  const title = `${op} ${dtype}: ${tally(cases).map(({ text }) => text).join(", ")}`;
  return h("td", {}, mark(status, { href, title, tabindex: -1 }));
}

/**
 * A grid is one tab stop, and the arrow keys move within it.
 * @param {Event} event
 */
export function moveFocus(event) {
  const step = ARROWS.get(/** @type {KeyboardEvent} */ (event).key);
  const from = /** @type {HTMLElement} */ (event.target);
  const [start, line] = [from.closest("td"), from.closest("tr")];
  if (!step || !start || !line) return;
  event.preventDefault();
  const { rows } = /** @type {HTMLTableElement} */ (event.currentTarget);
  let [y, x] = [line.rowIndex + step[0], start.cellIndex + step[1]];
  for (; rows[y] && rows[y].cells[x]; y += step[0], x += step[1]) {
    const to = rows[y].cells[x].querySelector("a");
    if (to) {
      [from.tabIndex, to.tabIndex] = [-1, 0];
      return to.focus();
    }
  }
}

/** @param {Case[]} cases Those of one backend and target, worst first. */
function grid(cases) {
  const dtypes = [...SHORT_DTYPES].filter(([name]) => cases.some((item) => item.dtype === name));
  const made = h("table", { class: "grid", "aria-label": place(cases[0]), keydown: moveFocus },
    h("thead", {}, h("tr", {}, h("th", { scope: "col" }, "op"),
      dtypes.map(([title, short]) => h("th", { scope: "col", title }, short)))),
    h("tbody", {}, groupBy(cases, (item) => item.op).map((ofOp) =>
      h("tr", {}, h("th", { scope: "row" }, ofOp[0].op),
        dtypes.map(([name]) => cell(ofOp.filter((item) => item.dtype === name)))))));
  const first = made.querySelector("a");
  if (first) first.tabIndex = 0;
  return h("div", { class: "scroll tall" }, made);
}

/**
 * What is broken comes first, among the grids and within each.
 * @param {Case[]} cases
 */
function grids(cases) {
  const sorted = [...cases].sort((a, b) =>
    WORST_FIRST.indexOf(a.status) - WORST_FIRST.indexOf(b.status) || a.op.localeCompare(b.op));
  const groups = groupBy(sorted, (item) => JSON.stringify([item.backend, item.target]));
  return [
    h("div", { class: "grids" }, groups.map((group, index) => disclosure(
      [h("strong", {}, place(group[0])), tally(group).map((part) => badge(part.status, part.text))],
      index < OPEN_AT_FIRST, () => grid(group)))),
    row(muted(mark("passing"), " passing"), muted(mark("failing"), " failing"),
      muted(mark("flaky"), " flaky or intermittent"), muted(mark("waived"), " waived"),
      muted("· not tested")),
  ];
}

/** @type {View} */
export async function gridView({ query, signal }) {
  const filters = { backend: query.backend, target: query.target };
  /** @type {[Page<Case>, Page<Case>, Page<Case>]} */
  const [unwell, passing, places] = await Promise.all([
    getAll("cases", { ...filters, status: "failing,flaky,intermittent" }, signal),
    getAll("cases", { ...filters, status: "passing" }, signal),
    get("history", { group_by: "backend,target" }, signal),
  ]);
  const cases = [...unwell.items, ...passing.items]
    .map((item) => item.waived ? { ...item, status: "waived" } : item);
  return [
    heading("Ops", filterBar("ops", filters, {
      backend: places.items.map((item) => item.backend).sort(),
      target: places.items.map((item) => item.target).sort(),
    })),
    (unwell.next || passing.next) && notice("incomplete",
      `Only the latest ${count(cases.length)} cases are shown. Choose a backend or a target.`),
    card("Ops by dtype", cases.length ? grids(cases) : empty("No case has passed or failed.")),
  ];
}
