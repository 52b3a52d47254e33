// Waivers, retirements and acceptances: their lists, and the forms that make them.
import { Problem, getAll, postJson } from "./api.js";
import { fill, h } from "./dom.js";
import { blame, field, input, instead, valuesOf } from "./fields.js";
import { count, words } from "./format.js";
import { address, go, refresh } from "./route.js";
import { parseLabels } from "./spec.js";
import { tokenForm } from "./token.js";
import {
  action, alertArea, badge, card, chips, empty, heading, link, muted, prose, row, table, when,
} from "./widgets.js";

/** @type {(keyof Scope)[]} */
const SCOPE = ["case", "op", "dtype", "backend", "target", "host", "first_slow"];
const RENEWAL_DAYS = 30;

/** @param {Ruling} ruling */
function scopeOf(ruling) {
  const named = SCOPE.filter((name) => ruling[name]).map((name) => [name, ruling[name]]);
  return prose(chips(Object.fromEntries(named)), chips(ruling.labels));
}

/** @param {Ruling} ruling */
function reasonOf({ reason, link: href }) {
  return prose(reason, " ", href && h("a", { href, rel: "noreferrer", class: "out" }, "Link ↗"));
}

/**
 * A withdrawal is final, so it is asked about first.
 * @param {string} kind
 * @param {Ruling} ruling
 */
function withdrawal(kind, { id, reason }) {
  return action("Withdraw", async () => {
    if (confirm(`Withdraw "${reason}"?`)) await postJson(`${kind}/${id}/withdraw`).then(refresh);
  });
}

/**
 * The days count from its expiry, unless that is past.
 * @param {Waiver} waiver
 */
function renewal({ id, expires_at: expiresAt }) {
  const from = Math.max(Date.now(), Date.parse(expiresAt));
  const expires = new Date(from + RENEWAL_DAYS * 24 * 3600 * 1000).toISOString();
  return action(`Add ${RENEWAL_DAYS} days`,
    () => postJson(`waivers/${id}/renew`, { expires }).then(refresh));
}

/** @param {Waiver[]} waivers */
export function waiverTable(waivers) {
  return table(waivers, {
    State: (waiver) => badge(waiver.state),
    Scope: scopeOf,
    Reason: reasonOf,
    Cases: (waiver) => count(waiver.cases),
    Expires: (waiver) => when(waiver.expires_at),
    Actions: (waiver) => row(renewal(waiver), withdrawal("waivers", waiver)),
  });
}

/** @param {Ruling[]} retirements */
function retirementTable(retirements) {
  return table(retirements, {
    State: ({ state }) => badge(state, state === "lapsed" ? "has run again" : state),
    Scope: scopeOf,
    Reason: reasonOf,
    Retired: (retirement) => when(retirement.created_at),
    Actions: (retirement) => row(withdrawal("retirements", retirement)),
  });
}

/** @param {Ruling[]} acceptances */
function acceptanceTable(acceptances) {
  return table(acceptances, {
    Scope: scopeOf,
    Reason: reasonOf,
    Accepted: (acceptance) => when(acceptance.created_at),
    Actions: (acceptance) => row(withdrawal("acceptances", acceptance)),
  });
}

/** @type {View} */
export async function rulingsView({ signal }) {
  const [waivers, retirements, acceptances] = await Promise.all(
    ["waivers", "retirements", "acceptances"].map((kind) => getAll(kind, {}, signal)));
  return [
    heading("Waivers", h("a", { class: "button end", href: address("waive") }, "New waiver")),
    card("Waived failures", waivers.items.length
      ? [waiverTable(waivers.items),
        link(address("cases", null, { waived: "true" }), "Their cases →")]
      : empty("Nothing is waived. A failing case's page can waive it.")),
    card("Retired cases and hosts", retirements.items.length
      ? [retirementTable(retirements.items),
        link(address("cases", null, { retired: "true" }), "Retired cases →")]
      : empty("Nothing is retired. A case's page, or the list of boards, can retire one.")),
    acceptances.items.length > 0 && card("Accepted slowdowns", acceptanceTable(acceptances.items)),
  ];
}

/**
 * @param {HTMLFormElement} form
 * @param {string} route
 */
async function submit(form, route) {
  const { labels, ...typed } = valuesOf(form);
  const terms = Object.entries(typed).map(([name, value]) => [name, value.trim()]);
  await postJson(route, {
    ...Object.fromEntries(terms.filter(([, value]) => value)),
    ...(labels && labels.trim() ? { labels: parseLabels(labels) } : {}),
  });
  go(address("waivers"));
}

/**
 * @param {string} route
 * @param {string} verb
 * @param {Child} scope
 * @param {Child} [more]
 */
function rulingForm(route, verb, scope, more) {
  const { element, report } = alertArea();
  const button = h("button", { class: "primary" }, verb);
  const tokenEntry = h("div");
  const form = h("form", { class: "card", submit: instead(send) },
    h("div", { class: "fields" }, scope),
    h("div", { class: "fields" }, field("Reason", input("reason")),
      field("Link", input("link", "", "https://"), "Optional: a bug report, say."), more),
    element, row(button));

  function send() {
    button.disabled = true;
    submit(form, route).catch((error) => {
      button.disabled = false;
      report(error);
      if (!(error instanceof Problem)) return;
      blame(form, error.pointer);
      fill(tokenEntry, [401, 403].includes(error.status) && tokenForm(send));
    });
  }
  return [form, tokenEntry];
}

/**
 * @param {string[]} names
 * @param {Query} query
 */
function scopeFields(names, query) {
  return names.map((name) =>
    field(name[0].toUpperCase() + words(name.slice(1)), input(name, query[name])));
}

/** @type {View} */
export async function waiveView({ query }) {
  return [
    heading("Waive failures"),
    muted("A failure is waived if it matches every box that is filled in. It stays listed, but " +
      "doesn't count as broken, alert or shut the gate."),
    rulingForm("waivers", "Waive",
      [scopeFields(SCOPE.filter((name) => name !== "first_slow"), query),
        field("Labels", h("textarea", { name: "labels", rows: 1, placeholder: "driver=550" }),
          "One to a line.")],
      field("Expires", input("expires", "30d"), "A span such as 30d, or a date.")),
  ];
}

/** @type {View} */
export async function retireView({ query }) {
  const noun = query.case ? "case" : "host";
  return [
    heading(`Retire a ${noun}`),
    muted(`Its failures so far stop counting${query.case ? "" : ", and it isn't called silent"}. ` +
      "Nothing is deleted, and it is back if it runs again. Empty a box to retire it everywhere."),
    rulingForm("retirements", "Retire",
      scopeFields(query.case ? ["case", "backend", "target"] : ["host", "target"], query)),
  ];
}

/** @type {View} */
export async function acceptView({ query }) {
  return [
    heading("Accept a slowdown"),
    muted("The slowdowns that match every box that is filled in leave the list, and their times " +
      "become the usual ones. Empty the case to accept all that began with this build."),
    rulingForm("acceptances", "Accept",
      scopeFields(SCOPE.filter((name) => name !== "host"), query)),
  ];
}
