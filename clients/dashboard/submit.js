// The form that submits a job. What is typed is kept in the address, so Back returns to it.
import { Problem, get } from "./api.js";
import { fill, h } from "./dom.js";
import { blame, field, input, instead, options, valuesOf } from "./fields.js";
import { groupBy } from "./grid.js";
import { startJob } from "./job.js";
import { address } from "./route.js";
import { PARAM_PREFIX, specFrom } from "./spec.js";
import { tokenForm } from "./token.js";
import { alertArea, heading, row } from "./widgets.js";

const CLASSES = ["mixed", "typical", "wide", "special", "exhaustive"];

/**
 * @param {string} name
 * @param {string[]} values
 * @param {string} [chosen]
 */
function select(name, values, chosen) {
  return h("select", { name }, options(values, chosen));
}

/**
 * The fields that depend on the op.
 * @param {Op} op
 * @param {Query} values
 */
function opFields(op, values) {
  return [
    field("Dtype", select("dtype", op.dtypes, values.dtype || "float32")),
    op.name === "cast" && field("Output dtype", select("output", op.dtypes, values.output)),
    op.inputs > 0 && field("Inputs", select("inputs", CLASSES, values.inputs)),
    Object.entries(op.params).map(([name, param]) => field(name,
      input(PARAM_PREFIX + name, values[PARAM_PREFIX + name], String(param.default)),
      param.meaning)),
  ];
}

/**
 * @param {string[]} backends
 * @param {Query} values
 */
function commonFields(backends, values) {
  return [
    field("Backend", select("backend", backends, values.backend)),
    field("Shapes", input("shapes", values.shapes),
      "20x320x15, or one for each input: 2x4; 4. Leave it empty to run the probe plan."),
    field("Plan", select("plan", ["standard", "deep"], values.plan), "Used if there is no shape."),
    field("Tolerance", input("tolerance", values.tolerance, "default"),
      'A rule (exact, torch, flaggems, opencl, cann, pto), an atol, or {"ulp": 2}.'),
    field("Seed", input("seed", values.seed, "a fresh one")),
    field("Labels", h("textarea", { name: "labels", rows: 2 }, values.labels),
      "One NAME=VALUE on each line."),
  ];
}

/** @type {View} */
export async function submitView({ query, signal }) {
  /** @type {[Page<Op>, Page<{name: string}>]} */
  const [{ items: ops }, backends] =
    await Promise.all([get("ops", {}, signal), get("backends", {}, signal)]);
  /** @type {HTMLSelectElement} */
  const opChoice = h("select", { name: "op", change: () => showOp(valuesOf(form)) },
    groupBy(ops, (op) => op.family).map((family) => h("optgroup", { label: family[0].family },
      options(family.map((op) => op.name), query.op))));
  const ofOp = h("div", { class: "contents" });
  const meaning = h("small");
  const button = h("button", { class: "primary" }, "Judge it");
  const tokenEntry = h("div");
  const { element: alert, report } = alertArea();
  /** @type {HTMLFormElement} */
  const form = h("form", { class: "card", submit: instead(send), change: remember },
    h("div", { class: "fields" }, h("div", {}, field("Op", opChoice), meaning), ofOp),
    h("div", { class: "fields" }, commonFields(backends.items.map(({ name }) => name), query)),
    alert, row(button));

  /** @param {Query} values */
  function showOp(values) {
    const op = ops.find(({ name }) => name === opChoice.value) || ops[0];
    fill(meaning, op.meaning);
    fill(ofOp, opFields(op, values));
  }

  function remember() {
    if (!signal.aborted) history.replaceState(null, "", address("submit", null, valuesOf(form)));
  }

  /** @param {Error} error */
  function refuse(error) {
    button.disabled = false;
    report(error);
    if (!(error instanceof Problem)) return;
    blame(form, error.pointer);
    fill(tokenEntry, [401, 403].includes(error.status) && tokenForm(send));
  }

  async function send() {
    button.disabled = true;
    try {
      await startJob(specFrom(valuesOf(form)));
    } catch (error) {
      refuse(/** @type {Error} */ (error));
    }
  }

  showOp(query);
  return [heading("Submit a job"), form, tokenEntry];
}
