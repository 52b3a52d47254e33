// SVG charts. Positions are percentages, so a chart fills any width and its text keeps its size.
import { h, svg } from "./dom.js";
import { figure } from "./format.js";
import { lookOf } from "./widgets.js";

/** @typedef {{at: number, label: string}} Tick `at` runs from 0 to 1, rightwards or upwards. */
/** @typedef {{x: number, y: number, title: string, status?: string, href?: string}} Point */

/** @param {number} part */
const across = (part) => `${100 * part}%`;
/** @param {number} part */
const up = (part) => across(1 - part);

/**
 * @param {string} description
 * @param {Tick[]} xTicks
 * @param {Tick[]} yTicks
 * @param {Child[]} layers
 */
export function chart(description, xTicks, yTicks, ...layers) {
  return h("div", { class: "chart" }, svg("svg", { role: "group", "aria-label": description },
    yTicks.map(({ at, label }) => [
      svg("line", { class: "rule", x2: "100%", y1: up(at), y2: up(at) }),
      svg("text", { class: "y", dx: -10, dy: 4, y: up(at) }, label),
    ]),
    xTicks.map(({ at, label }) => svg("text", { x: across(at), y: "100%", dy: 20 }, label)),
    layers));
}

/**
 * @param {{x: number, y: number}[]} points
 * @param {string} style
 */
export function line(points, style = "") {
  return svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, svg("polyline",
    { class: `line ${style}`, points: points.map(({ x, y }) => `${x},${1 - y}`).join(" ") }));
}

/**
 * A dot for each point, or its sign if its status is not "pass".
 * @param {Point[]} points
 */
export function dots(points) {
  return points.map(({ x, y, title, status = "pass", href }) => {
    const { tone, sign } = lookOf(status);
    return svg(href ? "a" : "g", { href, tabindex: href && -1 }, svg("title", {}, title),
      status === "pass"
        ? svg("circle", { cx: across(x), cy: up(y), r: 3.5 })
        : svg("text", { class: `sign ${tone}`, x: across(x), y: up(y), dy: 5 }, sign));
  });
}

/**
 * @param {{height: number, title: string, label?: string}[]} items
 * @param {string} tone
 */
export function bars(items, tone = "busy") {
  const slot = 1 / items.length;
  const width = Math.min(0.76 * slot, 0.12);
  return items.map(({ height, title, label }, index) => {
    const shown = height && Math.max(height, 0.02);
    const middle = (index + 0.5) * slot;
    return svg("g", {}, svg("title", {}, title),
      svg("rect", {
        class: tone, rx: 2, x: across(middle - width / 2), width: across(width),
        y: up(shown), height: across(shown),
      }),
      label && svg("text", { x: across(middle), y: up(shown), dy: -5 }, label));
  });
}

/**
 * Where a value lies between two others; the middle if they are equal.
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function share(value, low, high) {
  return high > low ? (value - low) / (high - low) : 0.5;
}

/**
 * The ends and the middle of a range.
 * @param {number} low
 * @param {number} high
 * @param {(value: number) => string} format
 */
export function ticks(low, high, format = figure) {
  const places = high > low ? [0, 0.5, 1] : [0.5];
  return places.map((at) => ({ at, label: format(low + at * (high - low)) }));
}

/**
 * The first of 1, 2, 4, 6, 8 and 10 times a power of ten that reaches it.
 * @param {number} value
 */
export function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value || 1));
  return unit * ([1, 2, 4, 6, 8].find((step) => step * unit >= value) || 10);
}

/** @param {Child[]} children */
export function caption(...children) {
  return h("p", { class: "caption" }, children);
}
