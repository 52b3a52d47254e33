// The live part of a job or a run that hasn't ended.
import { follow, post } from "./api.js";
import { fill, h } from "./dom.js";
import { refresh } from "./route.js";
import { action, alertArea, card, row } from "./widgets.js";

/**
 * Follows a job or a run, and draws the whole view afresh when its state changes.
 * @template {{state: string}} T
 * @param {string} path
 * @param {T} first
 * @param {AbortSignal} signal
 * @param {(latest: T) => {done: number | undefined, text: Child}} describe
 */
export function liveProgress(path, first, signal, describe) {
  const bar = h("progress", { "aria-label": "Progress" });
  const status = h("div");
  const { element, report } = alertArea();
  /** @param {T} latest */
  const update = (latest) => {
    const { done, text } = describe(latest);
    if (done !== undefined) bar.value = done;
    fill(status, text);
    if (latest.state !== first.state) refresh();
    return latest.state === first.state;
  };
  update(first);
  follow(path, signal, update, report);
  return card("In progress", status, bar, element,
    row(action("Cancel", () => post(`${path}/cancel`))));
}
