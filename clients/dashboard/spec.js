// The submit form's text as a job. Numbers stay strings, so the daemon reads every digit.
import { Problem } from "./api.js";

export const PARAM_PREFIX = "params/";

/**
 * Takes "2x4; 4", "2,4", "(2, 4) (4,)" and "[[2,4],[4]]".
 * @param {string} text
 */
function parseShapes(text) {
  const bracketed = /[[(][^[\]()]*[\])]/g;
  const refusal = new Problem(
    `"${text}" isn't a list of shapes. Write them as 20x320x15, or as [2, 4] [4].`, 0, "/shapes");
  const groups = text.match(bracketed);
  if (groups && /[^\s,;[\]()]/.test(text.replace(bracketed, ""))) throw refusal;
  const shapes = groups ? groups.map((group) => group.slice(1, -1)) : text.split(";");
  return shapes.filter((shape) => groups || shape.trim()).map((shape) => {
    const extents = shape.trim().replace(/,$/, "");
    // "2x4 4" and "2x4, 4" may be one shape or two, and "1,024" one extent or two.
    const parts = extents ? extents.split(/[x×]/i.test(extents) ? /[x×]/i : ",") : [];
    if (!parts.every((part) => /^\s*(0|[1-9]\d*)\s*$/.test(part))) throw refusal;
    return parts.map((part) => part.trim());
  });
}

/** @param {string} text One NAME=VALUE or NAME:VALUE on each line. */
export function parseLabels(text) {
  /** @type {Map<string, string>} */
  const labels = new Map();
  for (const line of text.split("\n").filter((each) => each.trim())) {
    const [, name, value] = (line.match(/^([^=:]+)[=:]([^]*)$/) || []).map((part) => part.trim());
    if (!name) throw new Problem(`The label "${line}" isn't NAME=VALUE.`, 0, "/labels");
    if (labels.has(name)) throw new Problem(`The label "${name}" is given twice.`, 0, "/labels");
    labels.set(name, value);
  }
  return Object.fromEntries(labels);
}

/** @param {string} text A rule's name, a number, or a JSON object. */
function parseTolerance(text) {
  try {
    return text.startsWith("{") ? JSON.parse(text) : text;
  } catch (error) {
    throw new Problem(`The tolerance isn't JSON, such as {"ulp": 2}.`, 0, "/tolerance");
  }
}

/**
 * Throws a Problem that points at the field.
 * @param {Record<string, string>} values
 */
export function specFrom(values) {
  const filled = Object.entries(values)
    .map(([name, value]) => [name, value.trim()]).filter(([, value]) => value);
  const params = filled.filter(([name]) => name.startsWith(PARAM_PREFIX))
    .map(([name, value]) => [name.slice(PARAM_PREFIX.length), value]);
  const { shapes, plan, labels, output, tolerance, ...plain } =
    Object.fromEntries(filled.filter(([name]) => !name.startsWith(PARAM_PREFIX)));
  return {
    ...plain,
    ...(shapes ? { shapes: parseShapes(shapes) } : { plan }),
    params: params.length ? Object.fromEntries(params) : undefined,
    output: output && { dtype: output },
    tolerance: tolerance && parseTolerance(tolerance),
    labels: labels && parseLabels(labels),
  };
}
