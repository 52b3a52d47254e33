// Draws the view that the address names.
import { Problem, token } from "./api.js";
import { caseView } from "./case.js";
import { fill, h } from "./dom.js";
import { gridView } from "./grid.js";
import { jobView } from "./job.js";
import { casesView, jobsView, runsView } from "./lists.js";
import { overview } from "./overview.js";
import { address, currentRoute, refresh } from "./route.js";
import { acceptView, retireView, rulingsView, waiveView } from "./rulings.js";
import { runView } from "./run.js";
import { slowdownsView } from "./slowdowns.js";
import { submitView } from "./submit.js";
import { targetsView } from "./targets.js";
import { tokenForm, tokenView } from "./token.js";
import { heading, link, muted, notice, row } from "./widgets.js";

const VIEWS = new Map(Object.entries({
  "": overview, cases: casesView, "cases/ID": caseView, runs: runsView, "runs/ID": runView,
  jobs: jobsView, "jobs/ID": jobView, submit: submitView, token: tokenView, ops: gridView,
  targets: targetsView, waivers: rulingsView, waive: waiveView, retire: retireView,
  slowdowns: slowdownsView, accept: acceptView,
}));

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
let visit = new AbortController();
/** @type {string | undefined} */
let shownView;

/** @type {View} */
async function unknownView() {
  throw new Problem("The dashboard has no such page.", 404);
}

/** @param {Error} error */
function errorState(error) {
  const status = error instanceof Problem ? error.status : 0;
  const why = h("div", { role: "alert" }, notice("fail", error.message));
  if (status === 401)
    return [heading("This daemon needs a token"), token() && why, tokenForm(refresh)];
  if (status === 404) return [heading("Not found"), why, link(address(""), "To the overview")];
  return [heading("This couldn't be loaded"), why, row(h("button", { click: refresh }, "Retry"))];
}

/**
 * A control that is drawn again keeps the focus. Otherwise the reader starts at the heading.
 * @param {Child} content
 * @param {string} view
 */
function present(content, view) {
  const focused = view === shownView && document.activeElement && document.activeElement.id;
  fill(main, content);
  main.setAttribute("aria-busy", "false");
  const title = /** @type {HTMLElement} */ (main.querySelector("h1"));
  document.title = `${title.textContent} · kevald`;
  if (shownView !== undefined) ((focused && document.getElementById(focused)) || title).focus();
  shownView = view;
}

async function show() {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const { view, id, query } = currentRoute();
  for (const tab of document.querySelectorAll("nav a"))
    tab.setAttribute("aria-current", tab.getAttribute("href") === address(view) ? "page" : "false");
  main.setAttribute("aria-busy", "true");
  const draw = VIEWS.get(id ? `${view}/ID` : view) || unknownView;
  const content = await draw({ id, query, signal }).catch(errorState);
  if (!signal.aborted) present(content, view);
}

addEventListener("hashchange", show);
// The link to the present page changes no address, but should still bring it up to date.
for (const tab of document.querySelectorAll("header a"))
  tab.addEventListener("click", () => tab.getAttribute("href") === location.hash && refresh());
fill(main, muted("Loading…"));
show();
