"""Start a server on loopback, and send it requests from many clients."""

import asyncio
import json
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import aiohttp

Call = tuple[str, Any]  # a path, and a body to post or None


@contextmanager
def server(*words: str, ready: str = "/readyz") -> Iterator[tuple[str, int]]:
    """`words` follow `python`, and are followed by a port. Yields the address and the process id."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen([sys.executable, *words, str(port)]) as process:
        try:
            while process.poll() is None:
                with suppress(aiohttp.ClientConnectionError):
                    if send(url, [(ready, None)])[0][1] == 200:
                        break
                time.sleep(0.5)
            yield url, process.pid
        finally:
            process.terminate()


def send(url: str, calls: Iterable[Call], clients: int = 1) -> Sequence[tuple[str, int, float]]:
    """Each call's path, status and seconds. A client that is refused waits as it is told."""
    rest, answers = iter(calls), []

    async def client(session: aiohttp.ClientSession) -> None:
        for path, body in rest:
            start, data = time.perf_counter(), None if body is None else json.dumps(body)
            async with session.request("POST" if data else "GET", path, data=data) as response:
                await response.read()
            answers.append((path, response.status, time.perf_counter() - start))
            if response.status == 429:
                await asyncio.sleep(int(response.headers["Retry-After"]))

    async def everyone() -> None:
        connector, headers = aiohttp.TCPConnector(limit=0), {"Content-Type": "application/json"}
        async with aiohttp.ClientSession(url, connector=connector, headers=headers) as session:
            await asyncio.gather(*(client(session) for _ in range(clients)))

    asyncio.run(everyone())
    return answers
