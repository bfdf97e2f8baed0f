"""Every reported figure of a scorer: python recipes/scorer_report.py DATA [--pack NAME]"""

import argparse
from pathlib import Path

from corpora import Corpora
from tonedown import Scorer
from tonedown.evaluation.audit import audit
from tonedown.evaluation.scores import measure
from tonedown.scoring.labelled import Labelled
from tonedown.text.pairs import read_pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pack", default="scorer")
    parser.add_argument("--precision")
    parser.add_argument("--only", nargs="+", help="names of sets, or audit")
    args = parser.parse_args()
    scorer, sets = Scorer.from_pretrained(args.pack, precision=args.precision), Corpora(args.data).dev()
    del sets["forums-swearing"], sets["wiki-labels"]  # held out, and of one class each
    for language, name in {"en": "dev", "ru": "dev", "uk": "pairs", "de": "pairs", "es": "pairs"}.items():
        pairs = read_pairs(args.data / f"rewrite/{language}/{name}.tsv")
        sets[f"pairs-{language}"] = [
            row for pair in pairs for row in (Labelled(pair.text, 1), Labelled(pair.references[0], 0))
        ]
    for name, rows in sets.items():
        if args.only and name not in args.only:
            continue
        report = measure(rows, scorer([row.text for row in rows]))
        cut = next(cut for cut in report.cuts if cut.threshold == 0.5)
        print(f"{name}: {report.rows} rows, {report.toxic} toxic, calibration error {report.calibration_error:.3f}")
        for measured in filter(
            None,
            [report.auc and ("AUC", report.auc), report.span_f1 and ("span F1", report.span_f1), cut, *report.labels],
        ):
            print("   ", measured, flush=True)
    if not args.only or "audit" in args.only:
        print(*audit(scorer, 0.5), sep="\n")


if __name__ == "__main__":
    main()
