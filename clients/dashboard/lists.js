// Cases, runs and jobs as tables, and the paged views of them.
import { Problem, download, get } from "./api.js";
import { build, caseTable } from "./case_parts.js";
import { h } from "./dom.js";
import { filterBar } from "./fields.js";
import { caseName, count, duration, extent, few, figure, limitUsed, place } from "./format.js";
import { address, keysOf, search } from "./route.js";
import {
  action, badge, empty, heading, link, muted, notice, outcome, prose, row, table, when,
} from "./widgets.js";

const PAGE_SIZE = "50";
const VERDICTS = ["pass", "fail", "skip", "error"];
const COMMON_FILTERS = {
  op: "remainder", dtype: "bf16", backend: "", target: "", host: "", label: "commit:ab12",
  since: "-7d",
};

/** @param {{name: string}} run */
export function runName(run) {
  return run.name || "unnamed run";
}

/** @param {Run} run */
export function runPlace(run) {
  return place({ backend: run.backend, target: run.env.target });
}

/** @param {Run} run */
function runHosts({ shards, env }) {
  return shards ? few([...new Set(shards.map((shard) => shard.host))]) : env.host;
}

/** @param {Run} run */
export function runCounts(run) {
  return row(Object.entries(run.counts).map(([name, jobs]) =>
    jobs > 0 && badge(name, `${count(jobs)} ${name}`)));
}

/** @param {Run} run */
export function shardReport({ shard, shard_count: total, missing_shards: missing = [] }) {
  if (!total) return shard;
  if (!missing.length) return total > 1 && `all ${total}`;
  const listed = missing.slice(0, 8).join(", ") + (missing.length > 8 ? ", …" : "");
  return badge("missing", `${missing.length} of ${total} missing: ${listed}`);
}

/** @param {Run[]} runs */
export function runTable(runs) {
  return table(runs, {
    Verdict: (run) => badge(outcome(run)),
    Run: (run) => [link(address("runs", run.id), runName(run)), " ", muted(run.run_key)],
    Where: (run) => [runPlace(run), h("div", {}, muted(runHosts(run)))],
    Build: (run) => build(run.labels && run.labels.commit) || muted("–"),
    Jobs: runCounts,
    Shards: (run) => shardReport(run) || muted("–"),
    Started: (run) => when(run.created_at),
  });
}

/** @param {Job[]} jobs */
export function jobTable(jobs) {
  return table(jobs, {
    Verdict: (job) => badge(job.counts_as || outcome(job)),
    Job: ({ id, spec }) =>
      [link(address("jobs", id), caseName(spec)), h("div", {}, muted(extent(spec)))],
    Where: ({ spec, env }) =>
      [place({ backend: spec.backend, target: env.target }), h("div", {}, muted(env.host))],
    Build: ({ spec, env }) =>
      build((spec.labels && spec.labels.commit) || env.backend_hash) || muted("–"),
    "Error ÷ limit": (job) => figure(limitUsed(job)),
    Kernel: (job) => duration(job.timing && job.timing.kernel_ns),
    Created: (job) => when(job.created_at),
    Summary: (job) => prose(job.summary),
  });
}

/**
 * @param {string} title
 * @param {Record<string, string[] | string>} controls
 * @param {(items: any[]) => Child} tabulate
 * @returns {View}
 */
function listView(title, controls, tabulate) {
  const noun = title.toLowerCase();
  return async ({ query, signal }) => {
    const { cursor, ...filters } = query;
    const labels = keysOf(query, "label").map((key) => [key, COMMON_FILTERS.label]);
    const bar =
      filterBar(noun, query, { ...controls, ...COMMON_FILTERS, ...Object.fromEntries(labels) });
    /** @type {Page<unknown>} */
    let page;
    try {
      page = await get(noun, { limit: PAGE_SIZE, ...query }, signal);
    } catch (error) {
      // A mistyped filter stays on the page, to be corrected.
      if (!(error instanceof Problem && error.status === 422)) throw error;
      return [heading(title), bar, h("div", { role: "alert" }, notice("fail", error.message))];
    }
    const csv = () => download(noun + search({ ...filters, format: "csv" }), `${noun}.csv`);
    const nothing = search(filters) ? `No ${noun} match these filters.` : `No ${noun} yet.`;
    return [
      heading(title, page.items.length > 0 && action("Download CSV", csv)),
      bar,
      h("div", { class: "card" }, page.items.length ? tabulate(page.items) : empty(nothing)),
      row(cursor && link(address(noun, null, filters), "← Newest"),
        page.next && link(address(noun, null, { ...filters, cursor: page.next }), "Older →")),
    ];
  };
}

export const casesView = listView("Cases", {
  status: ["failing", "flaky", "intermittent", "passing"], waived: ["false", "true"],
}, caseTable);
export const runsView = listView("Runs", {
  verdict: VERDICTS, state: ["running", "open", "incomplete", "done", "cancelled"], name: "nightly",
}, runTable);
export const jobsView = listView("Jobs", {
  verdict: VERDICTS, state: ["queued", "running", "awaiting_upload", "done", "cancelled"],
}, jobTable);
