// What differs between a run and its baseline.
import { build } from "./case_parts.js";
import { caseName, count, duration, few, figure } from "./format.js";
import { address } from "./route.js";
import { badge, link, muted, row, table } from "./widgets.js";

/** @type {ChangeKind[]} The most pressing first. */
const KINDS = ["regressed", "missing", "drifted", "slower", "fixed", "new"];

/**
 * The time that has changed the most, of those that both sides have.
 * @param {Side} side
 * @param {Side} other
 */
function clockOf(side, other) {
  /** @type {("kernel_ns" | "device_ns" | "median_ns")[]} */
  const clocks = ["kernel_ns", "device_ns", "median_ns"];
  const changes = clocks.map((clock) => {
    const [one, two] = [side[clock], other[clock]];
    return one && two ? Math.max(one / two, two / one) : 0;
  });
  return clocks[changes.indexOf(Math.max(...changes))];
}

/**
 * @param {ChangeKind} kind
 * @param {Side | null} side
 * @param {Side | null} other
 */
function describe(kind, side, other) {
  if (!side) return "absent";
  if (kind === "slower") return duration(side[clockOf(side, other || side)]);
  if (kind === "drifted") return `${figure(side.limit_used)} of the limit`;
  return side.verdict || "cancelled";
}

/** @param {Changes} changes */
export function changeCounts(changes) {
  if (!changes.baseline) return muted("No earlier run to compare with.");
  const kinds = KINDS.filter((kind) => changes[kind].length);
  if (!kinds.length) return muted("Nothing changed.");
  const waived = changes.regressed.filter((change) => change.waived).length;
  return row(kinds.map((kind) => {
    const unwaived = changes[kind].length - (kind === "regressed" ? waived : 0);
    return unwaived > 0 && badge(kind, `${count(unwaived)} ${kind}`);
  }), waived > 0 && badge("waived", `${count(waived)} waived`));
}

/**
 * @param {Changes} changes
 * @param {number} most
 */
export function changeTable(changes, most) {
  const all = KINDS.flatMap((kind) => changes[kind].map((change) => ({ kind, ...change })));
  return Boolean(changes.baseline) && all.length > 0 && [
    table(all.slice(0, most), {
      Change: (item) => item.waived ? badge("waived", `${item.kind}, waived`) : badge(item.kind),
      Case: (item) => link(address("jobs", item.job || item.baseline_job), caseName(item)),
      Host: (item) => few(item.hosts),
      Before: ({ kind, before, after }) =>
        [describe(kind, before, after), " ", build(before && before.build)],
      After: ({ kind, before, after }) =>
        [describe(kind, after, before), " ", build(after && after.build)],
    }),
    all.length > most && muted(`and ${count(all.length - most)} more`),
  ];
}
