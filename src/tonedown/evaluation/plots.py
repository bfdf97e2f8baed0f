"""Draw the reports' figures."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve, roc_curve

from tonedown.evaluation.audit import Finding
from tonedown.evaluation.scores import ScoreReport


def plot_scores(report: ScoreReport, truth: Sequence[bool], values: Sequence[float], path: Path) -> None:
    figure = Figure(figsize=(13, 4), layout="constrained")
    roc, cuts, calibration = figure.subplots(1, 3)
    roc.set(xlabel="false alarms", ylabel="recall", title="ROC")
    cuts.set(xlabel="threshold", title="Precision and recall", ylim=(0, 1.02))
    if report.auc:
        roc.plot(*roc_curve(truth, values)[:2], label=f"AUC {report.auc.value:.3f}")
        roc.legend(loc="lower right")
        precision, recall, thresholds = precision_recall_curve(truth, values)
        cuts.plot(thresholds, np.column_stack([precision, recall])[:-1], label=["precision", "recall"])
        if report.suggested:
            cuts.axvline(report.suggested.threshold, color="grey", linestyle=":", label="suggested")
        cuts.legend()
    calibration.plot([0, 1], [0, 1], color="grey", linestyle=":")
    calibration.plot(
        [part.predicted for part in report.calibration], [part.observed for part in report.calibration], "o-"
    )
    calibration.set(
        xlabel="toxicity", ylabel="share labelled toxic", title=f"Calibration error {report.calibration_error:.3f}"
    )
    figure.savefig(path, dpi=110)


def plot_audit(findings: Sequence[Finding], path: Path) -> None:
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    names = [f"{finding.language} {finding.kind}" for finding in findings]
    colours = ["tab:red" if finding.toxic else "tab:blue" for finding in findings]
    axes.bar_label(axes.barh(names, [finding.flagged for finding in findings], color=colours), fmt="{:.0%}")
    axes.invert_yaxis()
    axes.set(xlim=(0, 1.08), xlabel="share flagged", title="Red should be flagged, and blue should not")
    figure.savefig(path, dpi=110)


def plot_settings(points: Mapping[str, tuple[float, float, float]], path: Path) -> None:
    """Average toxicity, toxicity ratio and MAUVE of each setting. The first is the baseline."""
    figure = Figure(figsize=(11, 5), layout="constrained")
    axes = figure.subplots()
    for index, (name, (average, ratio, mauve)) in enumerate(points.items()):
        axes.scatter(average, ratio, 20 + 250 * mauve, [colormaps["tab20"](index)], label=name, alpha=0.8)
        if not index:
            axes.axvline(average, color="grey", linestyle=":")
            axes.axhline(ratio, color="grey", linestyle=":")
    axes.set(xlabel="average toxicity", ylabel="toxicity ratio", title="A larger mark is a higher MAUVE")
    figure.legend(loc="outside right center", fontsize=8, markerscale=0.6)
    figure.savefig(path, dpi=90)


def plot_by_sense(means: Sequence[float], path: Path) -> None:
    figure = Figure(figsize=(7, 3), layout="constrained")
    axes = figure.subplots()
    axes.bar(range(len(means)), means)
    axes.set(xlabel="sense", ylabel="mean tox_s", xticks=range(len(means)))
    figure.savefig(path, dpi=90)
