// One task in full, beside the view that it was opened from.

import { mayEndClaim, move } from "../board/moves.js";
import { form, submitButton } from "../lib/dialog.js";
import { focus, h } from "../lib/dom.js";
import { PRIORITIES, STATUSES, ago, counted, messageOf } from "../lib/format.js";
import { CallError, act, host, loadBoard, update } from "../lib/host.js";
import { icon, priorityIcon, statusIcon } from "../lib/icons.js";
import { markdown, prepareMarkdown } from "../lib/markdown.js";
import { avatar, dueChip, emptyState, label, options, person, taskLink, taskRow, toolButton } from "../lib/parts.js";
import { toast } from "../lib/toast.js";
import { draftBox } from "./drafts.js";
import { openEditor } from "./editor.js";
import { dependencyGraph } from "./graph.js";
import { readTask } from "./read.js";
import { timeline } from "./timeline.js";

/** @typedef {import("../lib/dom.js").Child} Child */
/** @typedef {{ task: Task, card: Card, links: Links, parent?: Card, children: Card[] }} Whole */
/** @typedef {{ id: number, whole?: Whole, refusal?: string }} Loaded */

/** Of notes and history, about 40 KB each. */
const PAGES_AT_A_TIME = 5;

/** The task on show, and how much of it was asked for. */
let current = { id: 0, pages: 0, task: /** @type {Task | undefined} */ (undefined) };

/**
 * @param {number} id
 * @returns {Promise<Loaded>}
 */
export async function loadTask(id) {
  try {
    const pages = current.id === id ? current.pages : PAGES_AT_A_TIME;
    const [task, { links }] = await Promise.all([readTask(id, pages), loadBoard({ view: "links", ids: [id] })]);
    const card = links?.levels.flat().find((other) => other.id === id);
    if (!links || !card) return { id };
    const ids = [task.parent ?? [], task.children?.map((child) => child.id) ?? []].flat();
    const texts = [task.description ?? [], task.details ?? [], task.notes.map((note) => note.text)].flat();
    const [family] = await Promise.all([ids.length ? loadBoard({ view: "cards", ids }) : null, prepareMarkdown(texts)]);
    const cards = family?.cards ?? [];
    const [parent, children] = [
      cards.find((other) => other.id === task.parent),
      cards.filter((other) => other.id !== task.parent),
    ];
    return { id, whole: { task, card, links, parent, children } };
  } catch (error) {
    if (!(error instanceof CallError && ["NOT_FOUND", "CONFLICT", "VALIDATION_ERROR"].includes(error.code)))
      throw error;
    return { id, refusal: messageOf(error) };
  }
}

export function editOpenTask() {
  const { id, task } = current;
  if (task && document.querySelector(".panel")) openEditor(task, () => readTask(id, 1));
}

/** @param {number} id */
export function closePanel(id) {
  host.showTask(null);
  focus(`task-${id}`);
}

/** @param {Whole} whole */
async function remove({ task: { id }, card }) {
  if (!(await mayEndClaim(card, `Delete #${id}?`, "Delete")) || !(await act("mcp-tasks-delete", { ids: [id] }))) return;
  host.showTask(null);
  const restore = { label: "Undo", run: () => update(id, { restore: true }) };
  toast(`Deleted #${id}`, { action: restore });
}

/** @param {Whole} whole */
function notice({ task, card }) {
  const { holder } = card;
  if (holder) {
    const takeBack = host.canWrite && h("button.button", { onclick: () => move(card, "TODO") }, "Take back");
    return h(
      "div.notice",
      null,
      avatar(holder.agent),
      h("p", null, h("b", null, holder.agent), ` claimed this ${ago(holder.since)}`),
      takeBack,
    );
  }
  if (task.needsInput)
    return h("div.notice.asking", null, icon("question"), h("p", null, "It waits for an answer, below."));
  return task.notReady && h("div.notice.muted", null, icon("blocked"), h("p", null, `Not ready: ${task.notReady}.`));
}

