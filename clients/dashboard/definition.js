// What a job shows of an op that is defined by steps: those, the pooled test and the error's map.
import { get } from "./api.js";
import { caption, chart } from "./charts.js";
import { h, svg } from "./dom.js";
import { figure, toNumber } from "./format.js";
import { badge, card, facts, table } from "./widgets.js";

// In spreads: sound kernels stay below the first, and a mismatch counts as the second.
const NOISY = 4;
const FAR_OFF = 100;

/**
 * A catalogue op's steps come from this daemon, which may lack an imported job's op.
 * @param {Job} job
 * @param {AbortSignal} signal
 * @returns {Promise<string[]>}
 */
export async function stepsOf({ spec, stats }, signal) {
  if (spec.definition) return spec.definition.steps;
  if (!stats || !(stats.pooled || stats.error_map)) return [];
  return get(`ops/${encodeURIComponent(spec.op)}`, {}, signal)
    .then((op) => op.steps || [], () => []);
}

/** @param {Declared[]} tensors */
function declared(tensors = []) {
  return tensors.length > 0 && h("code", {}, tensors.map(({ name, shape }) =>
    (shape === undefined ? name : `${name} [${shape}]`)).join(", "));
}

/**
 * @param {Job} job
 * @param {string[]} steps
 */
export function stepsCard({ spec: { definition }, diagnosis = [] }, steps) {
  const change = diagnosis.find(({ kind }) => kind === "single_change");
  const named = change && /steps\[(\d+)\]/.exec(change.detail);
  return steps.length > 0 && card("Definition",
    definition && facts([
      ["inputs", declared(definition.inputs)],
      ["outputs", declared(definition.outputs)],
    ]),
    h("ol", { class: "steps", start: "0" }, steps.map((step, index) =>
      (named && Number(named[1]) === index
        ? h("li", { class: "bad" }, h("code", {}, step), " ", badge("wrong", "diagnosed"))
        : h("li", {}, h("code", {}, step))))));
}

/** @param {Stats} stats */
export function pooledTest({ pooled }) {
  if (!pooled) return null;
  const figures = [
    { name: "RMS", value: pooled.rms, limit: pooled.rms_limit },
    { name: "Bias", value: pooled.bias, limit: pooled.bias_limit },
  ];
  return card("Errors taken together",
    table(figures, {
      Figure: ({ name }) => name,
      Spreads: ({ value }) => figure(value),
      Limit: ({ limit }) => (limit === undefined ? "none" : figure(limit)),
      Result: ({ value, limit }) => limit !== undefined &&
        badge(Math.abs(toNumber(value)) <= toNumber(limit) ? "pass" : "fail"),
    }),
    caption("A spread is how far sound kernels usually stray at an element."));
}

/**
 * @param {MapSide} side
 * @param {number} cells
 */
function starts({ step }, cells) {
  return [...Array(cells).keys()].filter((cell) => cells <= 8 || cell % 4 === 0)
    .map((cell) => ({ at: (cell + 0.5) / cells, label: String(cell * step) }));
}

/**
 * @param {MapSide} side
 * @param {number} cell
 */
function place({ axis, step }, cell) {
  return axis && `${axis} ${step > 1 ? "from" : "="} ${cell * step}`;
}

/** @param {Stats} stats */
export function errorMap({ error_map: map }) {
  if (!map || !map.columns.axis) return null;
  const { rows, columns, cells } = map;
  const [down, across] = [cells.length, cells[0].length];
  const squares = cells.flatMap((line, i) => line.map((rms, j) => svg("rect", {
    class: `cell ${rms > NOISY ? "bad" : "good"}`,
    x: `${(100 * j) / across}%`, width: `${100 / across}%`,
    y: `${(100 * i) / down}%`, height: `${100 / down}%`,
    "fill-opacity": rms > NOISY ? 0.3 + (0.7 * Math.log(rms)) / Math.log(FAR_OFF) : 0.15,
  }, svg("title", {},
    `${[place(rows, i), place(columns, j)].filter(Boolean).join(", ")}: ${rms} spreads`))));
  const levels = rows.axis ? starts(rows, down).map((tick) => ({ ...tick, at: 1 - tick.at })) : [];
  return card("Map of the error",
    h("div", { class: "map contents" },
      chart("The error by position", starts(columns, across), levels, squares)),
    caption(rows.axis && `Down: ${rows.axis}. `, `Across: ${columns.axis}. `,
      `Red cells have an RMS error above ${NOISY} spreads, and stronger ones have more.`));
}
