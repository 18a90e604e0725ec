import assert from "node:assert/strict";
import { test } from "node:test";

import { agent, card, closeDatabase, dashboard, dropFile, goTo, loaded, press, serve, uncommitted } from "./harness.js";

const server = await serve();

test("an agent's claim and question appear with no reload, and the answer reaches it", async (t) => {
  const worker = await agent("claude-1", "asking");
  const page = await dashboard(t, `${server.url}/?project=asking`);
  await page.getByText("No tasks in asking yet").waitFor();
  const [id] = await worker.create({ title: "Pick a port" });
  await card(page, "To do", "Pick a port").waitFor();
  const { claimId } = await worker.call("mcp-tasks-claim");
  await card(page, "In progress", "Pick a port").getByText("claude-1").waitFor();

  await worker.call("mcp-tasks-finish", { claimId, outcome: "NEEDS_INPUT", result: "Is **8080** free?" });
  await page.waitForFunction(() => document.title.startsWith("(1)"));
  await goTo(page, "Inbox");
  assert.equal(await page.locator(".question strong").textContent(), "8080");
  const waiting = worker.call("mcp-tasks-claim", { waitSeconds: 45 });
  await page.getByLabel(`Answer to #${id}`).pressSequentially("No, take ");
  // An update while someone types keeps both the text and the focus.
  await worker.call("mcp-tasks-update", { updates: [{ id, title: "Choose a port" }] });
  await page.getByText("Choose a port").waitFor();
  await page.keyboard.type("9090");
  await page.keyboard.press("Control+Enter");
  await page.getByText("Nothing needs you").waitFor();
  assert.match(JSON.stringify(await waiting), /No, take 9090/);
});

test("a claim can be taken back, and then its holder cannot finish", async (t) => {
  const worker = await agent("codex-1", "holding");
  const [id] = await worker.create({ title: "Stuck" });
  const { claimId } = await worker.call("mcp-tasks-claim");
  const page = await dashboard(t, `${server.url}/?project=holding&view=agents`);
  await page.getByRole("heading", { name: "codex-1" }).waitFor();
  await press(page, `Take back #${id}`);
  await press(page.getByRole("dialog"), "Take back");
  await page.getByText("No agent holds a task").waitFor();
  await page.locator(".activity").getByText("put back").waitFor();
  assert.equal((await worker.get(id)).ready, true);
  await assert.rejects(worker.call("mcp-tasks-finish", { claimId }), /CONFLICT/);
});

test("a dropped CSV is previewed, then imported with live progress, and can be undone", async (t) => {
  const { call, create } = await agent("checker", "importing");
  const [id = 0] = await create({ title: "Already here" });
  const total = async () => (await call("mcp-tasks-summary")).totalCount - 1;
  const page = await dashboard(t, `${server.url}/?project=importing`);
  const rows = Array.from({ length: 30_000 }, (_, row) => `Row ${row},high`);
  await dropFile(page, "backlog.csv", ["title,priority", ...rows].join("\n"));
  await page.getByRole("dialog").getByText("Row 0").waitFor();
  assert.equal(await total(), 0);

  // Holding the id of its last row stops the import part of the way, however fast the machine is.
  const release = await uncommitted(
    `INSERT INTO mcp_tasks.tasks SELECT (jsonb_populate_record(t, '{"id": ${id + rows.length}}')).*
     FROM mcp_tasks.tasks t WHERE id = ${id}`,
  );
  await press(page, "Import 30,000 tasks");
  await page.getByText(/^[1-9][\d,]* of 30,000 tasks/).waitFor();
  assert.notEqual(await page.getByRole("progressbar", { name: "Progress of backlog.csv" }).getAttribute("value"), "0");
  release();
  await page.locator(".job").getByText("Completed").waitFor();
  await page.getByText(/^30,000 tasks · .* a second/).waitFor();
  assert.equal(await total(), 30_000);

  await press(page, "Undo");
  await press(page, "Undo import");
  await page.getByText("Took out 30,000 tasks").waitFor();
  assert.equal(await total(), 0);
});

test("an ambiguous file asks for what it needs", async (t) => {
  const { call } = await agent("checker", "ambiguous");
  const page = await dashboard(t, `${server.url}/?project=ambiguous`);
  await dropFile(page, "dates.csv", "title,due\nPay,03/04/2031\n");
  await page.getByRole("alert").getByText("dateOrder").waitFor();
  await page.getByLabel("dateOrder").selectOption("DMY");
  await press(page, "Check again");
  await press(page, "Import 1 task");
  await page.locator(".job").getByText("Completed").waitFor();
  assert.equal((await call("mcp-tasks-list")).tasks[0].dueDate, "2031-04-03");
});

test("while the server is down the page says so, and afterwards it shows what it missed", async (t) => {
  const [first, worker] = await Promise.all([serve(), agent("claude-1", "restarting")]);
  await worker.create({ title: "Before" });
  const page = await dashboard(t, `${first.url}/?project=restarting`);
  await first.stop();
  await page.getByRole("status").getByText("Reconnecting…").waitFor();
  await worker.create({ title: "Meanwhile" });

  await serve("--port", first.port);
  await card(page, "To do", "Meanwhile").waitFor();
  await page.getByText("Reconnecting…").waitFor({ state: "detached" });
  await worker.create({ title: "After" });
  await card(page, "To do", "After").waitFor();
});

test("while the database is down nobody is signed out, and a task being written is kept", async (t) => {
  const page = await dashboard(t, `${server.url}/?project=outage`);
  const reopen = closeDatabase();
  t.after(reopen);
  await page.getByRole("status").getByText("Reconnecting…").waitFor();
  await press(page, "New task");
  await page.getByLabel("Title").fill("Patient");
  await press(page, "Create task");
  await page.getByRole("dialog").getByRole("alert").waitFor();

  reopen();
  await page.getByText("Reconnecting…").waitFor({ state: "detached" });
  await press(page, "Create task");
  await card(page, "To do", "Patient").waitFor();
});

test("more tabs than a browser has connections all stay live, also when the one that holds the stream closes", async (t) => {
  const worker = await agent("claude-1", "tabs");
  const first = await dashboard(t, `${server.url}/?project=tabs`);
  const tabs = [first];
  for (let count = 0; count < 6; count++) {
    const tab = await first.context().newPage();
    await tab.goto(first.url());
    await loaded(tab);
    tabs.push(tab);
  }
  await tabs.pop()?.close();
  await worker.create({ title: "Everywhere" });
  await Promise.all(tabs.map((tab) => card(tab, "To do", "Everywhere").waitFor({ timeout: 15_000 })));
});
