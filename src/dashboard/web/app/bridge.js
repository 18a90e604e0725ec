// JSON-RPC with the chat that shows this page in a frame, as MCP Apps specifies it.

import { CallError } from "../lib/host.js";

const METHOD_NOT_FOUND = -32601;
const ANSWERED = ["ping", "ui/resource-teardown"];

/** @type {Map<number, PromiseWithResolvers<any>>} */
const pending = new Map();
let lastId = 0;

/** @param {object} message */
function post(message) {
  // A sandboxed frame cannot know its parent's origin.
  parent.postMessage({ jsonrpc: "2.0", ...message }, "*");
}

/**
 * @param {string} method
 * @param {object} params
 */
export function notify(method, params) {
  post({ method, params });
}

/**
 * @param {string} method
 * @param {object} params
 */
export function ask(method, params) {
  const answer = Promise.withResolvers();
  pending.set(++lastId, answer);
  post({ id: lastId, method, params });
  return /** @type {Promise<any>} */ (answer.promise);
}

/** @param {Record<string, (params: any) => void>} handlers by method */
export function listen(handlers) {
  addEventListener("message", ({ source, data }) => {
    if (source !== parent || data?.jsonrpc !== "2.0") return;
    const { id, method, params, result, error } = data;
    if (!method) {
      if (error) pending.get(id)?.reject(new CallError(error.message, ""));
      else pending.get(id)?.resolve(result);
      pending.delete(id);
      return;
    }
    handlers[method]?.(params);
    if (id === undefined) return;
    post(
      ANSWERED.includes(method)
        ? { id, result: {} }
        : { id, error: { code: METHOD_NOT_FOUND, message: "Method not found" } },
    );
  });
}
