"""Time rivals in turns, so that a change in the machine's speed falls on all of them."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import median
from typing import Any

Work = Callable[[list[str]], object]


def peak_kilobytes(usage: Any) -> int:
    return usage.ru_maxrss // (1024 if sys.platform == "darwin" else 1)


def run_python(*words: Any, **options: Any) -> int:
    """Returns the peak memory of the process, in kilobytes."""
    _, status, usage = os.wait4(subprocess.Popen([sys.executable, *words], **options).pid, 0)
    assert status == 0, words
    return peak_kilobytes(usage)


def race(rivals: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """The median seconds of each."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, run in rivals.items():
            start = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - start)
    return {name: median(seconds) for name, seconds in times.items()}


def compare(ours: Work, peer: Work, jobs: Mapping[str, Sequence[list[str]]], rounds: int) -> None:
    """Print texts a second for each job, which is a list of calls."""

    def run(work: Work, calls: Sequence[list[str]]) -> None:
        for call in calls:
            work(call)

    print("| Job | Ours, texts/s | Peer, texts/s | Ratio |")
    for job, calls in jobs.items():
        seconds = race({"ours": partial(run, ours, calls), "peer": partial(run, peer, calls)}, rounds)
        fast, slow = (sum(map(len, calls)) / value for value in seconds.values())
        print(f"| {job} | {fast:.0f} | {slow:.1f} | {fast / slow:.1f}x |", flush=True)
