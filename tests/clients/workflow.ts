/** What an agent does with the server, through either version of the TypeScript client. */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { backlog } from "./setup.ts";

type Arguments = Record<string, unknown>;
type Progress = (progress: { progress: number }) => void;

/** The calls that the two versions share. */
interface CommonClient {
  listTools(): Promise<{ tools: { name: string }[] }>;
  getPrompt(params: { name: string; arguments: Record<string, string> }): Promise<{ messages: unknown[] }>;
  readResource(params: { uri: string }): Promise<{ contents: object[] }>;
  complete(params: {
    ref: { type: "ref/resource"; uri: string };
    argument: { name: string; value: string };
  }): Promise<{ completion: { values: string[] } }>;
}

export interface Agent {
  client: CommonClient;
  callTool(params: { name: string; arguments: Arguments }, onprogress?: Progress): Promise<Arguments>;
  /** Subscribes to a resource. `changed` resolves at its next update. */
  follow(uri: string): Promise<{ changed: Promise<unknown> }>;
}

interface Claim {
  claimId: string;
  task: { id: number };
}

async function call<T>(agent: Agent, name: string, given: Arguments, onprogress?: Progress): Promise<T> {
  const result = await agent.callTool({ name, arguments: given }, onprogress);
  const [{ text }] = result.content as [{ text: string }];
  assert.ok(!result.isError, text);
  return JSON.parse(text) as T;
}

async function loadAndPage(agent: Agent, project: string): Promise<void> {
  assert.equal((await call<{ title: string }>(agent, "mcp-schema-tasks", {})).title, "Task");
  const statuses = ["TODO", "IN_PROGRESS", "DONE", "todo"];
  const tasks = Array.from({ length: 1000 }, (_, index) => ({
    title: `Task ${index}: “größer” 任务`,
    status: statuses[index % 4],
    ...(index % 3 === 0 && { dueDate: "2031-03-01", labels: ["dated"] }),
  }));
  await call(agent, "mcp-tasks", { project, tasks });
  const summary = await call<{ countByStatus: object }>(agent, "mcp-tasks-summary", { project });
  assert.deepEqual(summary.countByStatus, { TODO: 500, IN_PROGRESS: 250, DONE: 250 });

  const titles: string[] = [];
  for (let page = 0; page < 4; page++) {
    const listed = await call<{ tasks: { title: string }[] }>(agent, "mcp-tasks-list", {
      project,
      page,
      pageSize: 300,
    });
    titles.push(...listed.tasks.map((task) => task.title));
  }
  assert.deepEqual(
    titles,
    tasks.map((task) => task.title),
  );
}

async function importFile(agent: Agent, project: string): Promise<void> {
  const reports: number[] = [];
  const given = { project, filePath: await backlog(3000), waitSeconds: 45 };
  const job = await call<Arguments>(agent, "mcp-tasks-from-file", given, ({ progress }) => reports.push(progress));
  assert.deepEqual([job.status, job.totalTasks], ["COMPLETED", 3000]);
  assert.ok(reports.length > 0, "no progress was reported");
  await call(agent, "mcp-job-status", { jobId: job.jobId });
  assert.equal((await call<Arguments>(agent, "mcp-job-cancel", { jobId: job.jobId, undo: true })).removed, 3000);
}

async function claimAndFinish(agent: Agent): Promise<void> {
  const labels = [randomUUID()];
  const tasks = [
    { key: "design", title: "Design it", labels },
    { title: "Build it", blockedBy: ["design"], labels },
  ];
  const { ids } = await call<{ ids: [number, number] }>(agent, "mcp-tasks", { tasks });
  const uri = `task://${ids[0]}`;
  const { changed } = await agent.follow(uri);
  const claim = await call<Claim>(agent, "mcp-tasks-claim", { labels });
  assert.equal(claim.task.id, ids[0]);
  await changed;
  const finished = await call<Arguments>(agent, "mcp-tasks-finish", { claimId: claim.claimId, result: "Drawn" });
  assert.deepEqual(finished.unblocked, [ids[1]]);
  assert.match(JSON.stringify((await agent.client.readResource({ uri })).contents), /DONE/);

  const argument = { name: "id", value: String(ids[1]) };
  const { completion } = await agent.client.complete({ ref: { type: "ref/resource", uri: "task://{id}" }, argument });
  assert.ok(completion.values.includes(argument.value));
  await call(agent, "mcp-tasks-update", { updates: [{ id: ids[1], note: "Next" }] });
  await call(agent, "mcp-tasks-get", { ids, history: true });
  assert.equal((await call<{ tasks: unknown[] }>(agent, "mcp-tasks-find", { query: "build", labels })).tasks.length, 1);
  await call(agent, "mcp-tasks-delete", { ids });
}

export async function workflow(agent: Agent): Promise<void> {
  // Listing also makes the client check each later result against its tool's output schema.
  assert.equal((await agent.client.listTools()).tools.length, 15);
  const project = randomUUID();
  await call(agent, "mcp-help", {});
  await loadAndPage(agent, project);
  await importFile(agent, project);
  await claimAndFinish(agent);
  assert.ok(!(await agent.callTool({ name: "mcp-tasks-board", arguments: { project } })).isError);
  const prompt = await agent.client.getPrompt({ name: "task-report-template", arguments: { format: "detailed" } });
  assert.equal(prompt.messages.length, 1);
  const refused = await agent.callTool({ name: "mcp-tasks", arguments: { tasks: [{ title: " " }] } });
  assert.equal(refused.isError, true);
  assert.match(JSON.stringify(refused.content), /VALIDATION_ERROR/);
}
