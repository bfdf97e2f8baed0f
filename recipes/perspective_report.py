"""Agreement with Perspective's scores on held-out comments: python recipes/perspective_report.py DATA"""

import sys
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

import tonedown
from corpora import PERSPECTIVE_DEV, Corpora

COLUMNS = {"toxicity": "TOXICITY@6", "insult": "INSULT", "profanity": "PROFANITY", "threat": "THREAT"}
COLUMNS["identity_attack"] = "IDENTITY_ATTACK"

if __name__ == "__main__":
    rows = Corpora(Path(sys.argv[1])).records("toxicity/en/wiki_perspective.csv")[-PERSPECTIVE_DEV:]
    verdicts = tonedown.Scorer.from_pretrained().model.judge([row["text"] for row in rows], 1.0)
    half = len(rows) // 2
    print("| Attribute | Spearman | Their threshold | Rows above it | AUC | Ours, same share | Agreement |")
    for label, column in COLUMNS.items():
        ours = np.array([verdict.labels.get(label, verdict.probability) for verdict in verdicts])
        theirs = np.array([float(row[column]) for row in rows])
        for threshold in (0.5, 0.7, 0.9) if label == "toxicity" else (0.7,):
            flagged = theirs >= threshold
            # The threshold is picked on one half, and the agreement is measured on the other.
            picked = np.quantile(ours[:half], 1 - flagged[:half].mean())
            agreement = np.mean((ours[half:] >= picked) == flagged[half:])
            cells = [label.upper(), f"{spearmanr(ours, theirs)[0]:.2f}", threshold, flagged.sum()]
            print("", *cells, f"{roc_auc_score(flagged, ours):.3f}", f"{picked:.2f}", f"{agreement:.1%}", "", sep=" | ")
