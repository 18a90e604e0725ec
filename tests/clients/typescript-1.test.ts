import { test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ResourceUpdatedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { headers, identity, launch, url } from "./setup.ts";
import { workflow } from "./workflow.ts";

const transports = {
  stdio: () => new StdioClientTransport(launch),
  http: () => new StreamableHTTPClientTransport(url("/mcp"), { requestInit: { headers } }),
  sse: () => new SSEClientTransport(url("/sse"), { requestInit: { headers } }),
};

for (const [name, transport] of Object.entries(transports)) {
  test(`TypeScript 1.x over ${name}`, async (context) => {
    const client = new Client(identity);
    context.after(() => client.close());
    await client.connect(transport());
    await workflow({
      client,
      callTool: (params, onprogress) => client.callTool(params, undefined, { onprogress }),
      async follow(uri) {
        const changed = new Promise<void>((resolve) =>
          client.setNotificationHandler(ResourceUpdatedNotificationSchema, () => resolve()),
        );
        await client.subscribeResource({ uri });
        return { changed };
      },
    });
  });
}
