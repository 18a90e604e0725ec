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

  /** @param {AbortSignal} ended */
  async function lead(ended) {
    let wait = FIRST_RETRY_MS;
    /** @param {FeedEvent} event */
    function share(event) {
      if (ended.aborted) return;
      if (event.name === "connected") wait = FIRST_RETRY_MS;
      tabs.postMessage(event);
      receive(event);
    }
    while (!ended.aborted) {
      await read(heartbeatSeconds, ended, share).catch(() => {});
      share({ name: "disconnected" });
      await new Promise((resolve) => setTimeout(resolve, wait * (0.5 + Math.random())));
      wait = Math.min(2 * wait, LONGEST_RETRY_MS);
    }
  }

  let term = new AbortController();

  /** @param {boolean} atOnce takes the stream from the tab that has it, or else waits for that tab to close */
  function stand(atOnce) {
    term.abort();
    term = new AbortController();
    const ended = AbortSignal.any([signal, term.signal]);
    // Locks exist only on HTTPS and loopback; elsewhere each tab has a stream of its own.
    if (!isSecureContext) return void lead(ended);
    navigator.locks
      .request("feed", atOnce ? { steal: true } : { signal: ended }, () => lead(ended))
      .catch(() => ended.aborted || stand(false));
  }

  // The tab in front leads, because a phone suspends the others.
  document.addEventListener("visibilitychange", () => document.hidden || stand(true), { signal });
  stand(!document.hidden);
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
