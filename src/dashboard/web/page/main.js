// The dashboard page: signs in, then keeps the view in the address current.

import { gliding } from "../board/glide.js";
import { h, render } from "../lib/dom.js";
import { capped, messageOf, setClock } from "../lib/format.js";
import { CallError, host, loadBoard } from "../lib/host.js";
import { emptyState } from "../lib/parts.js";
import { refresher } from "../lib/refresher.js";
import { loadTask, taskPanel } from "../task/panel.js";
import { currentView } from "../views/index.js";
import { welcome } from "../views/welcome.js";
import { follow } from "./feed.js";
import { filterBar } from "./filters.js";
import { PROOF, SIGNED_OUT, callTool, readSession, request, signIn } from "./http.js";
import { NAVIGATED, go, route, urlWith } from "./route.js";
import { applyTheme, sidebar, titleBar } from "./shell.js";
import { onShortcut } from "./shortcuts.js";
import { signInPage } from "./signin.js";
import { acceptDrops } from "./upload.js";

/** Ages, leases and "today" change with no event. */
const IDLE_REFRESH_MS = 30_000;
const START_RETRY_MS = 2000;
const PASSING_FAULTS = ["UNAVAILABLE", "RATE_LIMIT_EXCEEDED"];

const root = /** @type {HTMLElement} */ (document.getElementById("root"));
const state = {
  /** Null when signed out; undefined until that is known. @type {Session | null | undefined} */
  session: undefined,
  refusal: "",
  isFeedDown: false,
  /** Why the last load failed, if trying again may help. */
  outage: "",
  /** Why it failed, if not. */
  fault: "",
  /** @type {string[]} */
  projects: [],
  /** @type {Awaited<ReturnType<typeof load>> | undefined} */
  shown: undefined,
};
let feed = new AbortController();

function openTaskId() {
  return Number(route().task) || null;
}

async function load() {
  const [view, id] = [currentView(), openTaskId()];
  const [board, task] = await Promise.all([view.load(), id ? loadTask(id) : undefined]);
  return { view, board, task };
}

/** @param {unknown} error */
function isPassing(error) {
  return error instanceof CallError && PASSING_FAULTS.includes(error.code);
}

const page = refresher(
  load,
  (loaded) => {
    setClock(loaded.board);
    Object.assign(state, { shown: loaded, outage: "", fault: "" });
    gliding(draw);
  },
  (error) => {
    state[isPassing(error) ? "outage" : "fault"] = messageOf(error);
    draw();
    return isPassing(error);
  },
);

const projectList = refresher(
  () => callTool("mcp-tasks-board", { view: "projects" }),
  (board) => {
    state.projects = board.projects;
    draw();
  },
  isPassing,
);

/** @param {Session} session */
function workspace(session) {
  const view = currentView();
  const shown = state.shown?.board.project === route().project?.trim() ? state.shown : undefined;
  const board = shown?.view === view ? shown.board : undefined;
  const outage = state.outage || (state.isFeedDown ? "The event feed is down." : "");
  const isNew =
    shown && view.isFilterable && !shown.board.importing && !Object.values(shown.board.counts).some(Boolean);
  const cards = board?.cards ?? board?.columns?.flatMap((column) => column.tasks) ?? [];
  const content = () => {
    if (state.fault) return emptyState("warning", "This cannot be shown", state.fault);
    return isNew ? welcome(state.projects) : board && view.draw(board);
  };
  const id = openTaskId();
  return h(
    "div.shell",
    { class: id && "with-panel" },
    sidebar(session, state.projects, shown?.board, !outage),
    h(
      "main.sheet",
      { class: outage && "stale" },
      titleBar(outage),
      view.isFilterable && !isNew && filterBar(cards, { withStatus: view.icon === "list" }),
      h("div.content", { key: view.title, "aria-busy": String(!board && !state.fault) }, content()),
    ),
    id && taskPanel(id, shown?.task),
  );
}

function draw() {
  const { session, shown } = state;
  const waiting = session && shown?.board.needsInput ? `(${capped(shown.board.needsInput)}) ` : "";
  document.title = session ? `${waiting}${currentView().title} · ${route().project}` : "Tasks";
  if (session) render(root, workspace(session));
  else if (session === null)
    render(
      root,
      signInPage(state.refusal, (key) => enter({ key })),
    );
  else render(root, state.outage && h("main.signin", null, emptyState("refresh", "Reconnecting…", state.outage)));
}

/** @param {import("./feed.js").FeedEvent} event */
function receive({ name, data }) {
  const project = data?.project;
  if (name === "connected" || name === "disconnected") {
    state.isFeedDown = name === "disconnected";
    draw();
  }
  if (name === "disconnected" || name === "heartbeat") return;
  if (name === "connected" || (project && !state.projects.includes(project))) projectList.soon();
  if (!project || project === route().project) page.soon();
}

/** The server's own project may be an empty one, named after the folder that `serve` ran in. */
async function firstProject() {
  const { project, projects = [] } = await loadBoard({ view: "projects" });
  return (
    [localStorage.getItem("project"), project].find((name) => name && projects.includes(name)) ?? projects[0] ?? project
  );
}

async function start() {
  try {
    const session = await readSession();
    const project = route().project || (await firstProject());
    Object.assign(state, { session, refusal: "", outage: "" });
    host.canWrite = session.access !== "read";
    feed.abort();
    feed = new AbortController();
    follow(session.heartbeatSeconds, feed.signal, receive);
    go({ project }, { replace: true });
    projectList.now();
  } catch (error) {
    if (isPassing(error)) {
      state.outage = messageOf(error);
      setTimeout(start, START_RETRY_MS);
    } else if (!(error instanceof CallError && error.code === SIGNED_OUT)) {
      Object.assign(state, { session: null, refusal: messageOf(error) });
    }
    draw();
  }
}

/** @param {Parameters<typeof signIn>[0]} credential */
async function enter(credential) {
  // Someone who opens a used link may be signed in already.
  await signIn(credential).catch((error) => (state.refusal = messageOf(error)));
  await start();
}

/** Takes the one-time token out of the address, and so out of the history. */
function takeLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("signin");
  if (token) history.replaceState(null, "", location.pathname + location.search);
  return token && enter({ token });
}

Object.assign(
  host,
  /** @satisfies {import("../lib/host.js").Host} */ ({
    call: (tool, input) => callTool(tool, { project: route().project, ...input }),
    parseMarkdown: async (json) => (await request("dashboard/markdown", { json })).json(),
    refresh: page.now,
    draw: () => gliding(draw),
    showTask: (id) => go({ task: String(id ?? "") }),
    taskUrl: (id) => urlWith({ task: String(id) }),
    canWrite: false,
  }),
);

addEventListener(NAVIGATED, () => {
  if (!state.session) return;
  localStorage.setItem("project", route().project ?? "");
  draw();
  page.now();
});
addEventListener(SIGNED_OUT, () => {
  if (state.session === null) return;
  feed.abort();
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  Object.assign(state, { session: null, shown: undefined, projects: [], fault: "" });
  host.canWrite = false;
  draw();
});
addEventListener("storage", ({ key }) => (key === PROOF ? start() : applyTheme()));
addEventListener("hashchange", takeLink);
addEventListener("keydown", (event) => state.session && onShortcut(event));
document.addEventListener("visibilitychange", () => state.session && !document.hidden && page.now());
setInterval(() => state.session && page.soon(), IDLE_REFRESH_MS);
acceptDrops();
applyTheme();
if (!takeLink()) start();
