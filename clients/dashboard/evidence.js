// What the judge found in one case: its diagnosis, elements and distributions.
import { bars, caption, chart, line, share, ticks } from "./charts.js";
import { errorMap, pooledTest } from "./definition.js";
import { h } from "./dom.js";
import { count, exact, figure, limitUsed, plural, shape, toNumber, words } from "./format.js";
import { badge, card, columns, facts, row, table } from "./widgets.js";

/** @type {("ks" | "tails" | "independence" | "seeding")[]} */
const SAMPLER_TESTS = ["ks", "tails", "independence", "seeding"];

/** @param {Finding} finding */
export function checks(finding) {
  return row(Object.entries(finding.checks || {}).map(([name, result]) =>
    badge(result, `${words(name)}: ${result}`)));
}

/** @param {Finding} finding */
function diagnosis({ diagnosis: causes = [] }) {
  return causes.length > 0 && card("Diagnosis", facts(causes.map(({ kind, detail }) =>
    [words(kind), detail])));
}

/** @param {Finding} finding */
function eachOutput({ outputs = [] }) {
  return outputs.length > 0 && card("Outputs", table(outputs, {
    Output: (output) => h("code", {}, output.name),
    "Wrong elements": (output) => output.mismatches
      ? badge("wrong", `${count(output.mismatches)} of ${count(output.elements)}`)
      : `0 of ${count(output.elements)}`,
    "Largest error in ULPs": (output) => figure(output.max_ulp),
    "Error ÷ limit": (output) => figure(limitUsed({ stats: output })),
  }));
}

/** @param {Finding} finding */
function worstElements({ worst = [], outputs, shown_output: shown = 0 }) {
  const title = outputs ? `Worst elements of ${outputs[shown].name}` : "Worst elements";
  /** @param {string} text */
  const code = (text) => h("code", {}, text);
  return worst.length > 0 && card(title, table(worst, {
    Index: (element) => code(shape(element.index)),
    Inputs: (element) => code(element.inputs.map(exact).join(", ") || "–"),
    Expected: (element) => code(exact(element.expected)),
    Actual: (element) => code(exact(element.actual)),
    ULPs: (element) => code(figure(element.ulp)),
    Judged: (element) => (element.wrong ? badge("wrong") : badge("pass", "within the limit")),
  }));
}

/** @param {Figure} edge */
function binName(edge) {
  const ulps = toNumber(edge);
  if (ulps === Infinity) return "more";
  return ulps > 1000 ? `≤2^${Math.log2(ulps)}` : `≤${ulps}`;
}

/** @param {Stats} stats */
function ulpHistogram({ ulp_histogram: bins = [] }) {
  if (!bins.length) return null;
  const tallest = Math.log1p(Math.max(...bins.map((bin) => bin.count)));
  const names = bins.map((bin, index) =>
    ({ at: (index + 0.5) / bins.length, label: binName(bin.up_to) }));
  return card("Error in ULPs",
    chart("Elements by error in ULPs", names, [{ at: 0, label: "0" }], bars(bins.map((bin) => ({
      height: (0.92 * Math.log1p(bin.count)) / tallest,
      label: bin.count.toLocaleString("en", { notation: "compact" }),
      title: `${binName(bin.up_to)} ULPs: ${plural(bin.count, "element")}`,
    })))),
    caption("Elements in each bin that isn't empty, on a log scale."));
}

/** @param {Stats} stats */
function mismatchMap({ mismatch_map: slices = [], elements, by_class: classes = {} }) {
  if (slices.length < 2) return null;
  const most = Math.max(...slices);
  /** @param {number} slice */
  const start = (slice) => Math.ceil((slice * elements) / slices.length);
  const byClass = Object.entries(classes).filter(([, part]) => part.elements > 0)
    .map(([name, part]) => `${name} ${count(part.mismatches)} of ${count(part.elements)}`);
  return card("Where the errors lie",
    chart("Wrong elements by position", ticks(0, elements - 1, (at) => count(Math.round(at))),
      [{ at: 0, label: "0" }, { at: 1, label: count(most) }],
      bars(slices.map((wrong, slice) => ({
        height: wrong / most,
        title: `elements ${start(slice)} to ${start(slice + 1) - 1}: ${count(wrong)} wrong`,
      })), "bad")),
    caption("Wrong elements along the output, in row-major order.",
      byClass.length > 0 && ` By class of input: ${byClass.join(", ")}.`));
}

/** @param {Stats} stats */
function distribution({ cdf = [] }) {
  const points = cdf.map((point) => point.map(toNumber)).filter(([x]) => Number.isFinite(x));
  if (!points.length) return null;
  const [low, high] = [points[0][0], points[points.length - 1][0]];
  const discrete = points.every(([x]) => Number.isInteger(x));
  /**
   * A discrete law's CDF is flat between its points.
   * @param {number} column
   */
  const curve = (column) => points.flatMap((point, index) => {
    const x = share(point[0], low, high);
    const before = index ? points[index - 1][column] : 0;
    return (discrete ? [before, point[column]] : [point[column]]).map((y) => ({ x, y }));
  });
  return card("Distribution",
    chart("The empirical against the expected CDF", ticks(low, high), ticks(0, 1),
      line(curve(1)), line(curve(2), "dashed")),
    caption("Solid: the CDF of the kernel's draws. Dashed: the expected CDF."));
}

/**
 * @param {Stats} stats
 * @param {Record<string, string>} results
 */
function samplerTests(stats, results) {
  return stats.outside_support !== undefined && card("Statistical tests",
    table(SAMPLER_TESTS, {
      Test: (name) => (name === "ks" ? "Kolmogorov–Smirnov" : name),
      "p-value": (name) => figure((stats[name] || { p_value: null }).p_value),
      Result: (name) => badge(results[name] || "skipped"),
    }),
    facts([
      ["Outside the support", count(stats.outside_support)],
      ["Mean", `${figure(stats.mean)}, expected ${figure(stats.expected_mean)}`],
      ["Variance", `${figure(stats.variance)}, expected ${figure(stats.expected_variance)}`],
    ]));
}

/** @param {Finding} finding */
export function evidence(finding) {
  const { stats, spec } = finding;
  // A plan's statistics span many tensors, so only a single case has positions to show.
  return [
    diagnosis(finding),
    eachOutput(finding),
    worstElements(finding),
    stats && columns(ulpHistogram(stats), spec.shapes && (errorMap(stats) || mismatchMap(stats)),
      pooledTest(stats), distribution(stats), samplerTests(stats, finding.checks || {})),
  ];
}
