// The failing cases, by board.
import { h } from "./dom.js";
import { caseName, count, plural } from "./format.js";
import { groupBy, moveFocus } from "./grid.js";
import { address, caseAddress } from "./route.js";
import { hostsIn } from "./targets.js";
import { link, mark, muted, row } from "./widgets.js";

/** With more boards, their names are written upwards. */
const LEVEL_HEADINGS = 10;

/**
 * @param {MatrixRow} item
 * @param {Board} board
 * @param {string | null} status
 */
function cell(item, { target, host }, status) {
  if (!status) return h("td", {}, muted("·"));
  const href = caseAddress({ ...item, target });
  const title = `${caseName(item)} on ${host}: ${status}`;
  return h("td", {}, mark(status, { href, title, tabindex: -1 }));
}

/**
 * A silent board is marked, as its passes are old.
 * @param {Board[]} boards
 * @param {Board[]} silent
 */
function headings(boards, silent) {
  return h("thead", {},
    h("tr", {}, h("td"), groupBy(boards, (board) => board.target).map((group) =>
      h("th", { scope: "colgroup", colspan: group.length }, group[0].target))),
    h("tr", {}, h("td"), boards.map(({ target, host }) => h("th", { scope: "col" },
      link(address("cases", null, { status: "failing", target, host }), host),
      silent.some((board) => board.target === target && board.host === host) &&
        h("div", {}, mark("silent"))))));
}

/**
 * @param {Morning} morning
 * @param {Query} filters
 */
export function matrixOf({ matrix, silent }, filters) {
  const { boards, cases, board_count: boardCount, case_count: caseCount } = matrix;
  const several = new Set(cases.map((item) => item.backend)).size > 1;
  const made = h("table", { class: `grid matrix${boards.length <= LEVEL_HEADINGS ? " few" : ""}`,
    keydown: moveFocus }, headings(boards, hostsIn(silent)),
    h("tbody", {}, cases.map((item) => h("tr", {},
      h("th", { scope: "row" }, caseName(item), several && muted(` ${item.backend}`)),
      boards.map((board, index) => cell(item, board, item.cells[index]))))));
  const first = made.querySelector("tbody a");
  if (first instanceof HTMLElement) first.tabIndex = 0;
  return [
    h("div", { class: "scroll" }, made),
    row(["failing", "passing", "flaky", "waived"].map((name) => muted(mark(name), ` ${name}`)),
      muted(mark("outdated"), " passed before the break"),
      muted(mark("cleared"), " failed, but a later build passed elsewhere"),
      muted(mark("silent"), " silent board"), muted("· not run")),
    (cases.length < caseCount || boards.length < boardCount) && row(
      muted(`This shows ${count(cases.length)} of ${plural(caseCount, "case")}, on ` +
        `${count(boards.length)} of ${plural(boardCount, "board")}. Choose a target, or see`),
      link(address("cases", null, { ...filters, status: "failing", waived: "false" }), "all cases"),
      link(address("targets"), "all boards")),
  ];
}
