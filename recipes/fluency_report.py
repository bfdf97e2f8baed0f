"""A fluency model on the dev references and damaged copies of them: python recipes/fluency_report.py DATA"""

import argparse
import random
from pathlib import Path

from sklearn.metrics import roc_auc_score

from corpora import Corpora
from corruptions import Corrupter
from english import detokenise
from tonedown.scoring.fluency import Fluency
from tonedown.text.pairs import read_pairs

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pack", default="fluency")
    args = parser.parse_args()
    fluency, corpora = Fluency.from_pretrained(args.pack), Corpora(args.data)
    for language in ("en", "ru"):
        texts = [pair.references[0] for pair in read_pairs(args.data / f"rewrite/{language}/dev.tsv")]
        texts = list(map(detokenise, texts)) if language == "en" else texts
        corrupt, whole = Corrupter([pair.text for pair in corpora.pairs(language)], random.Random(0)), fluency(texts)
        print(
            f"{language}: {sum(value >= 0.5 for value in whole) / len(whole):.1%} of {len(whole)} whole sentences pass"
        )
        for kind in corrupt.kinds:
            broken = fluency([row.text for text in texts if (row := corrupt(text, kind))])
            auc = roc_auc_score([1] * len(whole) + [0] * len(broken), whole + broken)
            print(f"    {kind}: AUC {auc:.3f} on {len(broken)} copies")
