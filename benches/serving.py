"""HTTP calls against `pgbench`, and how soon events arrive."""

import json
import re
import resource
import selectors
import socket
import statistics
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import data
from bench import KEY, Site, header, request, row, site

TASKS = 100_000
SECONDS = 5
ROUNDS = 3
SUBSCRIBERS = 1_000


def pgbench(place: Site, script: str) -> float:
    (place.folder / "script.sql").write_text(f"{script};\n")
    report = place.run("pgbench", "-n", "-M", "prepared", "-c16", "-j2", f"-T{SECONDS}", "-f", "script.sql", place.url)
    return float(re.findall(r"tps = ([\d.]+)", report)[0])


def good_calls(port: int) -> int:
    asked = urllib.request.Request(f"http://127.0.0.1:{port}/metrics", headers={"X-API-Key": KEY})
    with urllib.request.urlopen(asked) as metrics:
        counts = re.findall(r'^mcp_calls_total\{.*outcome="OK"\} (\d+)', metrics.read().decode(), re.MULTILINE)
    return sum(map(int, counts))


def wrk(place: Site, port: int, connections: int, body: bytes) -> float:
    """`body` may have a `%d`, for a random task's id.

    The server counts the calls that succeed, as reading each reply in Lua would take processor time from it.
    """
    (place.folder / "script.lua").write_text(f"""
        local requests = {{}}
        function init()
            local headers = {{["Content-Type"] = "application/json", ["X-API-Key"] = "{KEY}"}}
            for n = 1, 20000 do
                requests[n] = wrk.format("POST", "/mcp", headers, string.format([==[{body.decode()}]==], math.random({TASKS})))
            end
        end
        function request() return requests[math.random(#requests)] end
        function done(summary) print("replies " .. summary.requests .. " in " .. summary.duration) end""")
    before = good_calls(port)
    report = place.run(
        "wrk", "-t1", f"-c{connections}", f"-d{SECONDS}s", "-s", "script.lua", f"http://127.0.0.1:{port}"
    )
    replies, microseconds = map(int, re.findall(r"replies (\d+) in (\d+)", report)[0])
    return min(replies, good_calls(port) - before) * 1e6 / microseconds


def throughput(binary: Path) -> None:
    with site(binary) as place, place.http() as port:
        place.cli("import", data.write(place.folder / "tasks.json", data.plain(TASKS)))
        place.sql("""CREATE TABLE baseline (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, title text, description text);
                     INSERT INTO baseline (title, description) SELECT title, description FROM mcp_tasks.tasks""")
        select = f"\\set id random(1, {TASKS})\nSELECT * FROM baseline WHERE id = :id"
        insert = "INSERT INTO baseline (title, description) VALUES ('One more task', 'A short description')"
        get = request("mcp-tasks-get", {"ids": ["ID"]}).replace(b'"ID"', b"%d")
        create = request("mcp-tasks", {"tasks": [{"title": "One more task", "description": "A short description"}]})
        header("Work over HTTP", "Calls/s", "`pgbench`/s", "Ratio", "Target")
        for name, connections, body, script, target in [
            ("Get one task, 16 connections", 16, get, select, 0.4),
            ("Create one task, 64 connections", 64, create, insert, 1.0),
        ]:
            rounds = []
            for _ in range(ROUNDS):
                place.settle()
                baseline = pgbench(place, script)
                rounds.append((wrk(place, port, connections, body), baseline))
            ours, baseline = map(statistics.median, zip(*rounds, strict=True))
            row(name, ours, baseline, ours / baseline, target)


def arrivals(streams: selectors.BaseSelector, marker: bytes) -> list[float]:
    """When each stream gave `marker`."""
    times: dict[int, float] = {}
    while len(times) < SUBSCRIBERS:
        ready = streams.select(timeout=10)
        assert ready, f"only {len(times)} subscribers got {marker!r}"
        for key, _ in ready:
            if marker in key.data.recv(65536):
                times[key.fd] = time.perf_counter()
    return list(times.values())


def events(binary: Path) -> None:
    """Times from before the write is sent to another process, so the figure includes the write itself."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with site(binary) as place, place.http() as port, place.stdio() as writer, ExitStack() as stack:
        streams = stack.enter_context(selectors.DefaultSelector())
        for _ in range(SUBSCRIBERS):
            stream = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            stream.sendall(f"GET /events HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nX-API-Key: {KEY}\r\n\r\n".encode())
            streams.register(stream, selectors.EVENT_READ, stream)
        arrivals(streams, b"connected")
        delays: list[float] = []
        for _ in range(200):
            sent = time.perf_counter()
            ids = writer.call("mcp-tasks", tasks=[{"title": "Announce me"}])["ids"]
            delays += [(arrived - sent) * 1000 for arrived in arrivals(streams, f'"ids":{json.dumps(ids)}'.encode())]
        header("Write to event", "Median ms", "p99 ms", "Target p99")
        row("1,000 subscribers", statistics.median(delays), statistics.quantiles(delays, n=100)[98], 50)
