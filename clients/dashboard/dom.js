// The only way that elements are made. Strings become text nodes, and are never parsed as markup.

/**
 * Replaces an element's content. Lists are flattened, and empty children left out.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const content = document.createDocumentFragment();
  /** @param {Child} child */
  const add = (child) => {
    if (Array.isArray(child)) child.forEach(add);
    else if (child) content.append(child);
  };
  add(children);
  element.replaceChildren(content);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function listens for the event of that name.
 * @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  fill(element, children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * A <details> whose content is made when it is first opened.
 * @param {Child} summary
 * @param {boolean} open
 * @param {() => Child} content
 */
export function disclosure(summary, open, content) {
  const body = h("div", {}, open && content());
  const toggle = () => body.hasChildNodes() || fill(body, content());
  return h("details", { open, toggle }, h("summary", {}, summary), body);
}
