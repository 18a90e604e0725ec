import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { Client, SSEClientTransport, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { backlog, headers, identity, launch, url } from "./setup.ts";
import { workflow } from "./workflow.ts";

const transports = {
  stdio: () => new StdioClientTransport(launch),
  http: () => new StreamableHTTPClientTransport(url("/mcp"), { requestInit: { headers } }),
  sse: () => new SSEClientTransport(url("/sse"), { requestInit: { headers } }),
};

const cases = [
  ["stdio", "auto", "2026-07-28"],
  ["http", "auto", "2026-07-28"],
  ["stdio", "legacy", "2025-11-25"],
  ["http", "legacy", "2025-11-25"],
  ["sse", "legacy", "2025-11-25"],
] as const;

for (const [transport, mode, revision] of cases) {
  test(`TypeScript 2.x over ${transport}, revision ${revision}`, async (context) => {
    const client = new Client(identity, { versionNegotiation: { mode } });
    context.after(() => client.close());
    await client.connect(transports[transport]());
    assert.equal(client.getNegotiatedProtocolVersion(), revision);
    await workflow({
      client,
      callTool: (params, onprogress) => client.callTool(params, { onprogress }),
      async follow(uri) {
        const changed = new Promise<void>((resolve) =>
          client.setNotificationHandler("notifications/resources/updated", () => resolve()),
        );
        await (mode === "legacy" ? client.subscribeResource({ uri }) : client.listen({ resourceSubscriptions: [uri] }));
        return { changed };
      },
    });
  });
}

for (const transport of ["stdio", "http"] as const) {
  test(`TypeScript 2.x follows an import as a task over ${transport}`, async (context) => {
    const tasks = new TasksClientExtension();
    const client = new Client(identity, { versionNegotiation: { mode: "auto" }, extensions: [tasks] });
    context.after(() => client.close());
    await client.connect(transports[transport]());
    await client.listTools();
    const given = { project: randomUUID(), filePath: await backlog(3000) };
    const started = await tasks.callTool({ name: "mcp-tasks-from-file", arguments: given });
    assert.equal(started.kind, "task");
    const ended = await tasks.waitFor(started.task.taskId);
    assert.equal(ended.status, "completed");
    assert.partialDeepStrictEqual(ended.result.structuredContent, { status: "COMPLETED", totalTasks: 3000 });
  });
}
