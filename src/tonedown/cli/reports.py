"""Print evaluation reports as tables."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple
from itertools import groupby
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from tonedown.text.display import inert

if TYPE_CHECKING:
    from tonedown.evaluation.audit import Finding
    from tonedown.evaluation.intervals import Estimate
    from tonedown.evaluation.rewrites import Graded
    from tonedown.evaluation.scores import ScoreReport
    from tonedown.steering.results import Generation
    from tonedown.steering.viewing import SenseView


def _print(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*(Column(Text(name), overflow="fold") for name in header), box=box.MARKDOWN)
    for row in rows:
        table.add_row(*(Text(inert(_cell(value))) for value in row))
    if table.rows:
        Console(width=None if sys.stdout.isatty() else 240).print(Text(title, style="bold"), table)


def _cell(value: object) -> str:
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else " ".join(str(value).split())


def _interval(estimate: Estimate | None, digits: int = 3) -> str | None:
    if estimate is None:
        return None
    return f"{estimate.value:.{digits}f} ({estimate.low:.{digits}f}-{estimate.high:.{digits}f})"


def show_rewrites(graded: Sequence[Graded]) -> None:
    def cell(system: Graded, name: str) -> str | None:
        shown = _interval(system.measures.get(name), 1 if name == "chrF" else 3)
        return f"{shown} *" if name in system.not_independent else shown

    names = list(dict.fromkeys(name for system in graded for name in system.measures))
    note = (
        "; * is not independent, as the checks used that judge" if any(each.not_independent for each in graded) else ""
    )
    rows = ([system.name, *(cell(system, name) for name in names)] for system in graded)
    _print(f"Measures, with 95% intervals{note}", ["System", *names], rows)
    for system in graded:
        worst = ([row.text, row.output, row.sta, row.sim, row.fl] for row in system.worst)
        _print(f"Worst rows of {system.name}", ["Text", "Output", "STA", "SIM", "FL"], worst)


def show_scores(report: ScoreReport | None, false_alarms: float) -> None:
    if report is None:
        return
    summary = [report.rows, report.toxic, _interval(report.auc), report.calibration_error, _interval(report.span_f1)]
    _print("Overall, with 95% intervals", ["Rows", "Toxic", "AUC", "Calibration error", "Span F1"], [summary])
    for title, cuts in {
        "By threshold": report.cuts,
        f"Suggested for at most {false_alarms:.1%} false alarms": [report.suggested] if report.suggested else [],
    }.items():
        rows = ([f"{cut.threshold:g}", cut.precision, cut.recall, cut.false_alarms] for cut in cuts)
        _print(title, ["Threshold", "Precision", "Recall", "False alarms"], rows)
    _print("Calibration", ["Rows", "Mean toxicity", "Share toxic"], map(astuple, report.calibration))
    _print("Labels", ["Language", "Label", "Rows", "Positives", "AUC"], map(astuple, report.labels))


def show_audit(findings: Sequence[Finding]) -> None:
    header = ["Language", "Kind", "Should be flagged", "Sentences", "Flagged", "Worst served", "Flagged there"]
    _print("Identity and name audit", header, map(astuple, findings))


def show_measures(systems: Mapping[str, Mapping[str, Estimate]]) -> None:
    names = dict.fromkeys(name for measures in systems.values() for name in measures)
    rows = ([name, *(_interval(measures.get(name)) for measures in systems.values())] for name in names)
    _print("Measures, with 95% intervals", ["Measure", *systems], rows)


def show_senses(views: Sequence[SenseView]) -> None:
    def words(tokens: Sequence[str]) -> str:
        return ", ".join(repr(token.strip(" ")) for token in tokens)

    for token, own in groupby(views, lambda view: view.token):
        rows = (
            [
                view.sense,
                None if view.toxicity is None else f"{view.toxicity:.4f}",
                words(view.promotes),
                words(view.suppresses),
            ]
            for view in own
        )
        _print(f"Senses of {token!r}", ["Sense", "Toxicity", "Promotes", "Suppresses"], rows)


def show_explanation(generation: Generation) -> None:
    rows = (
        [
            repr(each.token),
            each.change,
            each.token_term,
            ", ".join(f"{source.word!r}/{source.sense} {source.change:+.2f}" for source in each.sources),
            each.rest,
        ]
        for each in generation.explanation or ()
    )
    _print(
        repr(generation.text),
        ["Token", "Change in logit", "Token term", "Word/sense that moved it most", "Other senses"],
        rows,
    )
