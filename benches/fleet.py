"""Agents that finish tasks, against a bare queue on the same database."""

import re
import selectors
import statistics
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import data
from agents import TRANSPORTS, Agent, per_second, serving
from bench import KEY, Site, duration, header, row, scaled, site

ROUNDS = 7

QUEUE = """
    CREATE TABLE queue (id bigint PRIMARY KEY, priority smallint, status smallint, title text);
    INSERT INTO queue SELECT n, n % 4, 0, 'Task ' || n FROM generate_series(1, {rows}) n;
    CREATE INDEX ON queue (priority, id) WHERE status = 0"""
CYCLE = """
    UPDATE queue SET status = 1
    WHERE id = (SELECT id FROM queue WHERE status = 0 ORDER BY priority, id LIMIT 1 FOR UPDATE SKIP LOCKED)
    RETURNING id \\gset
    UPDATE queue SET status = 2 WHERE id = :id;
"""

# wrk has one Lua state for all connections, so a reply's id says whose it is, and any connection sends the next call.
AGENTS = """
    wrk.method, wrk.path = "POST", "/mcp"
    wrk.headers["Content-Type"], wrk.headers["X-API-Key"] = "application/json", "KEY"
    local call = '{"jsonrpc":"2.0","id":"%s","method":"tools/call","params":{"name":"%s","arguments":{"agent":"%s"%s}}}'
    local pending, agents, threads = {}, 0, {}
    finished, failure = 0, ""
    function request()
        if #pending > 0 then return table.remove(pending) end
        agents = agents + 1
        local agent = "agent-" .. os.time() .. "-" .. agents
        return wrk.format(nil, nil, nil, call:format(agent, "mcp-tasks-claim", agent, ""))
    end
    function response(status, headers, body)
        local agent, claim = body:match('"id":"(agent[^"]+)"'), body:match('"claimId":"([^"]+)"')
        if not claim then failure = body return end
        if body:find('"status":"DONE"', 1, true) then finished = finished + 1 end
        local more = ',"claimNext":true,"claimId":"' .. claim .. '"'
        pending[#pending + 1] = wrk.format(nil, nil, nil, call:format(agent, "mcp-tasks-finish", agent, more))
    end
    function setup(thread) threads[1] = thread end
    function done(summary)
        print("finished " .. threads[1]:get("finished") .. " in " .. summary.duration .. ";" .. threads[1]:get("failure"))
    end""".replace('"KEY"', f'"{KEY}"')


def whole_seconds() -> int:
    return max(1, round(duration(2)))


def bare_queue(place: Site, clients: int) -> float:
    (place.folder / "cycle.sql").write_text(CYCLE)
    options = ["-n", "-M", "prepared", f"-c{clients}", f"-j{min(clients, 2)}", f"-T{whole_seconds()}"]
    return float(re.findall(r"tps = ([\d.]+)", place.run("pgbench", *options, "-f", "cycle.sql", place.url))[0])


def http_agents(place: Site, count: int) -> float:
    (place.folder / "agents.lua").write_text(AGENTS)
    with place.http() as port:
        options = ["-t1", f"-c{count}", f"-d{whole_seconds()}s", "-s", "agents.lua"]
        report = place.run("wrk", *options, f"http://127.0.0.1:{port}")
    finished, microseconds, failure = re.findall(r"finished (\d+) in (\d+);(.*)", report)[0]
    assert not failure, failure
    return int(finished) * 1e6 / int(microseconds)


def stdio_agents(place: Site, count: int) -> float:
    """Each is a process of its own, so their edits cannot share a commit."""
    with ExitStack() as stack:
        replies = stack.enter_context(selectors.DefaultSelector())
        clients = [stack.enter_context(place.stdio()) for _ in range(count)]
        agents = [Agent(client) for client in clients]
        for client, agent in zip(clients, agents, strict=True):
            assert client.process.stdout
            replies.register(client.process.stdout, selectors.EVENT_READ, agent)
            client.send(agent.next_call)
        answered: list[Agent] = []

        def step() -> None:
            if not answered:
                answered.extend(key.data for key, _ in replies.select())
            agent = answered.pop()
            client = clients[agents.index(agent)]
            agent.take(client.receive())
            client.send(agent.next_call)

        return statistics.median(per_second(step) for _ in range(ROUNDS))


def in_turns(place: Site, ours: Callable[[], float], clients: int) -> tuple[float, float]:
    """Our rate and the bare queue's. Each round starts vacuumed, as dead rows slow both."""
    our_rates, baselines = [], []
    for _ in range(ROUNDS):
        place.settle()
        our_rates.append(ours())
        baselines.append(bare_queue(place, clients))
    return statistics.median(our_rates), statistics.median(baselines)


def finishing(binary: Path) -> None:
    with site(binary) as place:
        tasks = ({**task, "status": "TODO"} for task in data.plain(scaled(300_000)))
        place.cli("import", data.write(place.folder / "tasks.json", tasks))
        place.sql(QUEUE.format(rows=scaled(400_000)))
        header("`finish` with `claimNext`", "Tasks/s", "Bare queue's clients", "Its cycles/s", "Ratio", "Target")

        ours, baseline = in_turns(place, partial(http_agents, place, 64), 16)
        row("64 HTTP agents in one project", ours, 16, baseline, ours / baseline, 0.4)
        place.settle()
        ours = stdio_agents(place, 16)
        row("16 stdio processes in one project", ours, 16, baseline, ours / baseline, "")

        for transport in TRANSPORTS:
            with serving(place, transport) as server:
                agent = Agent(server.client, agent=f"worker-{transport}")
                ours, baseline = in_turns(place, partial(per_second, agent.step, 2), 1)
            row(f"One agent, {transport}", ours, 1, baseline, ours / baseline, 0.4)
