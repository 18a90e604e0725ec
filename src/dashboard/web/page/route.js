// The address holds all that is on show: project, view, filters and the open task.

import { h } from "../lib/dom.js";
import { isPlainClick } from "../lib/parts.js";

const FILTERS = /** @type {const} */ (["q", "show", "status", "priority", "label", "assignee", "job"]);

/** @typedef {Partial<Record<"project" | "view" | "task" | (typeof FILTERS)[number], string>>} Route */

/** Fired on `window` when the address has changed. */
export const NAVIGATED = "navigated";

/** Changes that clear every filter. @type {Route} */
export const UNFILTERED = Object.fromEntries(FILTERS.map((name) => [name, ""]));

addEventListener("popstate", () => dispatchEvent(new Event(NAVIGATED)));

/** @returns {Route} */
export function route() {
  return Object.fromEntries(new URLSearchParams(location.search));
}

export function isFiltered() {
  return FILTERS.some((name) => route()[name]);
}

/** Differs whenever another set of tasks is asked for. */
export function selection() {
  const { project, ...rest } = route();
  return JSON.stringify([project, ...FILTERS.map((name) => rest[name])]);
}

/** @param {Route} changes an empty value removes its name */
export function urlWith(changes) {
  return `?${new URLSearchParams(Object.entries({ ...route(), ...changes }).filter(([, value]) => value))}`;
}

/**
 * @param {Route} changes
 * @param {{ replace?: boolean }} [options]
 */
export function go(changes, { replace } = {}) {
  const url = urlWith(changes);
  history[replace || url === location.search ? "replaceState" : "pushState"](null, "", url);
  dispatchEvent(new Event(NAVIGATED));
}

/**
 * @param {string} classes
 * @param {Route} changes
 * @param {Record<string, any> | null} props
 * @param {...import("../lib/dom.js").Child} content
 */
export function link(classes, changes, props, ...content) {
  /** @param {MouseEvent} event */
  function onclick(event) {
    if (!isPlainClick(event)) return;
    event.preventDefault();
    go(changes);
  }
  return h(`a.${classes}`, { href: urlWith(changes), onclick, ...props }, content);
}

/**
 * The changes that lead to the list, with only these filters.
 * @param {Route} filters
 * @returns {Route}
 */
export function listOf(filters) {
  return { ...UNFILTERED, view: "list", task: "", ...filters };
}
