// The dialog that creates a task or edits one.

import { form, openDialog, problem, submitButton } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { PRIORITIES, STATUSES, messageOf } from "../lib/format.js";
import { host, newRequestKey } from "../lib/host.js";
import { options } from "../lib/parts.js";
import { toast } from "../lib/toast.js";

/** @typedef {Record<string, string>} Values */

const UNSAVED = "This is not saved. Press Esc again to discard it.";

/** @param {string} text */
const items = (text) =>
  text
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean);
/** @param {string} text */
const ids = (text) => text.split(/[\s,#]+/).filter(Boolean);

/**
 * The fields that are not plain text. The server checks them all.
 * @type {Record<string, ((text: string) => unknown) | undefined>}
 */
const READERS = { labels: items, paths: items, blockedBy: ids, parent: (text) => text.replace("#", "") };

/**
 * The lists that are changed by adding and removing, and how those arguments end.
 * @type {Record<string, string | undefined>}
 */
const MERGED = { labels: "Labels", blockedBy: "BlockedBy" };

/** @type {(name: string, text: string) => unknown} */
const read = (name, text) => READERS[name]?.(text) ?? text;

/**
 * @param {Partial<Task>} task
 * @param {string} name
 */
function written(task, name) {
  return [task[/** @type {keyof Task} */ (name)] ?? []].flat().join(", ");
}

/** @param {Partial<Task>} task */
function fields(task) {
  /** @type {(title: string, tag: string, name: string, props?: object, ...choices: import("../lib/dom.js").Child[]) => import("../lib/dom.js").Child} */
  const field = (title, tag, name, props, ...choices) =>
    h(
      "label.field",
      { key: name },
      title,
      h(
        tag,
        { name, value: tag === "select" ? undefined : written(task, name), autocomplete: "off", dir: "auto", ...props },
        choices,
      ),
    );
  const hasMore = ["details", "parent", "blockedBy", "paths", "recurrence"].some((name) => written(task, name));
  return [
    field("Title", "input", "title", { required: true, autofocus: true }),
    field("Description", "textarea", "description"),
    h(
      "div.fields",
      null,
      field("Priority", "select", "priority", {}, options(PRIORITIES, task.priority ?? "MEDIUM")),
      field("Due", "input", "dueDate", { type: "date" }),
      field("Assignee", "input", "assignee"),
      field("Labels", "input", "labels", { placeholder: "api, bug" }),
    ),
    h(
      "details",
      { open: hasMore },
      h("summary", null, "Details and links"),
      h(
        "div.stack",
        null,
        field("Details (Markdown)", "textarea", "details"),
        h(
          "div.fields",
          null,
          field("Parent", "input", "parent", { placeholder: "#12" }),
          field("Blocked by", "input", "blockedBy", { placeholder: "#3, #4" }),
          // Saving a list that was cut to fit would drop its end.
          field("Paths", "input", "paths", { placeholder: "src/api, docs", readonly: task.truncated }),
          field("Repeats", "input", "recurrence", { placeholder: "weekly" }),
        ),
      ),
    ),
  ];
}

/**
 * @param {Values} values
 * @param {Status | undefined} status
 * @param {string} requestKey
 */
async function create(values, status, requestKey) {
  const given = Object.entries(values).filter(([, text]) => text.trim());
  const task = { status, ...Object.fromEntries(given.map(([name, text]) => [name, read(name, text)])) };
  const [id] = (await host.call("mcp-tasks", { tasks: [task], requestKey })).ids;
  toast(`Created #${id}`, { action: { label: "Open", run: () => host.showTask(id) } });
}

/**
 * Sends only what the user changed, so that what agents did meanwhile stays.
 * @param {Values} changed
 * @param {Task} seen the task as the user knows it
 * @param {Task} current
 */
async function save(changed, seen, current) {
  const names = Object.keys(changed);
  const clashes = names.filter((name) => !MERGED[name] && written(seen, name) !== written(current, name));
  if (clashes.length) {
    Object.assign(seen, Object.fromEntries(clashes.map((name) => [name, Reflect.get(current, name)])));
    throw new Error(`Someone else changed the ${clashes.join(" and ")} meanwhile. Save again to replace their change.`);
  }
  const clear = names.filter((name) => !changed[name]?.trim());
  const set = Object.entries(changed).flatMap(([name, text]) => {
    if (clear.includes(name)) return [];
    if (!MERGED[name]) return [[name, read(name, text)]];
    const [old, fresh] = /** @type {[string[], string[]]} */ ([read(name, written(seen, name)), read(name, text)]);
    return [
      [`add${MERGED[name]}`, fresh.filter((item) => !old.includes(item))],
      [`remove${MERGED[name]}`, old.filter((item) => !fresh.includes(item))],
    ];
  });
  const update = { id: current.id, ...Object.fromEntries(set), clear, expectedVersion: current.version };
  if (names.length) await host.call("mcp-tasks-update", { updates: [update] });
}

/**
 * @param {Partial<Task>} task a stored task, or what a new one starts with
 * @param {() => Promise<Task>} [reread] reads the stored task again
 */
export function openEditor(task, reread) {
  const seen = /** @type {Task} */ ({ ...task });
  const requestKey = newRequestKey();
  let fault = "";

  /** @param {Values} values */
  function changes(values) {
    return Object.fromEntries(Object.entries(values).filter(([name, text]) => text !== initial[name]));
  }

  /** @param {Values} values */
  async function submit(values) {
    try {
      await (reread ? save(changes(values), seen, await reread()) : create(values, task.status, requestKey));
      dialog.close();
      await host.refresh();
    } catch (error) {
      fault = messageOf(error);
      dialog.draw();
    }
  }

  const place = task.status && task.status !== "TODO" ? ` · ${STATUSES[task.status]}` : "";
  const dialog = openDialog(
    reread ? `Edit #${task.id}` : `New task${place}`,
    (close) =>
      form(
        "editor",
        fields(task),
        problem(fault),
        h(
          "div.actions",
          null,
          h("button.button", { type: "button", onclick: close }, "Cancel"),
          submitButton(reread ? "Save" : "Create task", submit),
        ),
      ),
    "large",
  );
  const entered = () =>
    /** @type {Values} */ (Object.fromEntries(new FormData(dialog.element.querySelector("form") ?? undefined)));
  // Read back from the fields, which normalise line breaks.
  const initial = entered();
  dialog.element.oncancel = (event) => {
    if (!Object.keys(changes(entered())).length || fault === UNSAVED) return;
    event.preventDefault();
    fault = UNSAVED;
    dialog.draw();
  };
}
