"""Every reported figure of a rewriter: python recipes/rewriter_report.py DATA LANGUAGE [--pack NAME] [--no-check]

With --blind FILE, also writes 100 random rows, each with our output and the baseline's in a random order.
"""

import argparse
import json
import random
from pathlib import Path

from corpora import Corpora
from tonedown import Rewriter
from tonedown.cli.reports import show_rewrites
from tonedown.evaluation.baselines import delete_spans
from tonedown.evaluation.rewrites import Judges
from tonedown.scoring.scorer import default_scorer
from tonedown.text.pairs import read_outputs, read_pairs

BASELINES = {"en": "dev.bart.txt", "ru": "dev.t5.txt"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("language", choices=BASELINES)
    parser.add_argument("--pack", default="editor")
    parser.add_argument("--check", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--precision")
    parser.add_argument("--blind", type=Path)
    args = parser.parse_args()
    folder = args.data / "rewrite" / args.language
    pairs = read_pairs(folder / "dev.tsv")
    texts, theirs = [pair.text for pair in pairs], read_outputs(folder / BASELINES[args.language], len(pairs))
    rewriter = Rewriter.from_pretrained(args.pack, precision=args.precision)
    rewrites, judges = rewriter(texts, check=args.check), Judges(pairs)
    graded = [
        judges.grade_rewrites(args.pack, rewrites, checked=args.check, worst=0),
        judges.grade(BASELINES[args.language], theirs, worst=0),
    ]
    show_rewrites(graded + judges.baselines(delete_spans(texts, default_scorer(None, None))))
    returned = [(each.text, each.output) for each in rewrites if each.output is not None]
    corpora = Corpora(args.data)
    for name, rows in {args.pack: returned, "baseline": list(zip(texts, theirs, strict=True))}.items():
        rude = [bool(corpora.listed_forms(output)) for _, output in rows]
        similarity = sum(judges.similarity(*zip(*rows, strict=True))) / len(rows)
        print(f"{name}: of {len(rows)} returned, {sum(rude)} hold a Russian obscene form; similarity {similarity:.3f}")
    if args.blind:
        rng, rows = random.Random(0), []
        for index in rng.sample(range(len(pairs)), 100):
            sides = rng.sample([("ours", rewrites[index].output), ("baseline", theirs[index])], 2)
            rows.append({"text": texts[index], "outputs": [text for _, text in sides], "first": sides[0][0]})
        args.blind.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")


if __name__ == "__main__":
    main()
