// A spec as JSON that means what the daemon sent, and as a shell command.
import { token } from "./api.js";
import { h } from "./dom.js";
import { action, row } from "./widgets.js";

/**
 * JSON.stringify drops the sign of zero, and writes 1e20 as an integer too large to be read.
 * @param {string} _name
 * @param {unknown} value
 */
function keepNumber(_name, value) {
  if (Object.is(value, -0)) return "-0.0";
  return typeof value === "number" && Math.abs(value) >= 2 ** 53 ? value.toExponential() : value;
}

/**
 * In printable ASCII, so that nothing in a label can hide from a reader or act on a terminal.
 * @param {object} spec
 */
export function specJson(spec) {
  return JSON.stringify(spec, keepNumber).replace(/[^ -~]/g, (unit) =>
    `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** @param {string} text */
function shellQuote(text) {
  return `'${text.replace(/'/g, "'\\''")}'`;
}

/**
 * The token is named, never shown.
 * @param {object} spec
 * @param {Child[]} actions
 */
export function curlBlock(spec, ...actions) {
  const url = new URL("v1/jobs", location.href).href;
  const header = token() ? ' -H "Authorization: Bearer $KEVAL_TOKEN"' : "";
  const command = `curl ${shellQuote(url)}${header} -d ${shellQuote(specJson(spec))}`;
  const status = h("span", { class: "muted", role: "status" });
  const copy = () => navigator.clipboard.writeText(command).then(() => {
    status.textContent = "Copied.";
  });
  // Browsers offer the clipboard only on loopback and HTTPS. A click selects the line anywhere.
  return [
    h("pre", { class: "command" }, command),
    row(isSecureContext && action("Copy", copy), actions, status),
  ];
}
