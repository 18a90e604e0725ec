// The inbox: tasks that wait for a person.

import { move } from "../board/moves.js";
import { form, submitButton } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { capped } from "../lib/format.js";
import { host, loadBoard, update } from "../lib/host.js";
import { markdown, prepareMarkdown } from "../lib/markdown.js";
import { dueChip, emptyState, person, priorityMark, taskLink, taskNumber, when } from "../lib/parts.js";
import { toast } from "../lib/toast.js";
import { draftBox } from "../task/drafts.js";
import { link, listOf } from "../page/route.js";

const SHOWN = 50;

/** @param {Question} question */
function entry({ task, note }) {
  const box = draftBox(task.id, { "aria-label": `Answer to #${task.id}`, placeholder: "Write an answer…" });
  /** @param {Record<string, string>} values */
  async function answer({ note: text }) {
    const result = await update(task.id, { note: text });
    if (!result) return;
    box.forget();
    toast(result.unblocked.includes(task.id) ? `Answered. #${task.id} is ready for an agent` : `Answered #${task.id}`);
  }
  const reason = note?.kind === "FAILED" ? h("span.chip.late", null, "Keeps failing") : h("span.muted", null, "asks");
  return h(
    "li.box.question",
    { key: task.id },
    taskLink(
      "row",
      task.id,
      null,
      priorityMark(task),
      taskNumber(task.id),
      h("bdi.clip.title", null, task.title),
      dueChip(task),
    ),
    note
      ? h("div.said", null, h("p.byline", null, person(note.author), reason, when(note.at)), markdown(note.text))
      : h("p.said.muted", null, "It waits for a person, and no question was left."),
    host.canWrite &&
      form(
        "reply",
        box.field,
        h(
          "div.actions",
          null,
          h("button.button.quiet", { type: "button", onclick: () => move(task, "CANCELLED") }, "Cancel the task"),
          submitButton("Answer", answer),
        ),
      ),
  );
}

/** @type {import("./index.js").View} */
export const inboxView = {
  title: "Inbox",
  icon: "inbox",
  key: "i",
  async load() {
    const board = await loadBoard({ view: "inbox", limit: SHOWN });
    await prepareMarkdown(board.questions?.flatMap(({ note }) => note?.text ?? []) ?? []);
    return board;
  },
  draw({ questions = [], needsInput }) {
    if (!questions.length) {
      return emptyState(
        "inbox",
        "Nothing needs you",
        "When an agent has a question, or a task keeps failing, it waits here.",
      );
    }
    return h(
      "div.page",
      null,
      h("ul.stack", null, questions.map(entry)),
      needsInput > questions.length &&
        link("button.quiet", listOf({ show: "needsInput" }), null, `See all ${capped(needsInput)}`),
    );
  },
};
