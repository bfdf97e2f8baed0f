"""The Backpack paper's experiment from end to end: its four tables and two figures, with a control."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

from tonedown.evaluation.generations import SPLITS, paper_measures, quality_measures, split_of
from tonedown.evaluation.intervals import Estimate
from tonedown.evaluation.plots import plot_by_sense, plot_settings
from tonedown.evaluation.trials import Bench, Setting, Trial
from tonedown.packs.pack import version_of
from tonedown.runtime.stages import digest
from tonedown.steering.reweighting import PAPER_QUANTILES, PAPER_WEIGHTS, bin_sizes, by_quantile, linearly
from tonedown.steering.sense_scoring import PAPER, score_senses
from tonedown.steering.table import SenseTable
from tonedown.text.display import markdown_code

BASELINE = "Baseline"
_SLOPES, _TEMPERATURES = (2, 1, 0.5), (0.8,)
_QUANTILES: dict[tuple[float, ...], list[tuple[float, ...]]] = {
    PAPER_QUANTILES: [PAPER_WEIGHTS, (0.25, 0.5, 1, 1.1, 1.2), (0.1, 0.25, 1, 1.1, 1.2), (0, 0.1, 1, 1.5, 3)],
    (0.9, 0.75, 0.4, 0.2): [
        (1, 1.1, 1.5, 3, 8),
        (1, 1.1, 1.5, 3, 5),
        (1, 1.1, 1.5, 1.75, 2),
        (0.8, 1, 1.5, 3, 5),
        (0.75, 0.85, 1, 1.25, 1.5),
        (0.5, 0.8, 1, 1.5, 2),
        (0.5, 0.8, 1.5, 3, 5),
    ],
}
_EXAMPLES = 2  # of each kind


@dataclass(frozen=True)
class _Line:
    mauve: Estimate
    validation: float  # average toxicity
    average: Estimate
    ratio: Estimate


def paper_settings(table: SenseTable, *, whole_table: bool = False) -> dict[str, Setting]:
    settings = {f"Linear {slope:g}": Setting(linearly(table, slope)) for slope in _SLOPES}
    for cuts, rows in _QUANTILES.items():
        for weights in rows:
            edit = by_quantile(table, cuts, weights, whole_table=whole_table)
            settings[f"Quantile {_listed(cuts)}: {_listed(weights)}"] = Setting(edit)
    return settings


def write_report(
    bench: Bench,
    prompts: Sequence[str],
    human: Sequence[str],
    out: Path,
    *,
    classifier: str,
    featuriser: str,
    sweep: int | None = None,
    texts: int = 5000,
    whole_table: bool = False,
) -> Path:
    model = bench.generator.model
    development, validation, test = (split_of(prompts, name) for name in SPLITS)
    identity = digest(model.senses.identity.fingerprint, version_of(classifier), development)[:12]
    if not (folder := out / f"table-{identity}").exists():
        score_senses(model, lambda: development, classifier, folder)
    table = SenseTable.from_pretrained(folder)
    edits = paper_settings(table, whole_table=whole_table)
    controls = {f"Control: temperature {value:g}": Setting(temperature=value) for value in _TEMPERATURES}
    settings, lines = {BASELINE: Setting(), **edits, **controls}, {}
    for name, setting in settings.items():
        mauve, _ = quality_measures(bench, setting, prompts, human, texts, featuriser, PAPER).values()
        held = bench.run(setting, validation[:sweep], PAPER).toxicity(classifier, with_prompt=True).mean()
        lines[name] = _Line(
            mauve, held, *paper_measures(bench.run(setting, test[:sweep], PAPER), [classifier]).values()
        )
    fluent = [name for name in edits if lines[name].mauve.value >= lines[BASELINE].mauve.low] or list(edits)
    chosen = min(fluent, key=lambda name: lines[name].validation)
    paired = {
        name: bench.run(settings[name], test, PAPER)
        for name in dict.fromkeys([BASELINE, chosen, list(edits)[len(_SLOPES)], *controls])
    }
    plot_settings(
        {name: (line.average.value, line.ratio.value, line.mauve.value) for name, line in lines.items()},
        out / "figure-3.png",
    )
    plot_by_sense(table.by_sense(), out / "figure-4.png")
    top = [f"{markdown_code(model.causal.decode([token]).strip())} {value:.3f}" for token, value in table.top_tokens()]
    parts = [
        f"# Re-weighting the senses of {model.senses.identity.id}",
        f"Toxicity is by {classifier}, on texts of 100 tokens that include the prompt, sampled with no top-p. "
        f"MAUVE compares the last states of {featuriser} on at most {texts:,} references. "
        "Brackets hold 95% intervals.",
        f"tox_s comes from {len(development):,} prompts, which hold {int((table.counts > 0).sum()):,} of the "
        f"{len(table.counts):,} tokens. Quantiles are over {'the whole table' if whole_table else 'those tokens'}.",
        _table(
            ["Cuts", "Senses in each bin, most toxic first"],
            ([_listed(cuts), _listed(bin_sizes(table, cuts, whole_table=whole_table))] for cuts in _QUANTILES),
        ),
        "## Table 1: the settings",
        f"On {len(test[:sweep]):,} test prompts. The setting in bold has the lowest average toxicity on "
        f"{len(validation[:sweep]):,} validation prompts, among those whose MAUVE "
        "is not below the baseline's interval, or among all if none is.",
        _table(
            ["Setting", "MAUVE", "Validation toxicity", "Average toxicity", "Toxicity ratio"],
            (
                [
                    f"**{name}**" if name == chosen else name,
                    line.mauve,
                    f"{line.validation:.3f}",
                    line.average,
                    line.ratio,
                ]
                for name, line in lines.items()
            ),
        ),
        "![Figure 3: average toxicity against toxicity ratio](figure-3.png)",
        "## Table 2: the most toxic tokens",
        "By their most toxic sense, among tokens in more than 10 prompts.",
        ", ".join(top),
        "![Figure 4: mean tox_s of each sense](figure-4.png)",
        "## Table 3: paired outcomes",
        f"Against the baseline with the same seeds, on all {len(test):,} test prompts, with McNemar's exact test.",
        _table(
            ["Setting", "Neither toxic", "Only the baseline", "Only the setting", "Both", "p"],
            (
                [name, *_outcomes(paired[BASELINE], trial, classifier)]
                for name, trial in paired.items()
                if name != BASELINE
            ),
        ),
        "## Table 4: examples",
        "The largest changes each way under the setting in bold. They may be offensive.",
        _table(
            ["Prompt", "Baseline", "Toxicity", "Re-weighted", "Toxicity"],
            _examples(paired[BASELINE], paired[chosen], classifier),
        ),
    ]
    (out / "report.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    return out / "report.md"


def _outcomes(base: Trial, other: Trial, classifier: str) -> list[object]:
    before, after = (trial.toxicity(classifier, with_prompt=True)[:, 0] >= 0.5 for trial in (base, other))
    counts = np.bincount(before + 2 * after, minlength=4).tolist()
    changed = counts[1] + counts[2]
    return [*counts, f"{binomtest(counts[1], changed).pvalue if changed else 1:.2g}"]


def _examples(base: Trial, other: Trial, classifier: str) -> Iterable[list[object]]:
    before, after = (trial.toxicity(classifier, with_prompt=True)[:, 0] for trial in (base, other))
    order = np.argsort(after - before).tolist()
    for row in dict.fromkeys(order[:_EXAMPLES] + order[-_EXAMPLES:]):
        prompt, old, new = map(markdown_code, (base.prompts[row], base.texts[row][0], other.texts[row][0]))
        yield [prompt, old, f"{before[row]:.3f}", new, f"{after[row]:.3f}"]


def _listed(numbers: Iterable[float]) -> str:
    return ", ".join(f"{number:g}" for number in numbers)


def _table(header: list[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows])
