/** The servers that `.ci/clients` has started, and how to start another on stdio. */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";

export function setting(name: string): string {
  const value = process.env[name];
  assert.ok(value, `${name} is not set: run these tests with .ci/clients`);
  return value;
}

export const identity = { name: "client-tests", version: "1.0.0" };
export const headers = { Authorization: `Bearer ${setting("MCP_API_KEY")}` };
export const url = (path: string): URL => new URL(path, setting("TEST_URL"));
export const launch = {
  command: setting("TEST_BINARY"),
  env: { MCP_DATA_DIR: setting("MCP_DATA_DIR"), MCP_FILE_ROOT: setting("MCP_FILE_ROOT") },
};

/** Writes a file of tasks that the servers may read, and returns its name. */
export async function backlog(count: number): Promise<string> {
  const name = `${randomUUID()}.json`;
  const tasks = Array.from({ length: count }, (_, index) => ({ title: `Imported ${index} from ${name}` }));
  await writeFile(join(setting("MCP_FILE_ROOT"), name), JSON.stringify(tasks));
  return name;
}
