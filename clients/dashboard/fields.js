// Form controls, and the bar of filters that is kept in the address.
import { h } from "./dom.js";
import { address, go } from "./route.js";
import { link } from "./widgets.js";

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [hint]
 */
export function field(label, control, hint) {
  control.id = `field-${control.getAttribute("name")}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h("div", { class: "field" }, h("label", { for: control.id }, label), control,
    hint && h("small", { id: `${control.id}-hint` }, hint));
}

/**
 * @param {string} name
 * @param {string} [value]
 * @param {string} [placeholder]
 */
export function input(name, value, placeholder) {
  return h("input", { name, value, placeholder, autocapitalize: "off", spellcheck: "false" });
}

/**
 * @param {string[]} values
 * @param {string} [chosen]
 */
export function options(values, chosen) {
  return values.map((value) => h("option", { value, selected: value === chosen }, value || "All"));
}

/**
 * @param {HTMLFormElement} form
 * @returns {Record<string, string>}
 */
export function valuesOf(form) {
  return Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)]));
}

/**
 * Marks and focuses the control that a refusal points at.
 * @param {HTMLFormElement} form
 * @param {string} pointer
 */
export function blame(form, pointer) {
  for (const control of form.querySelectorAll("[name]")) {
    const guilty = `${pointer}/`.startsWith(`/${control.getAttribute("name")}/`);
    control.setAttribute("aria-invalid", String(guilty));
    if (guilty && control instanceof HTMLElement) control.focus();
  }
}

/**
 * @param {() => void} work
 * @returns {EventListener}
 */
export function instead(work) {
  return (event) => {
    event.preventDefault();
    work();
  };
}

/**
 * @param {string} view
 * @param {Query} query Filters that have no control here are shown too, so none is hidden.
 * @param {Record<string, string[] | string>} controls A filter's choices, or an example of it.
 */
export function filterBar(view, query, controls) {
  const active = Object.keys(query).filter((name) => query[name] && name !== "cursor");
  const fields = [...new Set([...Object.keys(controls), ...active])].map((name) => {
    const offer = controls[name];
    const value = query[name] || "";
    return field(name, Array.isArray(offer)
      ? h("select", { name, change: apply }, options([...new Set(["", ...offer, value])], value))
      : input(name, value, offer));
  });
  const form = h("form", { class: "filters", role: "search", submit: instead(apply) }, fields,
    fields.some((made) => made.querySelector("input")) && h("button", { id: "apply" }, "Apply"),
    active.length > 0 && link(address(view), "Clear"));

  function apply() {
    const typed = Object.entries(valuesOf(form)).map(([name, value]) => [name, value.trim()]);
    go(address(view, null, Object.fromEntries(typed)));
  }
  return form;
}
