// What an empty project shows: how to get the first tasks in.

import { h } from "../lib/dom.js";
import { host } from "../lib/host.js";
import { icon } from "../lib/icons.js";
import { toolButton } from "../lib/parts.js";
import { toast } from "../lib/toast.js";
import { link, route } from "../page/route.js";
import { projectChanges } from "../page/shell.js";
import { chooseFileButton } from "../page/upload.js";
import { openEditor } from "../task/editor.js";

const CLIENTS = {
  "claude-code": "Claude Code",
  cursor: "Cursor",
  vscode: "VS Code",
  codex: "Codex",
  gemini: "Gemini CLI",
};

let client = "claude-code";

/**
 * A project's name may hold anything, and the command goes into a shell.
 * @param {string} word
 */
function shellQuoted(word) {
  return /^[\w.-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** @param {string} text */
function copyable(text) {
  const copy = () => navigator.clipboard.writeText(text).then(() => toast("Copied"));
  return h("div.copyable", null, h("code", null, text), isSecureContext && toolButton("copy", "Copy", copy));
}

/** @param {[string, string]} entry */
function clientButton([name, title]) {
  function onclick() {
    client = name;
    host.draw();
  }
  return h("button.button.quiet", { "aria-pressed": String(name === client), onclick }, title);
}

/** @param {string[]} projects */
export function welcome(projects) {
  const { project = "" } = route();
  const others = projects.filter((name) => name !== project);
  return h(
    "div.page.welcome",
    null,
    h("h2", null, "No tasks in ", h("bdi", null, project), " yet"),
    h("p.muted", null, "Connect an agent, and watch here as it plans, claims and finishes the work."),
    h(
      "ol.steps",
      null,
      h(
        "li",
        null,
        h("h3", null, "Connect your agent"),
        h("div.line.wrap", null, Object.entries(CLIENTS).map(clientButton)),
        copyable(`mcp-task-server connect ${client} --project=${shellQuoted(project)}`),
        h(
          "p.muted.small",
          null,
          "A client on HTTP connects to ",
          h("code", null, new URL("mcp", location.href).href),
          " with a key.",
        ),
      ),
      h(
        "li",
        null,
        h("h3", null, "Give it work"),
        copyable("Plan this feature as tasks, then claim and finish them one by one."),
      ),
      host.canWrite &&
        h(
          "li",
          null,
          h("h3", null, "Or bring your own"),
          h(
            "p.muted",
            null,
            "Drop a CSV, a Markdown checklist, or an export from Jira, Linear or GitHub anywhere on this page.",
          ),
          h(
            "div.line",
            null,
            chooseFileButton(),
            h("button.button", { onclick: () => openEditor({}) }, icon("plus"), "Write a task"),
          ),
        ),
    ),
    others.length > 0 &&
      h(
        "div.line.wrap",
        null,
        h("span.muted", null, "There are tasks in"),
        others
          .slice(0, 8)
          .map((name) => link("button", projectChanges(name), { key: name }, h("span.clip", null, name))),
      ),
  );
}
