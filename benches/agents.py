"""Agents that cost the benchmark little, as it shares the cores with the server."""

import json
import re
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from bench import KEY, Site, Stdio, duration, request, result

CLAIM_ID = re.compile(rb'"claimId":"([^"]+)"')
TRANSPORTS = ["HTTP", "stdio"]


class Connection:
    """One HTTP connection. `http.client` takes as long to read a reply's headers as the server takes to answer."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.replies = self.socket.makefile("rb")
        self.head = (
            f"POST /mcp HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nX-API-Key: {KEY}\r\nContent-Type: application/json\r\n"
        ).encode()

    def send(self, body: bytes) -> None:
        self.socket.sendall(b"%sContent-Length: %d\r\n\r\n%s" % (self.head, len(body), body))

    def exchange(self, body: bytes) -> bytes:
        self.send(body)
        length = 0
        while line := self.replies.readline().strip().lower():
            if line.startswith(b"content-length:"):
                length = int(line.partition(b":")[2])
        return self.replies.read(length)

    def close(self) -> None:
        self.replies.close()
        self.socket.close()


class Server:
    """A server on either transport."""

    def __init__(self, client: Connection | Stdio, port: int | None = None) -> None:
        self.client = client
        self.port = port
        self.waiting: list[Connection] = []

    def call(self, tool: str, **arguments: Any) -> Any:
        return result(self.client.exchange(request(tool, arguments)))

    def leave_waiting(self, name: str, tool: str, **arguments: Any) -> None:
        """Sends a call whose answer is not expected while the benchmark runs."""
        body = json.dumps(json.loads(request(tool, arguments)) | {"id": name}).encode()
        if self.port is None:
            self.client.send(body)
        else:
            self.waiting.append(Connection(self.port))
            self.waiting[-1].send(body)


@contextmanager
def serving(place: Site, transport: str) -> Iterator[Server]:
    if transport == "stdio":
        with place.stdio() as client:
            yield Server(client)
        return
    with place.http() as port:
        connection = Connection(port)
        server = Server(connection, port)
        try:
            yield server
        finally:
            for each in [connection, *server.waiting]:
                each.close()


class Agent:
    """Holds one task, and calls `finish` with `claimNext`."""

    def __init__(self, client: Connection | Stdio, **arguments: str) -> None:
        self.client = client
        self.finish = request("mcp-tasks-finish", {"claimId": "%s", "claimNext": True, **arguments})
        self.take(client.exchange(request("mcp-tasks-claim", arguments)))

    def take(self, reply: bytes) -> None:
        found = CLAIM_ID.search(reply)
        assert found, f"no next task: {reply!r}"
        self.next_call = self.finish % found[1]

    def step(self) -> None:
        self.take(self.client.exchange(self.next_call))


def per_second(step: Callable[[], None], seconds: float = 0.7) -> float:
    start = time.perf_counter()
    steps = 0
    while (elapsed := time.perf_counter() - start) < duration(seconds):
        step()
        steps += 1
    return steps / elapsed
