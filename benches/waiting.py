"""A working agent beside others that wait, against its speed alone."""

import re
import resource
import subprocess
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import data
from agents import TRANSPORTS, Agent, Server, serving
from bench import KEY, Site, header, row, scaled, site

WAITING_CLAIMS = 200
IDLE_PROCESSES = 60

Bystanders = Callable[[Site, Server, ExitStack], None]


def await_gauge(port: int, name: str, count: int) -> None:
    asked = urllib.request.Request(f"http://127.0.0.1:{port}/metrics", headers={"X-API-Key": KEY})
    deadline = time.monotonic() + 30
    while True:
        with urllib.request.urlopen(asked) as metrics:
            seen = float(re.findall(rf"^{name} ([\d.]+)", metrics.read().decode(), re.MULTILINE)[0])
        if seen >= count:
            return
        assert time.monotonic() < deadline, f"{name} is only {seen}"
        time.sleep(0.05)


def waiting_claims(_place: Site, server: Server, _stack: ExitStack, project: str, labels: list[str]) -> None:
    for number in range(WAITING_CLAIMS):
        name = f"waiter {number}"
        server.leave_waiting(name, "mcp-tasks-claim", project=project, agent=name, labels=labels, waitSeconds=45)
    if server.port:
        await_gauge(server.port, "mcp_calls_waiting", WAITING_CLAIMS)
    # It queues behind each claim's first look.
    server.call("mcp-tasks-claim", project=project, labels=["nobody has it"])


def idle_processes(place: Site, _: Server, stack: ExitStack) -> None:
    for _number in range(scaled(IDLE_PROCESSES)):
        stack.enter_context(place.stdio()).call("mcp-tasks-summary")


def subscribers(place: Site, server: Server, stack: ExitStack, count: int) -> None:
    """wrk holds the streams open and reads them."""
    port = server.port or stack.enter_context(place.http())
    options = ["-t1", f"-c{count}", "-d60s", "-H", f"X-API-Key: {KEY}"]
    command = ["wrk", *options, f"http://127.0.0.1:{port}/events"]
    stack.callback(stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL)).terminate)
    await_gauge(port, "mcp_streams_open", count)


def compare(place: Site, transport: str, project: str, bystanders: Bystanders) -> tuple[float, float]:
    place.settle()
    with serving(place, transport) as server, ExitStack() as stack:
        agent = Agent(server.client, project=project, agent="worker")
        alone = agent.rate()
        bystanders(place, server, stack)
        return agent.rate(), alone


def beside_others(binary: Path) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with site(binary) as place:
        tasks = ({**task, "status": "TODO"} for task in data.plain(scaled(100_000)))
        place.cli("import", data.write(place.folder / "tasks.json", tasks))
        # Each finish makes one task ready and takes it, so claims that would take any task still get none.
        links = range(scaled(20_000))
        chain = data.write(
            place.folder / "chain.json", ({"key": n, "title": "Link", "blockedBy": [n - 1][:n]} for n in links)
        )

        header("A working agent beside", "Tasks/s", "Alone", "Ratio", "Target")
        for transport in TRANSPORTS:
            chained = f"chain over {transport}"
            place.cli("import", chain, "--project", chained)
            cases: list[tuple[str, str, Bystanders, float | str]] = [
                (
                    "200 claims that wait for any task",
                    chained,
                    partial(waiting_claims, project=chained, labels=[]),
                    0.8,
                ),
                (
                    "200 claims that wait for a label",
                    "bench",
                    partial(waiting_claims, project="bench", labels=["rare"]),
                    0.8,
                ),
                (f"{scaled(IDLE_PROCESSES)} idle stdio processes", "bench", idle_processes, 0.8),
                ("1,000 feed subscribers", "bench", partial(subscribers, count=1_000), 0.6),
                ("4,500 feed subscribers", "bench", partial(subscribers, count=4_500), ""),
            ]
            for name, project, bystanders, target in cases:
                beside, alone = compare(place, transport, project, bystanders)
                row(f"{name}, {transport}", beside, alone, beside / alone, target)
