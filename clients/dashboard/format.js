// Numbers, times and names as people read them.

const NON_FINITE = new Map([["inf", Infinity], ["-inf", -Infinity]]);

/**
 * NaN if it is absent.
 * @param {Figure | null | undefined} value
 */
export function toNumber(value) {
  return value === null ? NaN : NON_FINITE.get(String(value)) || Number(value);
}

/**
 * Every digit, and the sign of zero.
 * @param {Figure} value
 */
export function exact(value) {
  return Object.is(value, -0) ? "-0" : String(value);
}

/** @param {number} value */
export function count(value) {
  return value.toLocaleString("en");
}

/**
 * @param {number} value
 * @param {string} noun
 */
export function plural(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/**
 * Three significant digits.
 * @param {Figure | null | undefined} value
 */
export function figure(value) {
  if (typeof value !== "number") return value || "–";
  const rounded = Number(value.toPrecision(3));
  const plain = rounded === 0 || (Math.abs(rounded) >= 1e-3 && Math.abs(rounded) < 1e6);
  return plain ? String(rounded) : rounded.toExponential();
}

/**
 * Rounded down, so that 100% means all.
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  return whole ? `${Math.floor((1000 * part) / whole) / 10}%` : "–";
}

/** @param {Figure | null | undefined} nanoseconds */
export function duration(nanoseconds) {
  const value = toNumber(nanoseconds);
  if (Number.isNaN(value)) return "–";
  const unit = [1e3, 1e6, 1e9].filter((size) => value >= size).length;
  return `${figure(value / 1000 ** unit)} ${["ns", "µs", "ms", "s"][unit]}`;
}

/**
 * In UTC, as the daemon counts days.
 * @param {string} time
 */
export function shortDate(time) {
  const date = new Date(time);
  return date.toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });
}

/** @param {number} minutes */
function span(minutes) {
  if (minutes < 60) return `${minutes} min`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h`;
  return plural(Math.floor(minutes / (24 * 60)), "day");
}

/** @param {string} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60000);
  if (Math.abs(minutes) >= 30 * 24 * 60) return time.slice(0, 10);
  if (minutes < -5) return `in ${span(-minutes)}`;
  return minutes < 1 ? "just now" : `${span(minutes)} ago`;
}

/** @param {string} name */
export function words(name) {
  return name.replace(/_/g, " ");
}

/** @param {Figure[]} extents */
export function shape(extents) {
  return `[${extents.join(", ")}]`;
}

/**
 * A case's shapes or plan, and its output's dtype if it names one.
 * @param {Spec} spec
 */
export function extent(spec) {
  const size = spec.shapes ? spec.shapes.map(shape).join(" ") : `${spec.plan || "standard"} plan`;
  return spec.output && spec.output.dtype ? `${size} to ${spec.output.dtype}` : size;
}

/**
 * Whether a wrong element is no finite distance off, as a NaN is. The statistics leave those out.
 * @param {Finding["worst"]} worst
 */
export function hasInfiniteError(worst = []) {
  return worst.some((element) => element.wrong && element.ulp === "inf");
}

/**
 * The largest error as a share of its limit. `limit_used` covers only finite shares, so it misses
 * a NaN, and any error where none is allowed.
 * @param {Pick<Finding, "stats" | "worst">} finding
 */
export function limitUsed({ stats, worst }) {
  if (!stats || !stats.elements) return undefined;
  const missed = stats.mismatches && (toNumber(stats.limit_used) < 1 || hasInfiniteError(worst));
  return missed ? "inf" : stats.limit_used;
}

/** @param {{backend: string, target?: string}} where */
export function place({ backend, target }) {
  return target ? `${backend} on ${target}` : backend;
}

/** @param {{op: string, dtype: string, name?: string | null}} item */
export function caseName({ op, dtype, name }) {
  return `${op} ${dtype}${name ? ` · ${name}` : ""}`;
}

/**
 * A hash is cut short, as git does it.
 * @param {string} name
 */
export function buildName(name) {
  return /^[0-9a-f]+$/.test(name) ? name.slice(0, 12) : name;
}

/**
 * The first few names, and how many more there are.
 * @param {string[]} names
 */
export function few(names) {
  const more = names.length - 3;
  return more > 1 ? `${names.slice(0, 3).join(", ")} and ${count(more)} more` : names.join(", ");
}
