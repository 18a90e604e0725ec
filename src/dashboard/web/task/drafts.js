// Notes and answers that are typed but not sent. They outlive a change of view.

import { h } from "../lib/dom.js";
import { host } from "../lib/host.js";

/** @type {Map<number, string>} */
const drafts = new Map();

/**
 * The field `note` of a form, and a way to empty it once it is sent.
 * @param {number} id
 * @param {Record<string, any>} props
 */
export function draftBox(id, props) {
  const oninput = (/** @type {{ target: HTMLTextAreaElement }} */ event) => drafts.set(id, event.target.value);
  return {
    field: h("textarea", {
      name: "note",
      required: true,
      rows: 2,
      dir: "auto",
      value: drafts.get(id),
      oninput,
      ...props,
    }),
    forget() {
      drafts.delete(id);
      host.draw();
    },
  };
}
