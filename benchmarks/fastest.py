"""Every verb through every interface, beside its fastest peer: python benchmarks/fastest.py DATA

It needs the `bench` extra. Each job runs once, since a second round would find its words in our caches.
The peers are converted once, into the folder that --peers names.
"""

import argparse
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import peers
from interfaces import COLD, INTERFACES, Rival, Run
from timing import race
from workloads import Workload, workloads


def cells(verb: str, interface: str, folder: Path, jobs: list[Workload]) -> Iterator[str]:
    """For each job, the ratio, then our seconds and the peer's. Last, the most memory that each took."""
    memory = {"ours": 0, "peer": 0}

    def timed(name: str, run: Run, job: Workload) -> None:
        memory[name] = max(memory[name], run(job.calls))

    with INTERFACES[interface](Rival(verb)) as ours, INTERFACES[interface](Rival(verb, folder)) as peer:
        for job in jobs:
            rivals = {"ours": partial(timed, "ours", ours, job), "peer": partial(timed, "peer", peer, job)}
            if job.name == "warm-up":
                race(rivals, 1) if interface not in COLD else None
                continue
            calls = 1 if interface in COLD else len(job.calls)
            first, second = (seconds / calls for seconds in race(rivals, 1).values())
            yield f"{second / first:.1f}x ({first:.3g} / {second:.3g})"
    yield " / ".join(f"{kilobytes / 2**20:.1f}" for kilobytes in memory.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers", type=Path, default=Path("runs/peers"))
    parser.add_argument("--verbs", nargs="+", choices=peers.MODELS, default=list(peers.MODELS))
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    parser.add_argument("--languages", nargs="+", choices=("en", "ru"), default=["en", "ru"])
    args = parser.parse_args()
    jobs: dict[str, list[Workload]] = defaultdict(list)
    names: dict[str, list[str]] = defaultdict(list)
    for language in args.languages:
        for verb, own in workloads(args.data, language).items():
            jobs[verb] += own
            names[verb] += [f"{language}, {job.name}" for job in own[1:]]
    for verb in args.verbs:
        folder = args.peers / verb
        if not folder.exists():
            subprocess.run([sys.executable, *Rival(verb, folder).command(), "--convert"], check=True)
        columns = [list(cells(verb, interface, folder, jobs[verb])) for interface in args.interfaces]
        print(f"\n| `{verb}` | {' | '.join(args.interfaces)} |\n|{'---|' * (1 + len(columns))}")
        for row in zip([*names[verb], "Memory, GB"], *columns, strict=True):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
