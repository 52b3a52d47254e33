// One case's history on one backend and target.
import { get } from "./api.js";
import { build, caseTable, followed, statusBadge } from "./case_parts.js";
import { caption, chart, dots, line, roundUp, share, ticks } from "./charts.js";
import { h } from "./dom.js";
import {
  caseName, duration, extent, figure, limitUsed, place, shortDate, toNumber,
} from "./format.js";
import { groupBy } from "./grid.js";
import { jobTable } from "./lists.js";
import { address } from "./route.js";
import {
  card, chips, columns, empty, facts, heading, link, mark, muted, outcome, row, table, when,
} from "./widgets.js";

const MOST_JOBS = "90";
/** Up to so many hosts each get a line of verdicts. */
const MOST_HOSTS = 12;
/** Errors beyond this many times the limit would flatten the rest, and are drawn at the top. */
const HIGHEST_ERROR = 4;

/**
 * @param {Job[]} jobs Oldest first.
 * @param {object} measure
 * @param {string} measure.name
 * @param {(job: Job) => Figure | undefined} measure.of
 * @param {(value: Figure) => string} measure.format
 * @param {(largest: number) => number} measure.top
 * @param {number} [measure.limit]
 */
function trend(jobs, { name, of, format, top, limit }) {
  const measured = jobs.flatMap((job, index) => {
    const value = of(job);
    if (value === undefined || Number.isNaN(toNumber(value))) return [];
    return [{ job, value, x: share(index, 0, jobs.length - 1) }];
  });
  if (!measured.length) return card(name, empty("These jobs don't measure it."));
  const high = top(Math.max(...measured.map(({ value }) => toNumber(value))));
  const points = measured.map(({ job, value, x }) => ({
    x, y: Math.min(1, toNumber(value) / high), status: outcome(job), href: address("jobs", job.id),
    title: `${job.created_at}: ${outcome(job)}, ${format(value)}`,
  }));
  const dates = [...new Set([0, jobs.length - 1])].map((index) =>
    ({ at: share(index, 0, jobs.length - 1), label: shortDate(jobs[index].created_at) }));
  return card(name,
    chart(name, dates, ticks(0, high, format),
      limit !== undefined && line([0, 1].map((x) => ({ x, y: limit / high })), "dashed"),
      line(points), dots(points)),
    caption("One point for each job; ✕ is a failure.", limit !== undefined &&
      ` Dashed: the limit. Errors over ${HIGHEST_ERROR} times it are drawn at the top.`));
}

/** @param {Job[]} jobs One host's, oldest first. */
function verdicts(jobs) {
  return h("div", { class: "nights" }, jobs.map((job) => h("div", {},
    mark(outcome(job),
      { href: address("jobs", job.id), title: `${job.created_at}: ${outcome(job)}` }),
    h("small", {}, shortDate(job.created_at)))));
}

/** @param {Job[]} jobs Oldest first. */
function charts(jobs) {
  const hosts = groupBy(jobs, (job) => job.env.host || "");
  return [
    card("Verdicts, oldest first", hosts.length > 1 && hosts.length <= MOST_HOSTS
      ? facts(hosts.map((own) => [own[0].env.host || "unnamed", verdicts(own)]))
      : verdicts(jobs)),
    columns(
      trend(jobs, {
        name: "Error against its limit", format: figure, limit: 1, of: limitUsed,
        top: (largest) => roundUp(Math.min(Math.max(1, largest), HIGHEST_ERROR)),
      }),
      trend(jobs, {
        name: "Kernel time", format: duration, top: roundUp,
        of: ({ timing }) => timing && timing.kernel_ns,
      })),
  ];
}

/** @param {Moment | null} moment */
function momentLink(moment) {
  return moment
    ? [build(moment.build), " ", link(address("jobs", moment.job), when(moment.at))]
    : muted("–");
}

/** @param {Case} item */
function failingHosts(item) {
  const { backend, target } = item;
  return item.hosts.length > 0 && card("Where it fails", row(followed(item)), table(item.hosts, {
    Status: (host) => statusBadge(host),
    Host: ({ host }) =>
      link(address("jobs", null, { case: item.case, backend, target, host }), host),
    "Last good": (host) => momentLink(host.last_good),
    "First bad": (host) => momentLink(host.first_bad),
    Failure: (host) => link(address("jobs", host.job), "Latest job"),
    Waiver: ({ host, waived, waiver }) => waived
      ? waiver ? link(address("waivers"), "On this daemon") : "The job's expect"
      : link(address("waive", null, { case: item.case, backend, target, host }), "Waive here"),
  }));
}

/** @param {Case} item */
function decisions(item) {
  const scope = { case: item.case, backend: item.backend, target: item.target };
  return !item.retired && [
    item.hosts.length > 0 && !item.waived &&
      h("a", { class: "button", href: address("waive", null, scope) }, "Waive"),
    h("a", { class: "button", href: address("retire", null, scope) }, "Retire"),
  ];
}

/** @type {View} */
export async function caseView({ id, query, signal }) {
  /** @type {Page<Case>[]} */
  const pages = await Promise.all(["false", "true"].map((retired) =>
    get("cases", { case: id, retired, limit: "1000" }, signal)));
  const everywhere = pages.flatMap((page) => page.items);
  const here = everywhere.find((item) => item.backend === (query.backend || item.backend) &&
    item.target === (query.target || item.target));
  const { backend, target } = here || query;
  const filters = { case: id, backend, target };
  /** @type {Page<Job>} */
  const { items: jobs, next } = await get("jobs", { ...filters, limit: MOST_JOBS }, signal);
  const spec = jobs.length ? jobs[0].spec : undefined;
  const subject = here || spec;
  if (!subject) return [heading("Unknown case"), empty(`No job has run the case ${id} there.`)];
  const elsewhere = everywhere.filter((item) => item !== here);
  jobs.sort((a, b) => b.created_at.localeCompare(a.created_at));
  return [
    heading(caseName(subject), here && statusBadge(here),
      muted(spec && `${extent(spec)} · `, place(subject)), spec && chips(spec.params),
      here && h("a", { class: "end", href: address("jobs", here.since.job) },
        "First job of this streak: ", when(here.since.at)),
      here && decisions(here)),
    here && !here.retired && failingHosts(here),
    spec ? charts([...jobs].reverse()) : empty("Its jobs are no longer retained."),
    elsewhere.length > 0 && card("On other backends and targets", caseTable(elsewhere)),
    spec && card("Jobs", jobTable(jobs), next && link(address("jobs", null, filters), "All →")),
  ];
}
