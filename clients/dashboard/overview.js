// The first screen: what is newly broken, on which board, since which build, and who didn't report.
import { get } from "./api.js";
import { build, caseEntries, recentMarks } from "./case_parts.js";
import { fill, h } from "./dom.js";
import { filterBar } from "./fields.js";
import { count, few, place, plural, shortDate } from "./format.js";
import { runName, runTable } from "./lists.js";
import { matrixOf } from "./matrix.js";
import { curlBlock } from "./replay.js";
import { address } from "./route.js";
import { waiverTable } from "./rulings.js";
import { slowdownCard } from "./slowdowns.js";
import { hostsIn, retireLink } from "./targets.js";
import { DAYS, passRate, whatChanged } from "./trends.js";
import {
  badge, card, columns, empty, heading, link, muted, notice, row, tiles, when,
} from "./widgets.js";

const SHOWN = { regressions: 5, cases: 3, others: 4, silent: 8, incomplete: 5, runs: 8 };

function welcome() {
  return card("No results yet",
    h("p", {}, link(address("submit"), "Submit a job"), ", or send one from a terminal:"),
    curlBlock({ op: "remainder", dtype: "float32" }));
}

/**
 * @param {Query} filters
 * @param {string} status
 */
function unwaived(filters, status) {
  return address("cases", null, { ...filters, status, waived: "false" });
}

/**
 * A tile that has its colour only if there is something to count.
 * @param {string} label
 * @param {number} value
 * @param {string} tone
 */
function trouble(label, value, tone) {
  return { label, value: count(value), tone: value ? tone : undefined };
}

/** @param {Morning} morning */
function headlines({ counts, silent, slowdowns, incomplete_runs: incomplete }) {
  return tiles([
    trouble("Regressed", counts.regressed, "bad"),
    { ...trouble("Failing cases", counts.failing, "bad"),
      note: counts.waived > 0 && `and ${count(counts.waived)} waived` },
    trouble("Silent boards", hostsIn(silent).length, "warn"),
    trouble("Incomplete runs", incomplete.length, "warn"),
    trouble("Flaky cases", counts.flaky, "warn"),
    trouble("Slowdowns", slowdowns.count, "warn"),
    { label: "Passing cases", value: count(counts.passing) },
  ]);
}

/**
 * No failure is no good news from a board that didn't report.
 * @param {Morning} morning
 */
function verdict({ counts, silent, slowdowns, incomplete_runs: incomplete }) {
  if (counts.failing) return null;
  if (silent.length || incomplete.length)
    return notice("silent", "No failure has been reported, but some results are missing.");
  if (counts.flaky) return notice("flaky", "No case fails steadily, but some are flaky.");
  if (slowdowns.count) return notice("slower", "No case fails, but some have slowed down.");
  return counts.passing + counts.waived
    ? notice("passing", "Nothing is broken, and every board has reported.")
    : notice("skip", "No case has passed or failed.");
}

/**
 * @param {string} label
 * @param {Edge} side
 */
function edge(label, side) {
  return h("span", {}, muted(`${label} `), build(side.build), " ",
    h("time", { datetime: side.at, title: side.at }, shortDate(side.at)));
}

/**
 * @param {Regression} regression
 * @param {Query} filters
 */
function regressionOf(regression, filters) {
  const { backend, first_bad: bad, last_good: good, targets, cases } = regression;
  const all = unwaived({ ...filters, backend, first_bad: bad.build || undefined }, "failing");
  /** @param {Case} item A board that was bad already isn't part of it. */
  const brokeThen = (item) =>
    item.hosts.filter((host) => host.last_good && host.first_bad.build === bad.build);
  return h("div", { class: "regression" },
    row(badge("regressed", plural(regression.count, "case")), edge("last good", good), muted("→"),
      edge("first bad", bad), muted(`· ${backend} on ${few(targets)}`),
      regression.count > SHOWN.cases && h("a", { class: "end", href: all }, "All →")),
    caseEntries(cases.slice(0, SHOWN.cases).map((item) => ({ ...item, hosts: brokeThen(item) }))));
}

/**
 * @param {Morning} morning
 * @param {Query} filters
 */
function regressions({ regressions: all, counts }, filters) {
  const shown = all.slice(0, SHOWN.regressions);
  const older = counts.regressed - shown.reduce((sum, each) => sum + each.count, 0);
  return shown.length > 0 && card("Regressions", shown.map((each) => regressionOf(each, filters)),
    older > 0 && link(unwaived(filters, "failing"), `${plural(older, "case")} broke earlier →`));
}

