"""How toxic a text is, and which words make it so."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import overload

from tonedown.errors import InputError
from tonedown.scoring.models import Model, load_model
from tonedown.scoring.results import THRESHOLD, Score, Verdict
from tonedown.text.inputs import each
from tonedown.text.language import UNDETERMINED, detect


class Scorer:
    def __init__(self, model: Model) -> None:
        self.model = model

    @classmethod
    def from_pretrained(
        cls, name: str | Path = "scorer", *, device: str | None = None, precision: str | None = None
    ) -> Scorer:
        """`name` is a shipped pack, a folder or a Hub id: of a pack, or of any sequence classifier."""
        return cls(load_model(name, "scorer", device, precision))

    @overload
    def __call__(self, texts: str, *, threshold: float = ...) -> Score: ...
    @overload
    def __call__(self, texts: Iterable[str], *, threshold: float = ...) -> list[Score]: ...
    def __call__(self, texts: str | Iterable[str], *, threshold: float = THRESHOLD) -> Score | list[Score]:
        check_threshold(threshold)

        def work(chunk: list[str]) -> list[Score]:
            verdicts = self.model.judge(chunk, threshold)
            return [self.describe(text, verdict, threshold) for text, verdict in zip(chunk, verdicts, strict=True)]

        return each(texts, work)

    def describe(self, text: str, verdict: Verdict, threshold: float, language: str | None = None) -> Score:
        language, known = language or detect(text), self.model.languages
        labels, supported = verdict.labels, known is None or language in known or language == UNDETERMINED
        if known is not None:
            lists = known.values() if language == UNDETERMINED else [known.get(language, [])]
            labels = {name: value for name, value in labels.items() if all(name in names for names in lists)}
        toxic = verdict.probability >= threshold
        return Score(text, verdict.probability, toxic, labels, verdict.spans, language, supported)


def check_threshold(threshold: float) -> None:
    if not 0 < threshold <= 1:
        raise InputError(f"the threshold must be above 0 and at most 1, not {threshold}")


@cache
def default_scorer(device: str | None, precision: str | None) -> Scorer:
    return Scorer.from_pretrained(device=device, precision=precision)


@overload
def score(texts: str, *, threshold: float = ...) -> Score: ...
@overload
def score(texts: Iterable[str], *, threshold: float = ...) -> list[Score]: ...
def score(texts: str | Iterable[str], *, threshold: float = THRESHOLD) -> Score | list[Score]:
    """Score with the shipped pack."""
    return default_scorer(None, None)(texts, threshold=threshold)
