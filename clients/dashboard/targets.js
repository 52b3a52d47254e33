// Targets and their hosts: which have reported, and how much fails on each.
import { getAll } from "./api.js";
import { disclosure, h } from "./dom.js";
import { count, plural, words } from "./format.js";
import { groupBy } from "./grid.js";
import { address } from "./route.js";
import { badge, empty, heading, link, muted, table, when } from "./widgets.js";

const WORST_FIRST = ["silent", "no_verdicts", "reporting", "retired"];
const OPEN_AT_FIRST = 4;

/**
 * Those that need attention come first.
 * @param {Target[]} targets
 */
export function hostsIn(targets) {
  return targets.flatMap(({ target, hosts }) => hosts.map((host) => ({ target, ...host })))
    .sort((a, b) =>
      WORST_FIRST.indexOf(a.status) - WORST_FIRST.indexOf(b.status) || b.failing - a.failing);
}

/** @param {Host & Board} board */
export function retireLink({ status, target, host }) {
  return status !== "retired" && link(address("retire", null, { host, target }), "Retire");
}

/** @param {(Host & Board)[]} hosts */
function hostTable(hosts) {
  return table(hosts, {
    Status: ({ status }) => badge(status),
    Host: ({ target, host }) => link(address("jobs", null, { target, host }), host),
    "Failing cases": ({ target, host, failing }) => failing
      ? link(address("cases", null, { status: "failing", waived: "false", target, host }),
        count(failing))
      : muted("0"),
    "Last report": (host) => when(host.last_report_at),
    "Last pass or failure": (host) => host.last_verdict_at ? when(host.last_verdict_at) : "never",
    Action: retireLink,
  });
}

/** @type {View} */
export async function targetsView({ query, signal }) {
  /** @type {Page<Target>} */
  const { items } = await getAll("targets", { silent_after: query.silent_after }, signal);
  const groups = groupBy(hostsIn(items), (host) => host.target);
  return [
    heading("Boards"),
    groups.length ? groups.map((hosts, index) => {
      const failing = hosts.filter((host) => host.failing).length;
      return h("div", { class: "card bare" }, disclosure(
        [h("strong", {}, hosts[0].target),
          groupBy(hosts, (host) => host.status).map((same) =>
            badge(same[0].status, `${count(same.length)} ${words(same[0].status)}`)),
          failing > 0 && badge("failing", `${plural(failing, "host")} with failures`)],
        index < OPEN_AT_FIRST, () => hostTable(hosts)));
    }) : empty("No host has reported yet."),
  ];
}
