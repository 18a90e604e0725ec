// Shows Markdown that the server has parsed into a tree. No HTML is ever parsed, here or there.

import { h } from "./dom.js";
import { host } from "./host.js";

const REMEMBERED = 500;

/** @type {Map<string, Markup[]>} */
const parsed = new Map();

/**
 * Parses those of `texts` that are new, for `markdown` to show.
 * @param {string[]} texts
 */
export async function prepareMarkdown(texts) {
  if (parsed.size > REMEMBERED) [...parsed.keys()].forEach((text) => texts.includes(text) || parsed.delete(text));
  const fresh = texts.filter((text) => !parsed.has(text));
  if (!fresh.length) return;
  (await host.parseMarkdown(fresh)).forEach((tree, index) => parsed.set(fresh[index] ?? "", tree));
}

/**
 * Text that has not been parsed is shown as it was written.
 * @param {string} text
 */
export function markdown(text) {
  const tree = parsed.get(text);
  return h("div.prose", { dir: "auto", class: !tree && "verbatim" }, tree?.map(element) ?? text);
}

/**
 * @param {Markup} node
 * @returns {import("./dom.js").Child}
 */
function element(node) {
  if (typeof node === "string") return node;
  const { tag, href, start, children = [] } = node;
  if (tag === "checked" || tag === "unchecked") {
    return h("input", { type: "checkbox", disabled: true, checked: tag === "checked", "aria-label": "Done" });
  }
  // A heading inside a task is not a part of the page's own outline.
  if (tag === "heading") return h("p.heading", null, children.map(element));
  const link = href && { href, target: "_blank", rel: "noopener noreferrer" };
  const scrolls = (tag === "pre" || tag === "table") && { tabindex: 0 };
  return h(tag, { start, ...link, ...scrolls }, children.map(element));
}
