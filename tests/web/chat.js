// A chat host: the `ext-apps` package's bridge, around a sandboxed frame that may load nothing.

import assert from "node:assert/strict";

import { AppBridge, RESOURCE_MIME_TYPE, getToolUiResourceUri } from "@modelcontextprotocol/ext-apps/app-bridge";

/** What MCP Apps tells hosts to apply when a resource names no domains. */
const POLICY =
  "default-src 'none'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; img-src 'self' data:";

/**
 * Calls `mcp-tasks-board` as a model would, and shows its result.
 * @param {import("./harness.js").Page} page
 * @param {import("@modelcontextprotocol/client").Client} client
 * @param {{ relaysCalls: boolean }} abilities
 */
export async function showBoard(page, client, { relaysCalls }) {
  const tool = (await client.listTools()).tools.find(({ name }) => name === "mcp-tasks-board");
  const [resource] = (await client.readResource({ uri: getToolUiResourceUri(tool ?? {}) ?? "" })).contents;
  assert(resource && "text" in resource && resource.mimeType === RESOURCE_MIME_TYPE);

  // The bridge runs here, beside its client; the page only passes messages on.
  /** @type {import("@modelcontextprotocol/client").Transport} */
  const transport = {
    start: async () => {},
    close: async () => {},
    send: (message) => page.evaluate((json) => frames[0]?.postMessage(JSON.parse(json), "*"), JSON.stringify(message)),
  };
  await page.exposeFunction("toBridge", (/** @type {any} */ message) => transport.onmessage?.(message));
  const abilities = relaysCalls ? { serverTools: {} } : {};
  const bridge = new AppBridge(client, { name: "chat", version: "1" }, abilities, { hostContext: { theme: "dark" } });
  const initialized = new Promise((resolve) => (bridge.oninitialized = resolve));
  const size = new Promise((resolve) => (bridge.onsizechange = resolve));
  await bridge.connect(transport);

  await page.setContent(
    `<meta http-equiv="Content-Security-Policy" content="${POLICY}">
     <script>onmessage = (event) => toBridge(event.data)</script>
     <iframe title="Board" sandbox="allow-scripts" width="760" height="520" style="border: 0"></iframe>`,
  );
  await page.locator("iframe").evaluate((frame, html) => frame.setAttribute("srcdoc", html), resource.text);
  await initialized;
  await bridge.sendToolInput({ arguments: {} });
  await bridge.sendToolResult(await client.callTool({ name: "mcp-tasks-board", arguments: {} }));
  const frame = page.frames()[1];
  assert(frame);
  return { bridge, frame, size: await size };
}
