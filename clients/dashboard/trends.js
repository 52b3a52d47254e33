// How the latest runs differ from those before them, and how the pass rate has moved.
import { get } from "./api.js";
import { changeCounts, changeTable } from "./changes.js";
import { chart, dots, line, roundUp, share, ticks } from "./charts.js";
import { h } from "./dom.js";
import { figure, percent, plural, shortDate } from "./format.js";
import { groupBy } from "./grid.js";
import { runName, runPlace } from "./lists.js";
import { address } from "./route.js";
import { empty, link, muted, row } from "./widgets.js";

export const DAYS = 30;
const SHOWN = { compared: 8, changes: 4 };

/**
 * The latest finished run of each name, backend and target.
 * @param {Run[]} runs In any order, as a spooled run arrives late.
 */
function latestOfEach(runs) {
  const finished = runs.filter((run) => run.state === "done" || run.state === "incomplete")
    .sort((a, b) => Date.parse(b.created_at) - Date.parse(a.created_at));
  return groupBy(finished, (run) => JSON.stringify([run.name, run.backend, run.env.target]))
    .map((group) => group[0]);
}

/**
 * @param {Run[]} recent
 * @param {AbortSignal} signal
 */
export async function whatChanged(recent, signal) {
  const runs = latestOfEach(recent);
  if (!runs.length) return empty("No run has finished yet. Start one with keval run.");
  const compared = await Promise.all(runs.slice(0, SHOWN.compared).map(async (run) => ({
    run, changes: /** @type {Changes} */ (await get(`runs/${run.id}/changes`, {}, signal)),
  })));
  compared.sort((a, b) => b.changes.regressed.length - a.changes.regressed.length);
  return [
    h("ul", { class: "entries" }, compared.map(({ run, changes }, index) => h("li", {},
      row(link(address("runs", run.id), runName(run)), muted(runPlace(run)),
        h("div", { class: "end" }, changeCounts(changes))),
      index === 0 && changeTable(changes, SHOWN.changes)))),
    runs.length > compared.length &&
      muted(`These are the latest ${compared.length} of ${runs.length}. Filter to see others.`),
  ];
}

/**
 * Skips and errors say nothing about a kernel, and are left out.
 * @param {Day[]} history
 */
export function passRate(history) {
  const days = history.filter((day) => day.pass + day.fail > 0);
  if (!days.length) return empty(`Nothing was judged in the last ${DAYS} days.`);
  const rates = days.map((day) => (100 * day.pass) / (day.pass + day.fail));
  const floor = 100 - roundUp(Math.max(2, 100 - Math.min(...rates)));
  const times = days.map((day) => Date.parse(day.day));
  const points = days.map(({ day, pass, fail }, index) => ({
    x: share(times[index], times[0], times[times.length - 1]),
    y: share(rates[index], floor, 100),
    title: `${day}: ${percent(pass, pass + fail)} of ${plural(pass + fail, "job")} passed`,
  }));
  const dates = [...new Set([0, days.length - 1])]
    .map((index) => ({ at: points[index].x, label: shortDate(days[index].day) }));
  return chart("Pass rate by day", dates, ticks(floor, 100, (rate) => `${figure(rate)}%`),
    line(points), dots(points));
}
