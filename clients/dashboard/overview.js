// The first screen: what is broken now, and what changed.
import { get, getAll } from "./api.js";
import { changeCounts, changeTable } from "./changes.js";
import { chart, dots, line, roundUp, share, ticks } from "./charts.js";
import { h } from "./dom.js";
import { filterBar } from "./fields.js";
import { count, figure, percent, place, plural, shortDate } from "./format.js";
import { grids, groupBy } from "./grid.js";
import { runName, runPlace, runTable } from "./lists.js";
import { curlBlock } from "./replay.js";
import { address, caseAddress } from "./route.js";
import {
  badge, card, columns, empty, heading, link, muted, notice, row, tiles, when,
} from "./widgets.js";

const UNWELL = "failing,flaky,intermittent";
const DAYS = 30;
const SHOWN = { broken: 6, compared: 8, changes: 4, runs: 8 };

function welcome() {
  return card("No results yet",
    h("p", {}, link(address("submit"), "Submit a job"), ", or send one from a terminal:"),
    curlBlock({ op: "remainder", dtype: "float32" }));
}

/**
 * Failures first, and the latest to break at the top.
 * @param {Case[]} cases
 * @param {Query} filters
 */
function brokenNow(cases, filters) {
  if (!cases.length) return empty("Nothing is broken.");
  const sorted = [...cases].sort((a, b) =>
    a.status.localeCompare(b.status) || b.since.at.localeCompare(a.since.at));
  return [
    h("ul", { class: "entries" }, sorted.slice(0, SHOWN.broken).map((item) => h("li", {},
      row(badge(item.status), link(caseAddress(item), `${item.op} ${item.dtype}`),
        muted(place(item)), h("span", { class: "muted end" }, "began ", when(item.since.at))),
      h("a", { class: "brief", href: address("jobs", item.last.job) }, item.last.summary)))),
    cases.length > SHOWN.broken && link(address("cases", null, { ...filters, status: UNWELL }),
      `All ${count(cases.length)} →`),
  ];
}

/**
 * The latest finished run of each name, backend and target.
 * @param {Run[]} runs In any order, as a spooled run arrives late.
 */
function latestOfEach(runs) {
  const finished = runs.filter((run) => run.state === "done" || run.state === "incomplete")
    .sort((a, b) => Date.parse(b.created_at) - Date.parse(a.created_at));
  return groupBy(finished, (run) => JSON.stringify([run.name, run.backend, run.env.target]))
    .map((group) => group[0]);
}

/**
 * @param {Run[]} runs
 * @param {AbortSignal} signal
 */
async function whatChanged(runs, signal) {
  if (!runs.length) return empty("No run has finished yet. Start one with keval run.");
  const compared = await Promise.all(runs.slice(0, SHOWN.compared).map(async (run) => ({
    run, changes: /** @type {Changes} */ (await get(`runs/${run.id}/changes`, {}, signal)),
  })));
  compared.sort((a, b) => b.changes.regressed.length - a.changes.regressed.length);
  return [
    h("ul", { class: "entries" }, compared.map(({ run, changes }, index) => h("li", {},
      row(link(address("runs", run.id), runName(run)), muted(runPlace(run)),
        h("div", { class: "end" }, changeCounts(changes))),
      (index === 0 || changes.regressed.length > 0) && changeTable(changes, SHOWN.changes)))),
    runs.length > compared.length &&
      muted(`These are the latest ${compared.length} of ${runs.length}. Filter to see others.`),
  ];
}

/**
 * Skips and errors say nothing about a kernel, and are left out.
 * @param {Day[]} history
 */
function passRate(history) {
  const days = history.filter((day) => day.pass + day.fail > 0);
  if (!days.length) return empty(`Nothing was judged in the last ${DAYS} days.`);
  const rates = days.map((day) => (100 * day.pass) / (day.pass + day.fail));
  const floor = 100 - roundUp(Math.max(2, 100 - Math.min(...rates)));
  const times = days.map((day) => Date.parse(day.day));
  const points = days.map(({ day, pass, fail }, index) => ({
    x: share(times[index], times[0], times[times.length - 1]),
    y: share(rates[index], floor, 100),
    title: `${day}: ${percent(pass, pass + fail)} of ${plural(pass + fail, "job")} passed`,
  }));
  const dates = [...new Set([0, days.length - 1])]
    .map((index) => ({ at: points[index].x, label: shortDate(days[index].day) }));
  return chart("Pass rate by day", dates, ticks(floor, 100, (rate) => `${figure(rate)}%`),
    line(points), dots(points));
}

/**
 * @param {Case[]} unwell
 * @param {Page<Case>} passing
 * @param {Run[]} latest
 */
function headlines(unwell, passing, latest) {
  const failing = unwell.filter((item) => item.status === "failing");
  const total = unwell.length + passing.items.length;
  const missing = latest.flatMap((run) => run.missing_shards || []);
  return tiles([
    { label: "Failing cases", value: count(failing.length),
      note: `in ${plural(new Set(failing.map((item) => item.op)).size, "op")}` },
    { label: "Flaky or intermittent", value: count(unwell.length - failing.length) },
    passing.next
      ? { label: "Passing", value: `over ${count(passing.items.length)}` }
      : { label: "Passing", value: percent(passing.items.length, total),
        note: `of ${plural(total, "case")}` },
    { label: "Missing shards", value: count(missing.length), note: "in the latest runs" },
  ]);
}

/** @type {View} */
export async function overview({ query, signal }) {
  const filters = { backend: query.backend, target: query.target };
  /** @type {[Page<Case>, Page<Case>, Page<Run>, Page<Day>, Page<Case>]} */
  const [unwell, passing, runs, history, places] = await Promise.all([
    getAll("cases", { ...filters, status: UNWELL }, signal),
    getAll("cases", { ...filters, status: "passing" }, signal),
    get("runs", { ...filters, limit: "200" }, signal),
    get("history", { ...filters, bucket: "day", since: `-${DAYS}d` }, signal),
    get("history", { group_by: "backend,target" }, signal),
  ]);
  if (!places.items.length && !runs.items.length) return [heading("Overview"), welcome()];
  const cases = [...unwell.items, ...passing.items];
  const latest = latestOfEach(runs.items);
  return [
    heading("Overview", filterBar("", filters, {
      backend: places.items.map((item) => item.backend).sort(),
      target: places.items.map((item) => item.target).sort(),
    })),
    (unwell.next || passing.next) && notice("incomplete",
      `Only the latest ${count(cases.length)} cases are shown. Choose a backend or a target.`),
    headlines(unwell.items, passing, latest),
    columns(
      card("Broken now",
        cases.length ? brokenNow(unwell.items, filters) : empty("No case has passed or failed.")),
      h("div", { class: "stack" },
        card("Changed since the last run", await whatChanged(latest, signal)),
        card(`Pass rate, last ${DAYS} days`, passRate(history.items)))),
    cases.length > 0 && card("Ops by dtype", grids(cases)),
    runs.items.length > 0 && card("Recent runs", runTable(runs.items.slice(0, SHOWN.runs)),
      link(address("runs", null, filters), "All runs →")),
  ];
}
