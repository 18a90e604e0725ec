"""A working agent beside others that wait, against its speed alone."""

import re
import resource
import statistics
import subprocess
import time
import urllib.request
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import data
from agents import TRANSPORTS, Agent, Server, per_second, serving
from bench import KEY, Site, header, row, scaled, site

WAITING_CLAIMS = 200
IDLE_PROCESSES = 60
ROUNDS = 7

Bystanders = Callable[[Site, Server, str, ExitStack], None]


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


def waiting_claims(_place: Site, server: Server, project: str, _stack: ExitStack, labels: list[str]) -> None:
    for number in range(WAITING_CLAIMS):
        name = f"waiter {number}"
        server.leave_waiting(name, "mcp-tasks-claim", project=project, agent=name, labels=labels, waitSeconds=45)
    if server.port:
        await_gauge(server.port, "mcp_calls_waiting", WAITING_CLAIMS)
    # It queues behind each claim's first look.
    server.call("mcp-tasks-claim", project=project, labels=["nobody has it"])


def idle_processes(place: Site, _server: Server, _project: str, stack: ExitStack) -> None:
    for _number in range(scaled(IDLE_PROCESSES)):
        stack.enter_context(place.stdio()).call("mcp-tasks-summary")


def subscribers(place: Site, server: Server, _project: str, stack: ExitStack, count: int) -> None:
    """wrk holds the streams open and reads them."""
    port = server.port or stack.enter_context(place.http())
    options = ["-t1", f"-c{count}", "-d60s", "-H", f"X-API-Key: {KEY}"]
    command = ["wrk", *options, f"http://127.0.0.1:{port}/events"]
    stack.callback(stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL)).terminate)
    await_gauge(port, "mcp_streams_open", count)


def one_round(place: Site, transport: str, project: str, bystanders: Bystanders) -> tuple[float, float]:
    place.settle()
    with serving(place, transport) as server, ExitStack() as stack:
        agent = Agent(server.client, project=project, agent="worker")
        # A new server's first calls open connections and make plans.
        per_second(agent.step, 0.2)
        alone = per_second(agent.step)
        bystanders(place, server, project, stack)
        return per_second(agent.step), alone


def new_chain(place: Site) -> str:
    """A project in which each finish makes one task ready and takes it, so that claims for any task still get none."""
    project = f"chain {uuid.uuid4()}"
    links = ({"key": n, "title": "Link", "blockedBy": [n - 1][:n]} for n in range(scaled(5_000)))
    place.cli("import", data.write(place.folder / "chain.json", links), "--project", project)
    return project


def beside_others(binary: Path) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with site(binary) as place:
        tasks = ({**task, "status": "TODO"} for task in data.plain(scaled(200_000)))
        place.cli("import", data.write(place.folder / "tasks.json", tasks))
        cases: list[tuple[str, bool, Bystanders, float | str]] = [
            ("200 claims that wait for any task", True, partial(waiting_claims, labels=[]), 0.8),
            ("200 claims that wait for a label", False, partial(waiting_claims, labels=["rare"]), 0.8),
            (f"{scaled(IDLE_PROCESSES)} idle stdio processes", False, idle_processes, 0.8),
            ("1,000 feed subscribers", False, partial(subscribers, count=1_000), 0.6),
            ("4,500 feed subscribers", False, partial(subscribers, count=4_500), ""),
        ]
        header("A working agent beside", "Tasks/s", "Alone", "Ratio", "Target")
        for transport in TRANSPORTS:
            for name, is_chained, bystanders, target in cases:
                projects = (new_chain(place) if is_chained else "bench" for _ in range(ROUNDS))
                rounds = [one_round(place, transport, project, bystanders) for project in projects]
                beside, alone = map(statistics.median, zip(*rounds, strict=True))
                ratio = statistics.median(beside / alone for beside, alone in rounds)
                row(f"{name}, {transport}", beside, alone, ratio, target)
