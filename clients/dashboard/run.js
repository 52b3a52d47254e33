// One run: what failed, what changed, and which shards reported.
import { download, get } from "./api.js";
import { changeCounts, changeTable } from "./changes.js";
import { h } from "./dom.js";
import { count, plural, words } from "./format.js";
import { runCounts, runName, runPlace, shardReport } from "./lists.js";
import { liveProgress } from "./progress.js";
import { address } from "./route.js";
import {
  action, badge, card, chips, columns, facts, heading, link, muted, notice, outcome, prose, row,
  table, when,
} from "./widgets.js";

const MOST_CHANGES = 500;

/** @param {Run} run */
function describeProgress(run) {
  const ended = Object.values(run.counts).reduce((sum, jobs) => sum + jobs, 0);
  return {
    done: run.total ? ended / run.total : undefined,
    text: row(`${count(ended)} of ${plural(run.total, "job")}`, runCounts(run)),
  };
}

/** @param {FailureGroup[]} groups */
function failuresByCause(groups) {
  return groups.length > 0 && card("Failures by cause", table(groups, {
    Jobs: (group) => badge(group.verdict, `${count(group.count)} ${group.verdict}`),
    Op: (group) => group.op,
    Diagnosis: (group) => words(group.diagnosis || "–"),
    Dtypes: (group) => group.dtypes.join(", "),
    Example: (group) => prose(link(address("jobs", group.job), group.summary)),
  }));
}

/** @param {Run} run */
function shardTable({ shards = [], missing_shards: missing = [] }) {
  return shards.length > 0 && card("Shards",
    missing.length > 0 && notice("missing", `Not reported: ${missing.join(", ")}`),
    table(shards, {
      Shard: (shard) => link(address("runs", shard.id), `shard ${shard.index}`),
      Host: (shard) => shard.host,
      Verdict: (shard) => badge(shard.verdict || "cancelled"),
    }));
}

/** @param {Run} run */
function particulars(run) {
  return card("Run", facts([
    ["id", h("code", {}, run.id)],
    ["started", when(run.created_at)],
    ["host", run.env.host],
    ["seed", String(run.seed)],
    ["run key", run.run_key],
    ["shards", shardReport(run)],
    ["part of", run.merged_run && link(address("runs", run.merged_run), "the merged run")],
    ["replaced", run.replaced && "Another attempt at this shard counts in its place."],
    ["labels", chips(run.labels)],
  ]), row(action("Download JUnit", () => download(`runs/${run.id}/junit`, `${run.id}.xml`))));
}

/** @type {View} */
export async function runView({ id, query, signal }) {
  /** @type {[Run, Changes, Page<FailureGroup>]} */
  const [run, changes, failures] = await Promise.all([
    get(`runs/${id}`, {}, signal),
    get(`runs/${id}/changes`, { baseline: query.baseline }, signal),
    get(`runs/${id}/failures`, {}, signal),
  ]);
  const jobs = address("jobs", null, { run: run.id });
  return [
    heading(runName(run), badge(outcome(run)), muted(runPlace(run)),
      h("a", { class: "end", href: jobs }, "Its jobs")),
    run.state === "running" || run.state === "open"
      ? liveProgress(`runs/${id}`, run, signal, describeProgress)
      : [run.summary && notice(outcome(run), run.summary), runCounts(run)],
    failuresByCause(failures.items),
    card("Changes",
      row(changeCounts(changes),
        changes.baseline && link(address("runs", changes.baseline), "The run compared with")),
      changeTable(changes, MOST_CHANGES)),
    columns(shardTable(run), particulars(run)),
  ];
}
