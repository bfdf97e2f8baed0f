"""Split a table of 400 pairs into 300 to train on and 100 to test: python recipes/new_language.py PAIRS OUT"""

import csv
import random
import sys
from pathlib import Path

from tonedown.text.pairs import read_pairs

if __name__ == "__main__":
    source, out = map(Path, sys.argv[1:])
    rows = [(pair.text, pair.references[0]) for pair in read_pairs(source)]
    random.Random(0).shuffle(rows)
    out.mkdir(parents=True)
    for name, part in {"train": rows[100:], "test": rows[:100]}.items():
        with (out / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("toxic", "neutral"), *part])
