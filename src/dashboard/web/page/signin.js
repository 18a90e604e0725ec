// The page for someone who is not signed in.

import { form, problem, submitButton } from "../lib/dialog.js";
import { h } from "../lib/dom.js";

/**
 * @param {string} refusal why the last attempt failed
 * @param {(key: string) => Promise<void>} submit
 */
export function signInPage(refusal, submit) {
  const key = { name: "key", type: "password", required: true, pattern: "[ -~]+", autocomplete: "current-password" };
  return h(
    "main.signin",
    null,
    form(
      "stack",
      h("img", { src: "assets/icon.svg", alt: "", width: 40, height: 40 }),
      h("h1", null, "Sign in to your tasks"),
      h("p.muted", null, "Open the link that ", h("code", null, "serve"), " printed, or paste a key."),
      h(
        "label.field",
        null,
        "API key",
        h("input", { ...key, mount: (/** @type {HTMLElement} */ input) => input.focus() }),
      ),
      problem(refusal),
      submitButton("Sign in", (values) => submit(values.key?.trim() ?? "")),
      h("p.muted.small", null, "No key? Make one with ", h("code", null, "mcp-task-server key create NAME")),
    ),
  );
}
