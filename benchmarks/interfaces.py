"""Run a verb through each interface, as ours or as its peer. Every rival has a process of its own."""

import csv
import resource
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

import peers
import tonedown
from load import send, server
from timing import peak_kilobytes, run_python
from tonedown.text.batches import chunked

_REQUEST_TEXTS, _CLIENTS = 256, 4


@dataclass(frozen=True)
class Rival:
    verb: str
    peer: Path | None = None  # the folder of its converted model

    def command(self) -> list[str]:
        """What follows `python`."""
        if self.peer:
            return [str(Path(__file__).with_name("peer_tool.py")), str(self.peer), self.verb]
        return ["-m", "tonedown", self.verb, *(["--samples", str(peers.SAMPLES)] if self.verb == "generate" else [])]


Run = Callable[[list[list[str]]], int]  # makes the calls, and returns the process's memory in kilobytes


@cache
def _loaded(rival: Rival) -> peers.Peer:
    if rival.peer:
        return peers.load(rival.verb, rival.peer)
    return partial(getattr(tonedown, rival.verb), **({"samples": peers.SAMPLES} if rival.verb == "generate" else {}))


def _call(rival: Rival, calls: list[list[str]]) -> int:
    for texts in calls:
        _loaded(rival)(texts)
    return peak_kilobytes(resource.getrusage(resource.RUSAGE_SELF))


@contextmanager
def library(rival: Rival) -> Iterator[Run]:
    with ProcessPoolExecutor(1, get_context("spawn")) as worker:
        yield lambda calls: worker.submit(_call, rival, calls).result()


@contextmanager
def command(rival: Rival, *, files: bool = False) -> Iterator[Run]:
    def run(calls: list[list[str]]) -> int:
        with TemporaryDirectory() as folder:
            texts, source = calls[0], Path(folder, "in.csv")
            with source.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(zip(["text", *texts])) if files else print(*texts, sep="\n", file=file)
            words = ["-i", source, "-o", Path(folder, "out.csv")] if files else texts if len(texts) == 1 else []
            with source.open() as lines:
                return run_python(*rival.command(), *words, stdin=lines, stdout=subprocess.DEVNULL)

    yield run


@contextmanager
def http(rival: Rival) -> Iterator[Run]:
    words = rival.command() if rival.peer else ["-m", "tonedown", "serve", "--only", rival.verb]
    with server(*words, "--port", ready="/openapi.json") as (url, pid):

        def run(calls: list[list[str]]) -> int:
            for_all = [text for texts in calls for text in texts]
            if rival.verb == "generate":
                bodies = [{"prompt": text, "samples": peers.SAMPLES} for text in for_all]
            else:
                bodies = [{"text": part} for texts in calls for part in chunked(texts, _REQUEST_TEXTS)]
            answers = send(url, [(f"/v1/{rival.verb}", body) for body in bodies], min(_CLIENTS, len(calls[0])))
            assert {status for _, status, _ in answers} == {200}, rival
            return psutil.Process(pid).memory_info().rss // 1024

        yield run


INTERFACES: dict[str, Callable[[Rival], AbstractContextManager[Run]]] = {
    "python": library,
    "http": http,
    "command": command,
    "files": partial(command, files=True),
}
COLD = ("command", "files")  # each run starts a process
