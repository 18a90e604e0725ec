// The server's event feed. A browser allows six connections to a host, so all tabs share one stream.

import { request } from "./http.js";

/** @typedef {{ name: string, data?: { project?: string } }} FeedEvent */

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 3000;

/**
 * Gives `receive` each event until `signal` fires, and `disconnected` whenever the stream is down.
 * @param {number} heartbeatSeconds
 * @param {AbortSignal} signal
 * @param {(event: FeedEvent) => void} receive
 */
export function follow(heartbeatSeconds, signal, receive) {
  const tabs = new BroadcastChannel("feed");
  tabs.onmessage = (message) => receive(message.data);
  signal.addEventListener("abort", () => tabs.close());

  /** @param {FeedEvent} event */
  function share(event) {
    if (signal.aborted) return;
    tabs.postMessage(event);
    receive(event);
  }

  async function lead() {
    let wait = FIRST_RETRY_MS;
    while (!signal.aborted) {
      await read(heartbeatSeconds, signal, (event) => {
        wait = FIRST_RETRY_MS;
        share(event);
      }).catch(() => {});
      share({ name: "disconnected" });
      await new Promise((resolve) => setTimeout(resolve, wait * (0.5 + Math.random())));
      wait = Math.min(2 * wait, LONGEST_RETRY_MS);
    }
  }

  // Locks exist only on HTTPS and loopback; elsewhere each tab has a stream of its own.
  if (isSecureContext) navigator.locks.request("feed", lead);
  else lead();
}

/**
 * Reads one stream to its end. `EventSource` cannot send the proof header, nor tell a refusal from an outage.
 * @param {number} heartbeatSeconds
 * @param {AbortSignal} signal
 * @param {(event: FeedEvent) => void} receive
 */
async function read(heartbeatSeconds, signal, receive) {
  // A link that died while the laptop slept says nothing, not even goodbye.
  const silence = new AbortController();
  const watch = () => setTimeout(() => silence.abort(), (heartbeatSeconds + 10) * 1000);
  let watchdog = watch();
  const response = await request("events", { signal: AbortSignal.any([signal, silence.signal]) });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
    clearTimeout(watchdog);
    watchdog = watch();
    const blocks = (unread + chunk.value).split("\n\n");
    unread = blocks.pop() ?? "";
    for (const block of blocks) {
      const [name, data] = [/(?:^|\n)event: ?([^\n]*)/, /(?:^|\n)data: ?([^\n]*)/].map(
        (field) => field.exec(block)?.[1],
      );
      if (name && data) receive({ name, data: JSON.parse(data) });
    }
  }
}