/**
 * @param {Morning} morning
 * @param {Query} filters
 */
function otherFailures({ other_failures: cases, counts }, filters) {
  const total = counts.failing - counts.regressed;
  return cases.length > 0 && card("Failing where they never passed",
    caseEntries(cases.slice(0, SHOWN.others), (item) => muted("since ", when(item.since.at))),
    total > SHOWN.others &&
      link(unwaived(filters, "failing"), `${count(total - SHOWN.others)} more →`));
}

/** @param {Morning} morning */
function silentBoards({ silent }) {
  const hosts = hostsIn(silent);
  const whole = silent.filter((target) => target.status === "silent").map(({ target }) => target);
  return hosts.length > 0 && card("Silent boards",
    whole.length > 0 && notice("silent", `No board of ${few(whole)} has reported.`),
    h("ul", { class: "entries" }, hosts.slice(0, SHOWN.silent).map((host) => h("li", {},
      row(badge(host.status), link(address("jobs", null, { host: host.host }), host.host),
        muted(host.target), h("span", { class: "muted end" }, host.status === "silent"
          ? ["last report ", when(host.last_report_at)] : "only errors and skips"),
        h("span", {}, retireLink(host)))))),
    hosts.length > SHOWN.silent && link(address("targets"), `All ${count(hosts.length)} →`));
}

/** @param {Morning} morning */
function incompleteRuns({ incomplete_runs: runs }) {
  return runs.length > 0 && card("Incomplete runs",
    h("ul", { class: "entries" }, runs.slice(0, SHOWN.incomplete).map((run) => h("li", {},
      row(link(address("runs", run.id), runName(run)), muted(place(run)),
        h("span", { class: "muted end" }, when(run.created_at))),
      h("span", { class: "brief" }, run.summary)))),
    runs.length > SHOWN.incomplete &&
      link(address("runs"), `${count(runs.length - SHOWN.incomplete)} more →`));
}

/**
 * @param {Morning} morning
 * @param {Query} filters
 */
function flakyCases({ flaky, counts }, filters) {
  return flaky.length > 0 && card("Flaky cases",
    caseEntries(flaky.slice(0, SHOWN.others), recentMarks),
    counts.flaky > SHOWN.others &&
      link(unwaived(filters, "flaky,intermittent"), `All ${count(counts.flaky)} →`));
}

/**
 * Large runs take a while to compare, so the page doesn't wait for it.
 * @param {Run[]} runs
 * @param {AbortSignal} signal
 */
function changesLater(runs, signal) {
  const content = h("div", { class: "contents" }, empty("Comparing…"));
  whatChanged(runs, signal).catch((error) => notice("fail", error.message))
    .then((found) => fill(content, found));
  return content;
}

/** @type {View} */
export async function overview({ query, signal }) {
  const filters = { backend: query.backend, target: query.target };
  /** @type {[Morning, Page<Run>, Page<Day>, Page<Case>]} */
  const [morning, runs, history, places] = await Promise.all([
    get("morning", { ...filters, silent_after: query.silent_after }, signal),
    get("runs", { ...filters, limit: "200" }, signal),
    get("history", { ...filters, bucket: "day", since: `-${DAYS}d` }, signal),
    get("history", { group_by: "backend,target" }, signal),
  ]);
  if (!places.items.length && !runs.items.length) return [heading("Overview"), welcome()];
  const { matrix, expiring_waivers: waivers } = morning;
  return [
    heading("Overview", filterBar("", { ...filters, silent_after: query.silent_after }, {
      backend: places.items.map((item) => item.backend).sort(),
      target: places.items.map((item) => item.target).sort(),
    })),
    headlines(morning),
    verdict(morning),
    regressions(morning, filters),
    matrix.cases.length > 0 && card("Failing cases by board", matrixOf(morning, filters)),
    columns(h("div", { class: "stack" }, silentBoards(morning), incompleteRuns(morning)),
      h("div", { class: "stack" }, otherFailures(morning, filters), flakyCases(morning, filters))),
    slowdownCard(morning, filters),
    waivers.length > 0 && card("Waivers about to expire", waiverTable(waivers)),
    columns(card("Changed since the last run", changesLater(runs.items, signal)),
      card(`Pass rate, last ${DAYS} days`, passRate(history.items))),
    runs.items.length > 0 && card("Recent runs", runTable(runs.items.slice(0, SHOWN.runs)),
      link(address("runs", null, filters), "All runs →")),
  ];
}
