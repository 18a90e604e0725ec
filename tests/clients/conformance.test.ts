/** The official conformance suite, against the runtime's fixtures and against the product. */

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { describe, test } from "node:test";
import { setting } from "./setup.ts";

function conforms(server: string, ...args: string[]): Promise<void> {
  const all = ["server", "--url", `${setting(server)}/mcp`, ...args];
  return new Promise((resolve, reject) =>
    execFile("node_modules/.bin/conformance", all, (error, output) =>
      error ? reject(new assert.AssertionError({ message: output })) : resolve(),
    ),
  );
}

/** Scenarios that are not scored, or that need no fixture, have to be asked for one by one. */
const scenarios = {
  TEST_FIXTURES_URL: {
    "2026-07-28": [
      "tasks-lifecycle",
      "tasks-capability-negotiation",
      "tasks-wire-fields",
      "tasks-request-state-removal",
      "tasks-request-headers",
      "tasks-required-task-error",
    ],
  },
  TEST_KEYLESS_URL: {
    "2025-11-25": [
      "server-initialize",
      "ping",
      "logging-set-level",
      "tools-list",
      "resources-list",
      "prompts-list",
      "server-session-lifecycle",
      "server-sse-multiple-streams",
      "dns-rebinding-protection",
    ],
    "2026-07-28": [
      "tools-list",
      "resources-list",
      "prompts-list",
      "caching",
      "sep-2164-resource-not-found",
      "input-required-result-unsupported-methods",
      "http-header-validation",
      "server-sse-multiple-streams",
      "dns-rebinding-protection",
    ],
  },
};

describe("conformance", { concurrency: 3 }, () => {
  for (const revision of ["2026-07-28", "2025-11-25"]) {
    const exceptions = ["--expected-failures", `not-applicable-${revision}.yml`];
    test(`every scored scenario of ${revision}`, () =>
      conforms("TEST_FIXTURES_URL", "--requirements", revision, ...exceptions));
  }
  for (const [server, revisions] of Object.entries(scenarios)) {
    for (const [revision, names] of Object.entries(revisions)) {
      for (const name of names) {
        test(`${name} of ${revision} at ${server}`, () =>
          conforms(server, "--scenario", name, "--spec-version", revision, "--force"));
      }
    }
  }
  test("server-stateless at TEST_KEYLESS_URL, but for the checks that need a fixture", () =>
    conforms("TEST_KEYLESS_URL", "--scenario", "server-stateless", "--expected-failures", "needs-fixtures.yml"));
});
