// A spec as JSON that means what the daemon sent, and as the commands that run it again.
import { token } from "./api.js";
import { fill, h } from "./dom.js";
import { field, input } from "./fields.js";
import { action, muted, row } from "./widgets.js";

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
 * @param {string} command
 * @param {Child[]} actions
 */
function commandBlock(command, ...actions) {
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

/**
 * The token is named, never shown.
 * @param {object} spec
 * @param {Child[]} actions
 */
export function curlBlock(spec, ...actions) {
  const url = new URL("v1/jobs", location.href).href;
  const header = token() ? ' -H "Authorization: Bearer $KEVAL_TOKEN"' : "";
  return commandBlock(`curl ${shellQuote(url)}${header} -d ${shellQuote(specJson(spec))}`, actions);
}

/**
 * What names a job to `keval replay`: its id where its tensors must be fetched, or else its spec.
 * @param {Spec} spec
 * @param {string | false} id
 */
function operand(spec, id) {
  const server = new URL(".", location.href).href.replace(/\/$/, "");
  return id ? `--server ${shellQuote(server)} ${shellQuote(id)}` : shellQuote(specJson(spec));
}

/**
 * For a job that this daemon can judge, but whose tensors curl wouldn't send.
 * @param {Spec} spec
 * @param {string} id
 */
export function kevalBlock(spec, id) {
  return commandBlock(`keval replay ${operand(spec, id)}`);
}

let prompts = 0;

/**
 * For a kernel that this daemon lacks. There is no line until the reader has named the kernel, as
 * none would work.
 * @param {Spec} spec
 * @param {string | false} id Given if the job has stored tensors.
 * @param {string | undefined} host
 */
export function kernelPrompt(spec, id, host) {
  const isExternal = /^external(:|$)/.test(spec.backend);
  const entry = input(`kernel-${++prompts}`, "", isExternal ? "./on_board.sh {dir}" : "./mine.so");
  const line = h("div", { class: "contents" });
  const flags = isExternal ? "--local --exec" : "--plugin";
  entry.addEventListener("input", () => fill(line, entry.value.trim() &&
    commandBlock(`keval replay ${flags} ${shellQuote(entry.value.trim())} ${operand(spec, id)}`)));
  return [
    muted(isExternal
      ? `${spec.backend} ran outside the daemon, so it can't be run again from here.`
      : `This daemon lacks the plugin ${spec.backend}, which ran on ${host || "another host"}.`,
    " Name the kernel, for a command to run beside the hardware."),
    field(isExternal ? "Command that runs the kernel" : "Plugin's file", entry),
    line,
  ];
}
