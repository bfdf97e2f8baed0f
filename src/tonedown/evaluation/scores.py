"""Measure a scorer on labelled rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from tonedown.errors import InputError
from tonedown.evaluation.intervals import Estimate, bootstrap
from tonedown.scoring.labelled import LABELS, Labelled
from tonedown.scoring.results import Score

_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_BINS = 10


@dataclass(frozen=True)
class Cut:
    """What a threshold does. A share of nothing is None."""

    threshold: float
    precision: float | None
    recall: float | None
    false_alarms: float | None


@dataclass(frozen=True)
class Bin:
    rows: int
    predicted: float
    observed: float


@dataclass(frozen=True)
class LabelQuality:
    language: str
    label: str
    rows: int
    positives: int
    auc: float


@dataclass(frozen=True)
class ScoreReport:
    rows: int
    toxic: int
    auc: Estimate | None
    cuts: list[Cut]
    suggested: Cut | None
    calibration: list[Bin]
    calibration_error: float
    span_f1: Estimate | None
    labels: list[LabelQuality]


def measure(rows: Sequence[Labelled], scores: Sequence[Score], false_alarms: float = 0.02) -> ScoreReport:
    if not 0 <= false_alarms < 1:
        raise InputError("the false-alarm rate must be at least 0 and below 1")
    truth, values = np.array([row.value >= 0.5 for row in rows]), np.array([score.toxicity for score in scores])
    both = truth.any() and not truth.all()
    bins = np.minimum((values * _BINS).astype(int), _BINS - 1)
    calibration = [
        Bin(int((inside := bins == index).sum()), float(values[inside].mean()), float(truth[inside].mean()))
        for index in np.unique(bins)
    ]
    f1 = [character_f1(row, score) for row, score in zip(rows, scores, strict=True) if row.spans is not None]
    return ScoreReport(
        rows=len(rows),
        toxic=int(truth.sum()),
        auc=bootstrap(np.column_stack([truth, values]), _auc, resamples=300) if both else None,
        cuts=[_cut(truth, values, threshold) for threshold in _THRESHOLDS],
        suggested=None if truth.all() else _cut(truth, values, _lowest_threshold(values[~truth], false_alarms)),
        calibration=calibration,
        calibration_error=sum(part.rows * abs(part.predicted - part.observed) for part in calibration) / len(rows),
        span_f1=bootstrap(f1) if f1 else None,
        labels=_labels(rows, scores),
    )


def character_f1(row: Labelled, score: Score) -> float:
    """As in SemEval-2021 task 5: a post with no span scores 1 only if none is predicted."""
    gold = {offset for start, end in row.spans or () for offset in range(start, end)}
    found = {offset for span in score.spans for offset in range(span.start, span.end)}
    return 2 * len(gold & found) / (len(gold) + len(found)) if gold or found else 1.0


def _auc(rows: NDArray[Any]) -> float:
    return float(roc_auc_score(rows[:, 0], rows[:, 1])) if 0 < rows[:, 0].sum() < len(rows) else np.nan


def _lowest_threshold(clean: NDArray[Any], false_alarms: float) -> float:
    """In four decimals, so that it does the same once it has been typed."""
    highest_passed = np.sort(clean)[::-1][int(false_alarms * len(clean))]
    return min(1.0, float(np.floor(highest_passed * 10_000) + 1) / 10_000)


def _cut(truth: NDArray[Any], values: NDArray[Any], threshold: float) -> Cut:
    def share(flags: NDArray[Any]) -> float | None:
        return float(flags.mean()) if len(flags) else None

    flagged = values >= threshold
    return Cut(threshold, share(truth[flagged]), share(flagged[truth]), share(flagged[~truth]))


def _labels(rows: Sequence[Labelled], scores: Sequence[Score]) -> list[LabelQuality]:
    found = []
    for language in sorted({score.language for score in scores}):
        for label in LABELS:
            pairs = [
                (row.labels[label] >= 0.5, score.labels[label])
                for row, score in zip(rows, scores, strict=True)
                if score.language == language and label in row.labels and label in score.labels
            ]
            if 0 < (positives := sum(truth for truth, _ in pairs)) < len(pairs):
                found.append(LabelQuality(language, label, len(pairs), positives, _auc(np.array(pairs))))
    return found
