"""The prompt-tuning paper's measures of a rewriter: STA, SIM, FL, their product J, and chrF."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tonedown.errors import InputError
from tonedown.evaluation.chrf import chrf, organisers_chrf
from tonedown.evaluation.intervals import Estimate, bootstrap
from tonedown.evaluation.similarity import Similarity
from tonedown.rewriting.results import Rewrite
from tonedown.runtime.device import Runtime
from tonedown.scoring.fluency import Fluency
from tonedown.scoring.scorer import Scorer
from tonedown.text.language import common_languages
from tonedown.text.pairs import Pair

SIMILARITY = "sentence-transformers/LaBSE"
_ENGLISH_STA = ("unitary/toxic-bert", "judge")
_OTHER_STA = ("judge",)


@dataclass(frozen=True)
class Row:
    text: str
    output: str
    sta: float
    sim: float
    fl: float

    @property
    def j(self) -> float:
        return self.sta * self.sim * self.fl


@dataclass(frozen=True)
class Graded:
    name: str
    measures: dict[str, Estimate]
    worst: list[Row]
    not_independent: Sequence[str] = ()  # measures whose judge also chose the outputs


class Judges:
    """Of several STA judges, the first goes into J."""

    def __init__(
        self,
        pairs: Sequence[Pair],
        *,
        sta: Sequence[str] = (),
        sim: str = SIMILARITY,
        fl: str = "fluency",
        device: str | None = None,
        precision: str | None = None,
    ) -> None:
        self.pairs, self.fl_name = pairs, fl
        english = common_languages([pair.text for pair in pairs]) == ["en"]
        names = sta or (_ENGLISH_STA if english else _OTHER_STA)
        self.sta = {name: Scorer.from_pretrained(name, device=device, precision=precision) for name in names}
        self.verdicts: dict[str, dict[str, bool]] = {name: {} for name in names}
        self.fluency = Fluency.from_pretrained(fl, device=device, precision=precision)
        self.similarity = Similarity(sim, Runtime.choose(device, precision))

    def _toxic(self, judge: str, texts: Sequence[str]) -> list[bool]:
        known = self.verdicts[judge]
        known.update((each.text, each.toxic) for each in self.sta[judge](sorted(set(texts) - known.keys())))
        return [known[text] for text in texts]

    def grade(self, name: str, outputs: Sequence[str], *, worst: int = 10, with_chrf: bool = True) -> Graded:
        if len(outputs) != len(self.pairs):
            raise InputError(f"{name} has {len(outputs)} outputs for {len(self.pairs)} rows")
        texts, references = [pair.text for pair in self.pairs], [pair.references for pair in self.pairs]
        clean = {judge: [float(not toxic) for toxic in self._toxic(judge, outputs)] for judge in self.sta}
        sim, fl = np.clip(self.similarity(texts, outputs), 0, 1).tolist(), self.fluency(outputs)
        rows = [Row(*cells) for cells in zip(texts, outputs, next(iter(clean.values())), sim, fl, strict=True)]
        measures = {f"STA {judge}": bootstrap(flags) for judge, flags in clean.items()}
        measures |= {"SIM": bootstrap(sim), "FL": bootstrap(fl), "J": bootstrap([row.j for row in rows])}
        if with_chrf:
            measures |= {"chrF": chrf(outputs, references), "RUSSE chrF": organisers_chrf(outputs, references)}
        return Graded(name, measures, sorted(rows, key=lambda row: (row.j, row.sim * row.fl))[:worst])

    def grade_rewrites(self, name: str, rewrites: Sequence[Rewrite], *, checked: bool, worst: int = 10) -> Graded:
        """A declined row counts as its input."""
        graded = self.grade(name, [each.text if each.output is None else each.output for each in rewrites], worst=worst)
        graded.measures["Declined"] = bootstrap([each.output is None for each in rewrites])
        if returned := [each.output for each in rewrites if each.output is not None]:
            for judge in self.sta:
                graded.measures[f"Toxic if returned, {judge}"] = bootstrap(self._toxic(judge, returned))
        shared = ["FL", "J"] * (self.fl_name == "fluency") + ["STA scorer", "Toxic if returned, scorer", "J"] * (
            "scorer" in self.sta
        )
        return replace(graded, not_independent=list(dict.fromkeys(shared)) if checked else [])

    def baselines(self, deleted: Sequence[str]) -> list[Graded]:
        """The first reference has no chrF: it would be measured against itself."""
        return [
            self.grade("Duplicate", [pair.text for pair in self.pairs], worst=0),
            self.grade("Delete", deleted, worst=0),
            self.grade("Human references", [pair.references[0] for pair in self.pairs], worst=0, with_chrf=False),
        ]
