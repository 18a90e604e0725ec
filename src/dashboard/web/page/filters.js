// Search and filters: the controls, and the tasks that they select.

import { h } from "../lib/dom.js";
import { PRIORITIES, STATUSES } from "../lib/format.js";
import { host, loadBoard } from "../lib/host.js";
import { icon } from "../lib/icons.js";
import { options } from "../lib/parts.js";
import { focusFirstTask } from "../board/keys.js";
import { UNFILTERED, go, isFiltered, route } from "./route.js";

const TYPING_PAUSE_MS = 150;
const SHOWS = { ready: "Ready", claimed: "Claimed", needsInput: "Needs input", overdue: "Overdue" };

let typing = 0;

/**
 * @param {object} input more arguments for `mcp-tasks-find`
 * @returns {Promise<{ ids: number[], nextCursor?: string }>}
 */
export async function find(input) {
  const { q, show = "", status, priority, label, assignee, job } = route();
  const filters = { query: q?.trim(), status, priority, labels: label && [label], assignee, jobId: job };
  const flag = Object.hasOwn(SHOWS, show) && { [show]: true };
  const { tasks, nextCursor } = await host.call("mcp-tasks-find", { ...filters, ...flag, ...input });
  return { ids: tasks.map((/** @type {Card} */ task) => task.id), nextCursor };
}

/** @param {number[]} ids */
export function loadCards(ids) {
  return loadBoard({ view: "cards", ids });
}

/**
 * A text field that follows the address, except while it is being typed in.
 * @param {"q" | "label" | "assignee"} name
 * @param {Record<string, any>} props
 */
function field(name, props) {
  /** @param {Event & { target: HTMLInputElement }} event */
  function oninput({ target }) {
    clearTimeout(typing);
    typing = setTimeout(() => go({ [name]: target.value }, { replace: !!route()[name] }), TYPING_PAUSE_MS);
  }
  return h("input", { value: route()[name], oninput, autocomplete: "off", spellcheck: "false", ...props });
}

/** @param {KeyboardEvent & { target: HTMLInputElement }} event */
function leaveSearch(event) {
  if (event.isComposing || (event.key !== "Enter" && event.key !== "ArrowDown")) return;
  event.preventDefault();
  const id = event.key === "Enter" && /^#(\d+)$/.exec(event.target.value.trim())?.[1];
  if (!id) return focusFirstTask();
  clearTimeout(typing);
  event.target.value = "";
  go({ q: "", task: id });
}

/**
 * @param {"show" | "status" | "priority"} name
 * @param {string} title
 * @param {Record<string, string>} choices
 */
function choice(name, title, choices) {
  const value = route()[name] ?? "";
  const onchange = (/** @type {{ target: HTMLSelectElement }} */ event) => go({ [name]: event.target.value });
  const props = { key: name, class: value && "set", "aria-label": title, value, onchange };
  return h("select.filter", props, options({ "": value ? "Any" : title, ...choices }));
}

/**
 * @param {Card[]} cards their labels and assignees are suggested
 * @param {{ withStatus: boolean }} options
 */
export function filterBar(cards, { withStatus }) {
  /** @type {(name: "label" | "assignee", title: string, seen: (string | undefined)[]) => import("../lib/dom.js").Child} */
  const named = (name, title, seen) => [
    field(name, {
      key: name,
      class: `filter${route()[name] ? " set" : ""}`,
      list: `${name}s`,
      placeholder: title,
      "aria-label": title,
    }),
    h(
      "datalist",
      { key: name, id: `${name}s` },
      [...new Set(seen)].sort().map((value) => value && h("option", { value })),
    ),
  ];
  const search = { type: "search", placeholder: "Search, or #12", "aria-label": "Search", "data-focus": "search" };
  return h(
    "div.filters",
    { role: "search" },
    h("label.search", null, icon("search"), field("q", { ...search, onkeydown: leaveSearch }), h("kbd", null, "/")),
    choice("show", "State", SHOWS),
    (withStatus || route().status) && choice("status", "Status", STATUSES),
    choice("priority", "Priority", PRIORITIES),
    named(
      "label",
      "Label",
      cards.flatMap((card) => card.labels ?? []),
    ),
    named(
      "assignee",
      "Assignee",
      cards.map((card) => card.assignee),
    ),
    route().job && h("span.filter.set", null, "From one import"),
    isFiltered() && h("button.button.quiet", { onclick: () => go(UNFILTERED) }, "Clear"),
  );
}
