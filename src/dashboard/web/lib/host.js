// What the board and the task panel need from whatever shows them: the dashboard page, or a chat.

import { messageOf } from "./format.js";
import { toast } from "./toast.js";

/**
 * @typedef {object} Host
 * @property {(tool: string, input: object) => Promise<any>} call Calls a tool in the project on show.
 * @property {(texts: string[]) => Promise<Markup[][]>} parseMarkdown
 * @property {() => Promise<void>} refresh Reloads what is on show.
 * @property {() => void} draw
 * @property {(id: number | null) => void} showTask
 * @property {(id: number) => string} taskUrl
 * @property {boolean} canWrite
 */

/** Filled in by the entry point. */
export const host = /** @type {Host} */ ({});

export class CallError extends Error {
  /**
   * @param {string} message
   * @param {string} code
   */
  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

/**
 * The structured result of a tool call; throws its error.
 * @param {ToolResult} result
 */
export function unwrap(result) {
  if (!result.isError) return result.structuredContent;
  const text = result.content?.[0]?.text ?? "";
  // A chat host words its own refusals as plain text.
  const { error, code } = text.startsWith("{") ? JSON.parse(text) : { error: text, code: "" };
  throw new CallError(error, code);
}

/** With it, sending a write again after a lost answer stores nothing twice. `randomUUID` would need HTTPS. */
export function newRequestKey() {
  return crypto.getRandomValues(new BigUint64Array(2)).join("-");
}

/**
 * @param {BoardInput} input
 * @returns {Promise<Board>}
 */
export function loadBoard(input) {
  return host.call("mcp-tasks-board", input);
}

/**
 * Makes a change and shows its effect, or says why it was refused.
 * @param {string} tool
 * @param {object} input
 * @returns {Promise<any>} the tool's result; nothing if it was refused
 */
export async function act(tool, input) {
  const result = await host.call(tool, input).catch((error) => toast(messageOf(error), { isError: true }));
  await host.refresh();
  return result;
}

/**
 * @param {number} id
 * @param {object} changes
 */
export function update(id, changes) {
  return act("mcp-tasks-update", { updates: [{ id, ...changes }] });
}
