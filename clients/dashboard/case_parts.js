// The ways in which views show a case.
import { h } from "./dom.js";
import { buildName, caseName, few, place } from "./format.js";
import { address, caseAddress } from "./route.js";
import { badge, link, mark, muted, prose, row, table, when } from "./widgets.js";

/**
 * A waived failure isn't shown as broken.
 * @param {{status: string, waived: boolean, retired?: boolean}} item A case, or one of its hosts.
 */
export function statusBadge({ status, waived, retired }) {
  if (retired) return badge("retired");
  return waived ? badge("waived", `${status}, waived`) : badge(status);
}

/** @param {Case} item */
export function hostsOf(item) {
  return item.hosts.length ? few(item.hosts.map(({ host }) => host).sort()) : item.host;
}

/** @param {Case} item */
export function followed({ follows, hosts }) {
  if (!follows) return null;
  const traits = Object.entries(follows.labels).map(([key, value]) => `${key} ${value}`);
  const listed = follows.hosts.length === hosts.length;
  if (follows.hosts.length) traits.push(listed ? "the board" : few(follows.hosts));
  return h("span", { class: "chip" }, muted("follows "), traits.join(" or "));
}

/** @param {string | null | undefined} name */
export function build(name) {
  return name ? h("code", { title: name }, buildName(name)) : null;
}

/** @param {Case} item */
export function recentMarks(item) {
  return h("span", { class: "marks" }, item.recent.slice(-8).map((one) => mark(one)));
}

/**
 * Each with its failure's summary.
 * @param {Case[]} cases
 * @param {(item: Case) => Child} [beside]
 */
export function caseEntries(cases, beside) {
  return h("ul", { class: "entries" }, cases.map((item) => {
    const { job, summary } = item.failure || item.last;
    return h("li", {},
      row(link(caseAddress(item), caseName(item)), muted(`${place(item)}: ${hostsOf(item)}`),
        followed(item), beside && h("span", { class: "end" }, beside(item))),
      h("a", { class: "brief", href: address("jobs", job) }, summary));
  }));
}

/** @param {Case[]} cases */
export function caseTable(cases) {
  return table(cases, {
    Status: statusBadge,
    Case: (item) => link(caseAddress(item), caseName(item)),
    Where: (item) => [place(item), h("div", {}, muted(hostsOf(item))), followed(item)],
    Since: (item) => [link(address("jobs", item.since.job), when(item.since.at)),
      h("div", {}, build(item.since_build))],
    Recent: recentMarks,
    Result: (item) => {
      const { job, summary } = item.failure || item.last;
      return prose(link(address("jobs", job), summary));
    },
  });
}
