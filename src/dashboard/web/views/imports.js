// Import jobs, running and past.

import { confirmed } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { counted, duration, number } from "../lib/format.js";
import { act, host, loadBoard } from "../lib/host.js";
import { icon, statusIcon } from "../lib/icons.js";
import { when } from "../lib/parts.js";
import { toast } from "../lib/toast.js";
import { link, listOf } from "../page/route.js";
import { chooseFileButton, warningList } from "../page/upload.js";

/** Below this, the time is mostly overhead. */
const TASKS_FOR_A_RATE = 1000;

/** @type {Record<Job["status"], [name: string, look: Status]>} */
const STATES = {
  PENDING: ["Waiting", "TODO"],
  RUNNING: ["Running", "IN_PROGRESS"],
  COMPLETED: ["Completed", "DONE"],
  FAILED: ["Failed", "CANCELLED"],
  CANCELLED: ["Cancelled", "CANCELLED"],
};

/**
 * @param {Job} job
 * @param {string} name
 * @param {boolean} undo
 */
async function takeOut({ jobId, totalTasks }, name, undo) {
  const consequence = `Its ${counted(totalTasks, "task")} will be taken out. Those edited, claimed or linked to since are kept.`;
  if (
    !(await confirmed(
      `${undo ? "Undo" : "Cancel"} the import of ${name}?`,
      consequence,
      undo ? "Undo import" : "Cancel import",
    ))
  )
    return;
  const result = await act("mcp-job-cancel", { jobId, undo });
  if (result)
    toast(`Took out ${counted(result.removed, "task")}${result.kept ? ` and kept ${number(result.kept)}` : ""}`);
}

/** @param {Job} job */
function figures({ status, totalTasks, processedTasks, durationMs, tasksPerSecond, agent }) {
  const isStoring = status === "RUNNING" || status === "PENDING";
  const hasRate = tasksPerSecond && totalTasks >= TASKS_FOR_A_RATE && (isStoring || status === "COMPLETED");
  const parts = [
    isStoring ? `${number(processedTasks)} of ${counted(totalTasks, "task")}` : counted(totalTasks, "task"),
    status === "COMPLETED" && durationMs !== null && duration(durationMs),
    hasRate && `${number(tasksPerSecond)} a second`,
    `by ${agent}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

/** @param {Job} job */
function entry(job) {
  const { jobId, status, report = {} } = job;
  const name = report.file ?? "a file";
  const [state, look] = STATES[status];
  const isRunning = status === "RUNNING" || status === "PENDING";
  const isComplete = status === "COMPLETED";
  return h(
    "li.box.job",
    { key: jobId },
    h(
      "header",
      null,
      statusIcon(look),
      h("h3.clip", null, name),
      h("span.chip", { class: status === "FAILED" && "late" }, state),
      when(job.createdAt),
    ),
    isRunning && h("progress", { max: job.totalTasks, value: job.processedTasks, "aria-label": `Progress of ${name}` }),
    h(
      "div.line.wrap",
      null,
      h("p.what.muted", null, figures(job)),
      isComplete && link("button.quiet", listOf({ job: jobId }), null, "Show tasks"),
      host.canWrite &&
        (isRunning || isComplete) &&
        h(
          "button.button",
          { key: isComplete, onclick: () => takeOut(job, name, isComplete) },
          isComplete ? "Undo" : "Cancel",
        ),
    ),
    job.errorMessage && h("p", { class: status === "FAILED" ? "problem" : "muted" }, job.errorMessage),
    warningList(report),
  );
}

/** @type {import("./index.js").View} */
export const importsView = {
  title: "Imports",
  icon: "imports",
  key: "m",
  load: () => loadBoard({ view: "jobs", limit: 30 }),
  draw: ({ jobs = [] }) =>
    h(
      "div.page.stack",
      null,
      host.canWrite &&
        h(
          "div.dropzone",
          null,
          icon("file"),
          h(
            "div.what",
            null,
            h("h2", null, "Drop a file anywhere on the page"),
            h("p.muted", null, "CSV, Excel, JSON, Markdown, or another tracker's export. You see a preview first."),
          ),
          chooseFileButton(),
        ),
      jobs.length ? h("ul.stack", null, jobs.map(entry)) : h("p.nothing", null, "No file has been imported yet."),
    ),
};
