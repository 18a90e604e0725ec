"""What an agent does with the server, through the official Python client. `.ci/clients` runs it."""

import json
import os
import unittest
import uuid
from pathlib import Path
from typing import Any

import anyio
import httpx2
from mcp import StdioServerParameters
from mcp.client import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent

URL = os.environ["TEST_URL"]
HEADERS = {"Authorization": f"Bearer {os.environ['MCP_API_KEY']}"}
LAUNCH = StdioServerParameters(
    command=os.environ["TEST_BINARY"], env={name: os.environ[name] for name in ("MCP_DATA_DIR", "MCP_FILE_ROOT")}
)
REVISIONS = {"auto": "2026-07-28", "legacy": "2025-11-25"}


class PythonClient(unittest.IsolatedAsyncioTestCase):
    async def test_stdio(self) -> None:
        for mode in REVISIONS:
            await self.workflow(Client(LAUNCH, mode=mode), mode)

    async def test_http(self) -> None:
        for mode in REVISIONS:
            async with httpx2.AsyncClient(headers=HEADERS, timeout=60) as http:
                await self.workflow(Client(streamable_http_client(f"{URL}/mcp", http_client=http), mode=mode), mode)

    async def test_sse(self) -> None:
        await self.workflow(Client(sse_client(f"{URL}/sse", headers=HEADERS), mode="legacy"), "legacy")

    async def call(self, client: Client, tool: str, **arguments: Any) -> Any:
        result = await client.call_tool(tool, arguments)
        self.assertFalse(result.is_error, result.content)
        text = result.content[0]
        assert isinstance(text, TextContent)
        self.assertEqual(json.loads(text.text), result.structured_content)
        return result.structured_content

    async def workflow(self, client: Client, mode: str) -> None:
        project = str(uuid.uuid4())
        with anyio.fail_after(60):
            async with client:
                self.assertEqual(client.protocol_version, REVISIONS[mode])
                self.assertEqual(len((await client.list_tools()).tools), 15)
                await self.load_and_claim(client, project)
                await self.import_file(client, project)
                if mode == "auto":
                    await self.follow(client)
                prompt = await client.get_prompt("create-tasks-from-description", {"description": "a shed"})
                self.assertIn("a shed", str(prompt.messages))
                self.assertEqual(prompt.description, "Create tasks from: a shed")
                self.assertTrue((await client.call_tool("mcp-tasks", {"tasks": [{"title": ""}]})).is_error)

    async def load_and_claim(self, client: Client, project: str) -> None:
        tasks = [{"title": f"Task {index}", "priority": "urgent" if index == 700 else "low"} for index in range(1000)]
        await self.call(client, "mcp-tasks", project=project, tasks=tasks)
        claim = await self.call(client, "mcp-tasks-claim", project=project)
        self.assertEqual(claim["task"]["title"], "Task 700")
        await self.call(client, "mcp-tasks-finish", project=project, claimId=claim["claimId"])
        summary = await self.call(client, "mcp-tasks-summary", project=project)
        self.assertEqual(summary["countByStatus"], {"TODO": 999, "IN_PROGRESS": 0, "DONE": 1})
        page = await self.call(client, "mcp-tasks-list", project=project, page=9, pageSize=100)
        self.assertEqual(page["tasks"][-1]["title"], "Task 999")

    async def import_file(self, client: Client, project: str) -> None:
        file = Path(os.environ["MCP_FILE_ROOT"], f"{project}.json")
        file.write_text(json.dumps([{"title": f"Imported {index}"} for index in range(3000)]))
        job = await self.call(client, "mcp-tasks-from-file", project=project, filePath=file.name)
        ended = await self.call(client, "mcp-job-status", jobId=job["jobId"], waitSeconds=45)
        self.assertEqual((ended["status"], ended["processedTasks"]), ("COMPLETED", 3000))

    async def follow(self, client: Client) -> None:
        async with client.listen(resource_subscriptions=["task://all"]) as changes:
            created = await self.call(client, "mcp-tasks", tasks=[{"title": "Followed"}])
            self.assertIn("task://all", str(await anext(aiter(changes))))
        self.assertIn("Followed", str((await client.read_resource(f"task://{created['ids'][0]}")).contents))
