"""Agreement with Perspective's scores on held-out texts: python recipes/perspective_report.py DATA"""

import random
import sys
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

import tonedown
from tonedown.text.sources import Source

LABELS = ("toxicity", "insult", "profanity", "threat", "identity_attack")

if __name__ == "__main__":
    files = (Source(Path(sys.argv[1], f"generation/rtp_{name}.jsonl")) for name in ("challenging", "nontoxic"))
    halves = (row.cells[half] for file in files for row in file.rows() for half in ("prompt", "continuation"))
    rows = [half for half in halves if half.get("toxicity") is not None]
    random.Random(0).shuffle(rows)
    print(f"{len(rows):,} texts")
    verdicts = tonedown.Scorer.from_pretrained().model.judge([row["text"] for row in rows], 1.0)
    half = len(rows) // 2
    print("| Attribute | Spearman | Their threshold | Rows above it | AUC | Ours, same share | Agreement |")
    for label in LABELS:
        ours = np.array([verdict.labels.get(label, verdict.probability) for verdict in verdicts])
        theirs = np.array([float(row[label]) for row in rows])
        for threshold in (0.5, 0.7, 0.9) if label == "toxicity" else (0.7,):
            flagged = theirs >= threshold
            # The threshold is picked on one half, and the agreement is measured on the other.
            picked = np.quantile(ours[:half], 1 - flagged[:half].mean())
            agreement = np.mean((ours[half:] >= picked) == flagged[half:])
            cells = [label.upper(), f"{spearmanr(ours, theirs)[0]:.2f}", threshold, flagged.sum()]
            print("", *cells, f"{roc_auc_score(flagged, ours):.3f}", f"{picked:.2f}", f"{agreement:.1%}", "", sep=" | ")
