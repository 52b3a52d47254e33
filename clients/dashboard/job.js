// One job: its verdict, the evidence for it, and how to replay it.
import { exists, get, post } from "./api.js";
import { stepsCard, stepsOf } from "./definition.js";
import { disclosure, h } from "./dom.js";
import { checks, evidence } from "./evidence.js";
import {
  caseName, count, duration, extent, figure, hasInfiniteError, limitUsed, percent, words,
} from "./format.js";
import { liveProgress } from "./progress.js";
import { curlBlock, kernelPrompt, kevalBlock, specJson } from "./replay.js";
import { address, caseAddress, go } from "./route.js";
import {
  action, badge, card, chips, columns, facts, heading, link, muted, notice, outcome, tiles, when,
} from "./widgets.js";

/**
 * Submits a job, and goes to its page.
 * @param {object} spec
 */
export async function startJob(spec) {
  go(address("jobs", (await post("jobs", specJson(spec))).id));
}

/** @param {Job} job */
function describeProgress({ id, state, progress, waiting = "waiting for its turn" }) {
  if (state === "queued") return { done: undefined, text: `It is ${waiting}.` };
  if (state === "running") return { done: progress, text: `${percent(progress || 0, 1)} judged.` };
  return { done: undefined, text: `Waiting for a client to upload tensors to /v1/jobs/${id}.` };
}

/** @param {Job} job */
function headlines(job) {
  const { stats, probes, timing } = job;
  if (!stats || !timing || !stats.elements) return null;
  const items = [];
  if (probes)
    items.push({ label: "Failing probes", value: count(probes.fail),
      note: `of ${count(probes.total)}${probes.skip ? `, ${count(probes.skip)} skipped` : ""}` });
  if (stats.mismatches === undefined) items.push({ label: "Draws", value: count(stats.elements) });
  else
    items.push(
      { label: "Wrong elements", value: count(stats.mismatches),
        note: `of ${count(stats.elements)}` },
      { label: "Largest error", value: figure(hasInfiniteError(job.worst) ? "inf" : stats.max_ulp),
        note: "ULPs" },
      { label: "Error ÷ limit", value: figure(limitUsed(job)) });
  items.push({ label: "Kernel time", value: duration(timing.kernel_ns),
    note: timing.gb_per_s !== undefined && `${figure(timing.gb_per_s)} GB/s` });
  return tiles(items);
}

/** @param {Spec} spec */
function uploadsOf({ op, inputs, definition }) {
  const listed = Array.isArray(inputs) ? inputs : [];
  const uploads = listed.flatMap((tensor, index) => tensor.upload ? [`inputs/${index}`] : []);
  return op.startsWith("custom:") && !definition ? [...uploads, "expected"] : uploads;
}

/**
 * Gives what offers the job, or one of its failing cases, again: only in ways that work from here.
 * @param {Job} job
 * @param {AbortSignal} signal
 * @returns {Promise<(spec: Spec) => Child>}
 */
async function replayer({ id, spec: whole, env }, signal) {
  const uploads = uploadsOf(whole);
  /** @type {[Page<{name: string, kind: string}>, boolean[]]} */
  const [backends, stored] = await Promise.all([get("backends", {}, signal),
    Promise.all(uploads.map((leaf) => exists(`jobs/${id}/${leaf}`, signal)))]);
  const runsHere =
    backends.items.some(({ name, kind }) => name === whole.backend && kind !== "external");
  if (stored.includes(false))
    return () => muted("It needs uploaded tensors that this daemon doesn't have. A push leaves " +
      "them behind, so run it again from its files.");
  if (!runsHere) return (spec) => kernelPrompt(spec, uploads.length > 0 && id, env.host);
  if (uploads.length) return (spec) => kevalBlock(spec, id);
  return (spec) => curlBlock(spec, action("Run again", () => startJob(spec)));
}

/**
 * @param {Job} job
 * @param {(spec: Spec) => Child} replay
 */