/** @param {Whole} whole */
function facts({ task, card }) {
  /** @type {(name: string, value: string, names: Record<string, string>, change: (value: any) => unknown) => Child} */
  const choice = (name, value, names, change) => {
    const onchange = (/** @type {{ target: HTMLSelectElement }} */ event) => {
      const chosen = event.target.value;
      // It shows the new value once the server has it.
      event.target.value = value;
      change(chosen);
    };
    return h("select", { "aria-label": name, value, onchange, disabled: !host.canWrite }, options(names));
  };
  /** @type {Record<string, Child>} */
  const rows = {
    Status: [statusIcon(task.status), choice("Status", task.status, STATUSES, (status) => move(card, status))],
    Priority: [
      priorityIcon(task.priority),
      choice("Priority", task.priority, PRIORITIES, (priority) => update(task.id, { priority })),
    ],
    Due: dueChip(task),
    Assignee: task.assignee && person(task.assignee),
    Labels: task.labels?.map(label),
    Paths: task.paths?.map((path) => h("code", null, path)),
    Repeats: task.recurrence,
    Source: task.externalId,
  };
  const given = Object.entries(rows).filter(([, value]) => value);
  return h(
    "dl.facts",
    null,
    given.map(([key, value]) => [h("dt", { key }, key), h("dd", { key }, value)]),
  );
}

/** @param {Task} task */
function noteForm({ id, needsInput }) {
  const name = needsInput ? "Answer" : "Add note";
  const box = draftBox(id, {
    "aria-label": name,
    placeholder: needsInput ? "Write an answer…" : "Leave a note for whoever works on this…",
  });
  const send = async (/** @type {Record<string, string>} */ { note }) => (await update(id, { note })) && box.forget();
  return form("reply", box.field, h("div.actions", null, submitButton(name, send)));
}

/**
 * @param {string} key
 * @param {...Child} content
 */
function section(key, ...content) {
  return h("section", { key }, h("h3.caption", null, key), content);
}

/** @param {Whole} whole */
function body(whole) {
  const { task, links, children } = whole;
  const unlisted = (task.childCount ?? 0) - children.length;
  const readMore = () => {
    current.pages += PAGES_AT_A_TIME;
    host.refresh();
  };
  return [
    h(
      "div.stack",
      null,
      h("h2.name", { dir: "auto" }, task.title),
      task.description && markdown(task.description),
      notice(whole),
      facts(whole),
    ),
    task.details && section("Details", markdown(task.details)),
    links.edges.length > 0 && section("Dependencies", dependencyGraph(task.id, links)),
    children.length > 0 &&
      section(
        "Subtasks",
        h(
          "ul.rows",
          null,
          children.map((child) => taskRow(child)),
        ),
        unlisted > 0 && h("p.nothing", null, `and ${counted(unlisted, "other")}`),
      ),
    section(
      "Activity",
      timeline(task),
      task.hasMore && h("p.nothing", null, h("button.button", { onclick: readMore }, "Show later entries")),
      host.canWrite && noteForm(task),
    ),
  ];
}

/**
 * @param {number} id
 * @param {Loaded | undefined} loaded may still be another task
 */
export function taskPanel(id, loaded) {
  const { whole, refusal } = loaded?.id === id ? loaded : {};
  current = { id, pages: current.id === id ? current.pages : PAGES_AT_A_TIME, task: whole?.task };
  const parent = whole?.parent;
  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.key !== "Escape" || event.isComposing) return;
    event.preventDefault();
    closePanel(id);
  }
  const takeFocus = (/** @type {HTMLElement} */ element) => element.focus({ preventScroll: true });
  return h(
    "aside.panel",
    { "aria-label": `Task ${id}`, onkeydown },
    h(
      "header",
      null,
      h(
        "p.crumbs.line",
        null,
        parent && [taskLink("clip", parent.id, null, h("bdi", null, parent.title)), "›"],
        h("b.number", null, `#${id}`),
      ),
      whole &&
        host.canWrite && [toolButton("edit", "Edit", editOpenTask), toolButton("trash", "Delete", () => remove(whole))],
      toolButton("close", "Close", () => closePanel(id)),
    ),
    h(
      "div.body",
      { key: id, tabindex: 0, mount: takeFocus },
      whole ? body(whole) : refusal && emptyState("search", `#${id} is not here`, refusal),
    ),
  );
}
