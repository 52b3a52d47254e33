// Cases that have become slower, each with a plot of its times.
import { get } from "./api.js";
import { build } from "./case_parts.js";
import { chart, dots, line, roundUp, share, ticks } from "./charts.js";
import { h } from "./dom.js";
import { caseName, count, duration, percent, place, shortDate } from "./format.js";
import { address, caseAddress } from "./route.js";
import { badge, card, empty, heading, link, muted, row } from "./widgets.js";

const PAGE = "24";

/** @param {Slowdown} slowdown */
function plot({ times, usual_ns: usual, first_slow: first }) {
  const high = roundUp(Math.max(usual, ...times.map(({ ns }) => ns)));
  /** @param {number} index */
  const across = (index) => share(index, 0, times.length - 1);
  const points = times.map(({ at, ns, job, host, build: name }, index) => ({
    x: across(index), y: ns / high, status: job === first.job ? "slower" : "pass",
    href: address("jobs", job), title: `${at}: ${duration(ns)} on ${host} ${name || ""}`,
  }));
  const dates = [0, times.length - 1].map((index) =>
    ({ at: across(index), label: shortDate(times[index].at) }));
  return chart("Its latest times, with the usual one dashed", dates, ticks(0, high, duration),
    line([0, 1].map((x) => ({ x, y: usual / high })), "dashed"), line(points), dots(points));
}

/** @param {Slowdown} item */
function entry(item) {
  const { usual_ns: usual, slow_ns: slow, first_slow: first, backend, target } = item;
  const scope = { case: item.case, backend, target, first_slow: first.build || undefined };
  return h("div", { class: "slowdown" },
    row(badge("slower", `${percent(slow - usual, usual)} slower`),
      link(caseAddress(item), caseName(item)),
      h("span", { class: "muted", title: item.cpu || undefined }, place(item)),
      h("a", { class: "end", href: address("accept", null, scope) }, "Accept")),
    row(`${duration(usual)} → ${duration(slow)}`, muted("first slow"), build(first.build),
      link(address("jobs", first.job), shortDate(first.at))),
    plot(item));
}

/** @param {Slowdown[]} items */
function entries(items) {
  return h("div", { class: "grids" }, items.map(entry));
}

/**
 * @param {Morning} morning
 * @param {Query} filters
 */
export function slowdownCard({ slowdowns: { count: all, items } }, filters) {
  return all > 0 && card("Slowdowns", entries(items),
    all > items.length && link(address("slowdowns", null, filters), `All ${count(all)} →`));
}

/** @type {View} */
export async function slowdownsView({ query, signal }) {
  /** @type {Page<Slowdown>} */
  const { items, next } = await get("slowdowns", { ...query, limit: PAGE }, signal);
  return [
    heading("Slowdowns"),
    card("Slower than usual", items.length ? entries(items) : empty("No case has slowed down."),
      next && link(address("slowdowns", null, { ...query, cursor: next }), "More →")),
  ];
}
