import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { promisify } from "node:util";
import { headers, launch, setting, url } from "./setup.ts";

const authorization = ["--header", `Authorization: ${headers.Authorization}`];
const targets = {
  stdio: [launch.command, ...Object.entries(launch.env).flatMap(([name, value]) => ["-e", `${name}=${value}`])],
  http: [url("/mcp").href, ...authorization],
  sse: [url("/sse").href, ...authorization],
};

async function inspect<T>(...args: string[]): Promise<T> {
  // The Inspector keeps files in the home folder.
  const env = { ...process.env, HOME: setting("MCP_FILE_ROOT") };
  const { stdout } = await promisify(execFile)("node_modules/.bin/mcp-inspector", ["--cli", ...args], { env });
  return JSON.parse(stdout) as T;
}

for (const [name, target] of Object.entries(targets)) {
  test(`the Inspector lists and calls tools over ${name}`, async () => {
    const { tools } = await inspect<{ tools: unknown[] }>(...target, "--method", "tools/list", "--strict");
    assert.equal(tools.length, 15);
    const given = ["--tool-arg", `project=${randomUUID()}`, 'tasks=[{"title":"Inspected"}]'];
    const result = await inspect(...target, "--method", "tools/call", "--tool-name", "mcp-tasks", ...given);
    assert.partialDeepStrictEqual(result, { structuredContent: { insertedCount: 1 } });
  });
}
