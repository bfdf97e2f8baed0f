"""Time and memory of `score -i -o` by size, beside the Python API: python benchmarks/archives.py DATA"""

import csv
import sys
import tempfile
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from timing import race, run_python
from tonedown.batch.job import run_job
from tonedown.batch.verbs import Scoring
from tonedown.text.sources import Source

SIZES = (20_000, 200_000)


def write(path: Path, texts: list[str], rows: int) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(islice(cycle(texts), rows))])
    return path


def command(source: Path) -> tuple[float, float]:
    """Seconds and peak megabytes, start-up included."""
    start = time.perf_counter()
    kilobytes = run_python("-m", "tonedown", "score", "-i", source, "-o", source.with_suffix(".parquet"))
    return time.perf_counter() - start, kilobytes / 1024


if __name__ == "__main__":
    texts = list(Source(Path(sys.argv[1], "toxicity/en/jigsaw_sentences.csv")).texts())
    with tempfile.TemporaryDirectory() as name:
        for rows in SIZES:
            seconds, megabytes = command(write(Path(name, f"{rows}.csv"), texts, rows))
            print(f"| {rows:,} | {seconds:.0f} s | {rows / seconds:.0f} | {megabytes:.0f} MB |", flush=True)
        from tonedown import Scorer

        source = write(Path(name, "race.csv"), texts, 10_000)
        rivals = {
            "files": partial(run_job, Scoring(), source, Path(name, "out.csv"), overwrite=True),
            "library": lambda: Scorer.from_pretrained()(texts[:10_000]),
        }
        files, library = race(rivals, 3).values()
        print(f"Through files: {library / files:.0%} of the library's rate, both with loading the model")