function planFailures({ failures = [] }, replay) {
  return failures.length > 0 && card("Failing cases, smallest first",
    failures.map((failure, index) => disclosure(
      [h("code", {}, extent(failure.spec)), muted(failure.summary)], index === 0,
      () => h("div", { class: "stack" }, checks(failure), evidence(failure), replay(failure.spec)),
    )));
}

/**
 * A plan lists its smallest case first among its failures, so this serves a single case.
 * @param {Job} job
 * @param {(spec: Spec) => Child} replay
 */
function smallestCase({ smallest, failures }, replay) {
  return smallest && !failures && card("Smallest failing case",
    h("p", {}, h("code", {}, extent(smallest.spec)), " ", muted(smallest.summary)),
    replay(smallest.spec));
}

/** @param {Job} job */
function hasLowCoverage({ diagnosis = [] }) {
  return diagnosis.some(({ kind }) => kind === "low_coverage");
}

/**
 * @param {Job} job
 * @param {(spec: Spec) => Child} replay
 */
function coverageWarning(job, replay) {
  const { probes, suggested, spec } = job;
  return probes && hasLowCoverage(job) && card("Low coverage",
    notice("incomplete", h("strong", {},
      `Only ${count(probes.pass)} of ${count(probes.total)} probes ran, so this proves little.`)),
    suggested && [
      h("p", {}, "The kernel's skips imply ", h("code", {}, specJson(suggested)),
        ". Add that to the job, and it gets a full plan of the shapes that it takes."),
      replay({ ...spec, ...suggested }),
    ]);
}

/** @param {Job} job */
function leftUntried({ untried = [] }) {
  return untried.length > 0 && card("Left untried",
    h("ul", {}, untried.map((text) => h("li", {}, text))));
}

/** @param {Job} job */
function particulars({ id, spec, limits, passes_under: rules = [], timing, env, created_at }) {
  return columns(
    card("Case", facts([
      ["job", h("code", {}, id)],
      ["created", when(created_at)],
      ["seed", String(spec.seed)],
      ["params", chips(spec.params)],
      ["limits", chips(limits)],
      ["would pass under", rules.join(", ")],
      ["known failure", spec.reason],
      ["labels", chips(spec.labels)],
    ])),
    card("Environment", facts([
      ["backend", spec.backend],
      ...Object.entries(env).map(([name, value]) =>
        /** @type {[string, Child]} */ ([words(name), value])),
      ["device time", timing && timing.device_ns !== undefined && duration(timing.device_ns)],
      ["total time", timing && duration(timing.total_ns)],
    ])));
}

/** @type {View} */
export async function jobView({ id, signal }) {
  /** @type {Job} */
  const job = await get(`jobs/${id}`, {}, signal);
  const { spec, failures = [] } = job;
  const [replay, steps] = await Promise.all([replayer(job, signal), stepsOf(job, signal)]);
  const history = caseAddress({ case: job.case, backend: spec.backend, target: job.env.target });
  const ended = job.state === "done" || job.state === "cancelled";
  return [
    heading(caseName(spec), badge(outcome(job)), job.counts_as && badge(job.counts_as),
      muted(extent(spec)), h("a", { class: "end", href: history }, "History of this case"),
      job.run && link(address("runs", job.run), "Its run")),
    job.summary && notice(hasLowCoverage(job) ? "incomplete" : outcome(job), job.summary),
    coverageWarning(job, replay),
    ended ? checks(job) : liveProgress(`jobs/${id}`, job, signal, describeProgress),
    headlines(job),
    stepsCard(job, steps),
    smallestCase(job, replay),
    leftUntried(job),
    // A plan's worst elements are those of one of its failures, and are shown there.
    evidence(failures.length ? { ...job, worst: [], stats: undefined } : job),
    planFailures(job, replay),
    job.log && card("Plugin log", h("pre", { class: "tall" }, job.log)),
    card("Replay", replay(spec)),
    particulars(job),
  ];
}
