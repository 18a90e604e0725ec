// Importing a file: it is checked and shown first, and stored only when the user agrees.

import { form, openDialog, problem, submitButton } from "../lib/dialog.js";
import { focus, h } from "../lib/dom.js";
import { counted, messageOf, number } from "../lib/format.js";
import { host, newRequestKey } from "../lib/host.js";
import { icon, statusIcon } from "../lib/icons.js";
import { chips, options, priorityMark } from "../lib/parts.js";
import { credentials, refusal, unreachable } from "./http.js";
import { UNFILTERED, go, route } from "./route.js";

/** @type {Record<string, string | undefined>} */
const SKIPS = {
  alreadyImported: "imported before",
  deleted: "marked as deleted",
  pullRequests: "pull requests",
  notTasks: "other entries",
};

/**
 * `fetch` cannot report an upload's progress.
 * @param {File} file
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 * @param {(share: number) => void} onProgress
 * @returns {Promise<Imported>}
 */
function send(file, query, signal, onProgress) {
  return new Promise((resolve, reject) => {
    const upload = new XMLHttpRequest();
    upload.open("POST", `import?${query}`);
    Object.entries(credentials()).forEach(([name, value]) => upload.setRequestHeader(name, value));
    upload.upload.onprogress = ({ loaded, total }) => onProgress(total ? loaded / total : 1);
    upload.onload = () =>
      upload.status === 200 ? resolve(JSON.parse(upload.response)) : reject(refusal(upload.status, upload.response));
    upload.onerror = upload.onabort = () => reject(unreachable());
    signal.onabort = () => upload.abort();
    upload.send(file);
  });
}

/**
 * What a file's reader left out or had to guess.
 * @param {FileReport} report
 * @param {boolean} [isOpen]
 */
export function warningList({ skipped = {}, warnings = [] }, isOpen) {
  const lines = [
    ...Object.entries(skipped).map(([reason, count]) => `Left out ${number(count)} ${SKIPS[reason] ?? reason}`),
    ...warnings,
  ];
  const items = lines.map((line) => h("li", null, line));
  return (
    lines.length > 0 &&
    h("details.warnings", { open: isOpen }, h("summary", null, counted(lines.length, "warning")), h("ul", null, items))
  );
}

/** @param {Imported} checked */
function preview(checked) {
  const { totalTasks, format, preview: tasks = [] } = checked;
  const row = (/** @type {Card} */ task) =>
    h(
      "li.row",
      null,
      priorityMark(task),
      statusIcon(task.status),
      h("bdi.clip.title", null, task.title),
      h("span.chips", null, chips(task)),
    );
  const found = [h("b", null, counted(totalTasks, "task")), `, read as ${format}. Nothing is stored yet.`];
  return [
    h("p", null, totalTasks ? found : "The file holds nothing new."),
    tasks.length > 0 && h("ul.rows.preview", null, tasks.map(row)),
    warningList(checked, true),
  ];
}

/**
 * What an ambiguous file needs; the server's refusal names the one to set.
 * @param {{ open: boolean, inert: boolean, oninput: () => void }} props
 */
function readingOptions(props) {
  /** @type {(name: string, placeholder: string) => import("../lib/dom.js").Child} */
  const text = (name, placeholder) =>
    h("label.field", null, name, h("input", { name, placeholder, autocomplete: "off" }));
  const orders = options({ "": "Detect", DMY: "DMY (31/12)", MDY: "MDY (12/31)" });
  return h(
    "details",
    { key: "options", ...props },
    h("summary", null, "How to read it"),
    h(
      "div.fields",
      null,
      h("label.field", null, "dateOrder", h("select", { name: "dateOrder" }, orders)),
      text("columns", "title=Name, dueDate=By"),
      text("values", "DONE=Shipped, HIGH=1"),
      text("encoding", "Detect"),
      text("sheet", "The first"),
      text("format", "Detect"),
    ),
  );
}

/** @param {File} file */
async function importFile(file) {
  const { project = "" } = route();
  const closing = new AbortController();
  const state = {
    sent: /** @type {number | undefined} */ (0),
    fault: "",
    hasFailed: false,
    requestKey: "",
    checked: /** @type {Imported | undefined} */ (undefined),
  };

  /** @param {Partial<typeof state>} changes */
  function show(changes) {
    Object.assign(state, changes);
    dialog.draw();
  }

  /** @param {Record<string, string>} entered */
  async function submit({ columns = "", values = "", ...others }) {
    const dryRun = !state.checked;
    const query = new URLSearchParams(
      Object.entries({ ...others, name: file.name, project, dryRun: String(dryRun) }).filter(([, value]) => value),
    );
    for (const [name, pairs] of Object.entries({ columns, values })) {
      pairs.split(/,\s*(?=\w+=)/).forEach((pair) => pair && query.append(name, pair));
    }
    if (!dryRun) query.set("requestKey", state.requestKey);
    show({ sent: 0, fault: "" });
    try {
      const result = await send(file, query, closing.signal, (sent) => show({ sent }));
      if (dryRun) {
        show({ sent: undefined, checked: result, requestKey: newRequestKey() });
        return focus("import");
      }
      dialog.close();
      go({ ...UNFILTERED, project, view: "imports", task: "" });
    } catch (error) {
      show({ sent: undefined, fault: messageOf(error), hasFailed: true });
    }
  }

  /** @param {() => void} close */
  function view(close) {
    const { sent, fault, checked, hasFailed } = state;
    const isBusy = sent !== undefined;
    return form(
      "editor",
      isBusy && [
        h("p.muted", null, sent < 1 ? "Uploading…" : "Checking every row…"),
        h("progress", { max: 1, "aria-label": "Upload", value: sent }),
      ],
      problem(fault),
      !isBusy && checked && preview(checked),
      readingOptions({ open: hasFailed, inert: isBusy, oninput: () => show({ checked: undefined }) }),
      h(
        "div.actions",
        null,
        h("button.button", { type: "button", onclick: close }, "Cancel"),
        !isBusy &&
          checked?.totalTasks !== 0 &&
          submitButton(checked ? `Import ${counted(checked.totalTasks, "task")}` : "Check again", submit, {
            "data-focus": "import",
          }),
      ),
    );
  }

  const dialog = openDialog(`Import ${file.name} into ${project}`, view, "large");
  submit({});
  await dialog.closed;
  closing.abort();
}

/** @param {FileList | null | undefined} files */
async function importFiles(files) {
  for (const file of [...(files ?? [])]) await importFile(file);
}

export function chooseFileButton() {
  function onclick() {
    const picker = Object.assign(document.createElement("input"), { type: "file", multiple: true });
    picker.onchange = () => importFiles(picker.files);
    picker.click();
  }
  return h("button.button", { onclick }, icon("imports"), "Choose a file");
}

/** Lets files be dropped anywhere on the page. */
export function acceptDrops() {
  /** @param {DragEvent} event */
  function follow(event) {
    if (!event.dataTransfer?.types.includes("Files")) return;
    // Otherwise the browser would leave the page to show the file.
    event.preventDefault();
    const isWelcome = host.canWrite && !document.querySelector("dialog");
    document.body.classList.toggle("dropping", isWelcome && event.type === "dragover");
    if (isWelcome && event.type === "drop") importFiles(event.dataTransfer.files);
  }
  for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) addEventListener(type, follow);
}
