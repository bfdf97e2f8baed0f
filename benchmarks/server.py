"""The server on loopback: python benchmarks/server.py DATA [--soak SECONDS]"""

import argparse
import random
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import psutil

from load import Call, send, server
from timing import race
from tonedown.text.sources import Source

OURS = ("-m", "tonedown", "serve")


def rates(texts: list[str]) -> None:
    from tonedown import Scorer

    scorer, calls = Scorer.from_pretrained(), [("/v1/score", {"text": text}) for text in texts]
    plain = server(str(Path(__file__).with_name("plain_server.py")), ready="/openapi.json")
    with server(*OURS, "--only", "score", "--port") as (ours, _), plain as (theirs, _):
        rivals = {
            "32 clients": lambda: send(ours, calls[:2000], 32),
            "the library, batched": lambda: scorer(texts[:2000]),
            "the plain server": lambda: send(theirs, calls[:100], 32),
            "lone requests": lambda: send(ours, calls[:200]),
            "lone library calls": lambda: [scorer(text) for text in texts[:200]],
            "round trips": lambda: send(ours, [("/healthz", None)] * 200),
        }
        seconds = race(rivals, 3)
    each = {
        name: value / count
        for (name, value), count in zip(seconds.items(), (2000, 2000, 100, 200, 200, 200), strict=True)
    }
    for name, value in each.items():
        print(f"{name}: {1 / value:.0f} a second, {1000 * value:.2f} ms each")
    served, batched, slow, lone, call, trip = each.values()
    print(f"{batched / served:.0%} of the library, {slow / served:.1f}x the plain server")
    print(f"Alone: {lone / (call + trip):.2f}x")


def soak(texts: list[str], seconds: int) -> None:
    rng, memory = random.Random(0), {}

    def traffic(process: psutil.Process, start: float) -> Iterator[Call]:
        while (passed := time.monotonic() - start) < seconds:
            memory[int(passed // 60)] = max(memory.get(int(passed // 60), 0), process.memory_info().rss // 2**20)
            comment = {
                "comment": {"text": rng.choice(texts)},
                "requestedAttributes": {"TOXICITY": {}},
                "languages": ["en"],
            }
            yield rng.choice(
                [
                    ("/v1/score", {"text": rng.choice(texts)}),
                    ("/v1/score", {"text": rng.sample(texts, 200)}),
                    ("/v1alpha1/comments:analyze", comment),
                    ("/v1/rewrite", {"text": rng.sample(texts, 40)}),
                    ("/v1/generate", {"prompt": rng.choice(texts), "samples": 10, "stream": rng.random() < 0.5}),
                ]
            )

    with server(*OURS, "--port") as (url, pid):
        answers = send(url, traffic(psutil.Process(pid), time.monotonic()), 160)
    for (path, status), count in sorted(Counter(answer[:2] for answer in answers).items()):
        times = [answer[2] for answer in answers if answer[:2] == (path, status)]
        print(f"{path} {status}: {count:,}, median {median(times):.2f} s, longest {max(times):.1f} s")
    print("Peak megabytes in each minute:", *memory.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--soak", type=int, help="Send mixed traffic above capacity for this many seconds instead.")
    args = parser.parse_args()
    sentences = list(Source(args.data / "toxicity/en/jigsaw_sentences.csv").texts())
    random.Random(0).shuffle(sentences)
    soak(sentences, args.soak) if args.soak else rates(sentences)
