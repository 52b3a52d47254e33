// What differs between a run and its baseline.
import { count, duration, figure } from "./format.js";
import { address } from "./route.js";
import { badge, link, muted, row, table } from "./widgets.js";

/** @type {ChangeKind[]} The most pressing first. */
const KINDS = ["regressed", "missing", "drifted", "slower", "fixed", "new"];

/**
 * @param {ChangeKind} kind
 * @param {Side | null} side
 */
function describe(kind, side) {
  if (!side) return "absent";
  if (kind === "slower") return duration(side.kernel_ns);
  if (kind === "drifted") return `${figure(side.limit_used)} of the limit`;
  return side.verdict || "cancelled";
}

/** @param {Changes} changes */
export function changeCounts(changes) {
  if (!changes.baseline) return muted("No earlier run to compare with.");
  const kinds = KINDS.filter((kind) => changes[kind].length);
  if (!kinds.length) return muted("Nothing changed.");
  return row(kinds.map((kind) => badge(kind, `${count(changes[kind].length)} ${kind}`)));
}

/**
 * @param {Changes} changes
 * @param {number} most
 */
export function changeTable(changes, most) {
  const all = KINDS.flatMap((kind) => changes[kind].map((change) => ({ kind, ...change })));
  return Boolean(changes.baseline) && all.length > 0 && [
    table(all.slice(0, most), {
      Change: (item) => badge(item.kind),
      Case: (item) =>
        link(address("jobs", item.job || item.baseline_job), `${item.op} ${item.dtype}`),
      Before: (item) => describe(item.kind, item.before),
      After: (item) => describe(item.kind, item.after),
    }),
    all.length > most && muted(`and ${count(all.length - most)} more`),
  ];
}
