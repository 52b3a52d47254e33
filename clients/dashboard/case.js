// One case's history on one backend and target.
import { get } from "./api.js";
import { caption, chart, dots, line, roundUp, share, ticks } from "./charts.js";
import { h } from "./dom.js";
import { duration, extent, figure, limitUsed, place, shortDate, toNumber } from "./format.js";
import { caseTable, jobTable } from "./lists.js";
import { address } from "./route.js";
import {
  badge, card, chips, columns, empty, heading, link, mark, muted, outcome, when,
} from "./widgets.js";

const MOST_JOBS = "90";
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

/** @param {Job[]} jobs Oldest first. */
function charts(jobs) {
  return [
    card("Verdicts, oldest first", h("div", { class: "nights" }, jobs.map((job) => h("div", {},
      mark(outcome(job),
        { href: address("jobs", job.id), title: `${job.created_at}: ${outcome(job)}` }),
      h("small", {}, shortDate(job.created_at)))))),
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

/** @type {View} */
export async function caseView({ id, query, signal }) {
  /** @type {Page<Case>} */
  const everywhere = await get("cases", { case: id }, signal);
  const here = everywhere.items.find((item) => item.backend === (query.backend || item.backend) &&
    item.target === (query.target || item.target));
  const { backend, target } = here || query;
  const filters = { case: id, backend, target };
  /** @type {Page<Job>} */
  const { items: jobs, next } = await get("jobs", { ...filters, limit: MOST_JOBS }, signal);
  const spec = jobs.length ? jobs[0].spec : undefined;
  const subject = here || spec;
  if (!subject) return [heading("Unknown case"), empty(`No job has run the case ${id} there.`)];
  const elsewhere = everywhere.items.filter((item) => item !== here);
  jobs.sort((a, b) => b.created_at.localeCompare(a.created_at));
  return [
    heading(`${subject.op} ${subject.dtype}`, here && badge(here.status),
      muted(spec && `${extent(spec)} · `, place(subject)), spec && chips(spec.params),
      here && h("a", { class: "end", href: address("jobs", here.since.job) },
        "First job of this streak: ", when(here.since.at))),
    spec ? charts([...jobs].reverse()) : empty("Its jobs are no longer retained."),
    elsewhere.length > 0 && card("On other backends and targets", caseTable(elsewhere)),
    spec && card("Jobs", jobTable(jobs), next && link(address("jobs", null, filters), "All →")),
  ];
}
