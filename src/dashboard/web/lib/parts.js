// The small pieces that every view shows tasks and people with.

import { h } from "./dom.js";
import { PRIORITIES, STATUSES, age, ago, day, isOverdue, moment } from "./format.js";
import { host } from "./host.js";
import { icon, priorityIcon, statusIcon } from "./icons.js";

/** @typedef {import("./dom.js").Child} Child */

const LABELS_SHOWN = 3;

/**
 * The same colour for the same name, everywhere.
 * @param {string} name
 */
function tint(name) {
  const hash = [...name].reduce((sum, character) => (sum * 31 + (character.codePointAt(0) ?? 0)) % 9973, 7);
  // The golden angle sets `agent-1` far from `agent-2`.
  return { "--hue": String(Math.round(hash * 137.5) % 360) };
}

/** @param {string} name */
export function avatar(name) {
  // Agents that chose no name all start alike.
  const initials = name.replace(/^agent-/, "").match(/[\p{L}\p{N}]{1,2}/u)?.[0] ?? "?";
  return h("span.avatar", { style: tint(name), "data-initials": initials, "aria-hidden": "true" });
}

/** @param {string} name */
export function person(name) {
  return h("span.person", { title: name }, avatar(name), h("span.clip", null, name));
}

/** @param {string} name */
export function label(name) {
  return h("span.chip.label", { style: tint(name) }, h("span.clip", null, name));
}

/** @param {string} time */
export function when(time) {
  return h("time.muted", { datetime: time, title: moment(time) }, ago(time));
}

/** @param {number} id */
export function taskNumber(id) {
  return h("span.number", null, `#${id}`);
}

/**
 * Whether a click should open its link here, and not in another tab.
 * @param {MouseEvent} event
 */
export function isPlainClick(event) {
  return !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
}

/**
 * A link that opens the task's panel.
 * @param {string} classes
 * @param {number} id
 * @param {Record<string, any> | null} props
 * @param {...Child} content
 */
export function taskLink(classes, id, props, ...content) {
  /** @param {MouseEvent} event */
  function onclick(event) {
    if (!isPlainClick(event)) return;
    event.preventDefault();
    host.showTask(id);
  }
  return h(`a.${classes}`, { key: id, href: host.taskUrl(id), onclick, ...props }, content);
}

/** @param {Card} card */
export function taskTitle(card) {
  return [statusIcon(card.status, STATUSES[card.status]), taskNumber(card.id), h("bdi.clip.title", null, card.title)];
}

/** @param {Card} card */
export function priorityMark(card) {
  return priorityIcon(card.priority, `${PRIORITIES[card.priority]} priority`);
}

/** @param {Card} card */
export function stateChip({ state }) {
  if (state === "needsInput") return h("span.chip.asking", null, icon("question"), "Needs input");
  if (state === "blocked") return h("span.chip", null, icon("blocked"), "Blocked");
  if (state === "waiting") return h("span.chip", null, icon("subtasks"), "Has subtasks");
  return state === "importing" && h("span.chip", null, icon("imports"), "Importing");
}

/** @param {{ status: Status, dueDate?: string | null }} task */
export function dueChip(task) {
  if (!task.dueDate) return null;
  const isLate = isOverdue(task);
  const meaning = h("span.unseen", null, isLate ? "Overdue since " : "Due ");
  return h("span.chip", { class: isLate && "late" }, icon("calendar"), meaning, day(task.dueDate));
}

/** @param {Card} card */
export function chips(card) {
  const labels = card.labels ?? [];
  const hidden = labels.length - LABELS_SHOWN + (card.moreLabels ?? 0);
  return [
    stateChip(card),
    dueChip(card),
    labels.slice(0, LABELS_SHOWN).map(label),
    hidden > 0 && h("span.chip", null, `+${hidden}`),
  ];
}

/**
 * The agent at work on it, else the person whom it is assigned to.
 * @param {Card} card
 */
export function owner({ holder, assignee }) {
  if (!holder) return assignee && person(assignee);
  const since = h("span.held", { title: `Claimed ${moment(holder.since)}` }, age(holder.since));
  return h("span.holder", null, person(holder.agent), since);
}

/**
 * One task on one line.
 * @param {Card} card
 * @param {Record<string, any>} [props]
 */
export function taskRow(card, props) {
  const link = taskLink(
    "row",
    card.id,
    props ?? null,
    priorityMark(card),
    taskTitle(card),
    h("span.chips", null, chips(card)),
    owner(card),
  );
  return h("li", { key: card.id }, link);
}

/**
 * @param {import("./icons.js").IconName} picture
 * @param {string} title
 * @param {...Child} advice
 */
export function emptyState(picture, title, ...advice) {
  return h("div.empty", null, icon(picture), h("h2", null, title), h("p.muted", null, advice));
}

/**
 * @param {import("./icons.js").IconName} picture
 * @param {string} name
 * @param {() => unknown} onclick
 */
export function toolButton(picture, name, onclick) {
  return h("button.tool", { key: picture, type: "button", "aria-label": name, title: name, onclick }, icon(picture));
}

/**
 * The options of a `select`.
 * @param {Record<string, string>} names by value
 * @param {string} [first] the one selected at first
 */
export function options(names, first) {
  return Object.entries(names).map(([value, name]) =>
    h("option", { key: value, value, selected: value === first }, name),
  );
}
