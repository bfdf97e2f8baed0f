"""Say the same thing civilly, or say why that cannot be done."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TypedDict, Unpack, overload

from tonedown.rewriting.candidates import Checker
from tonedown.rewriting.edits import exact_edits
from tonedown.rewriting.engines import LazyEngine
from tonedown.rewriting.options import Options
from tonedown.rewriting.pipeline import Pipeline
from tonedown.rewriting.results import Rewrite
from tonedown.runtime.device import Runtime
from tonedown.scoring.fluency import Fluency
from tonedown.scoring.scorer import Scorer, default_scorer
from tonedown.text.inputs import each

DEFAULT_PACK = "prompt-en"


class Choices(TypedDict, total=False):
    """The fields of `Options`."""

    check: bool
    decoding: str
    beams: int
    alternatives: int


class Rewriter:
    def __init__(self, engine: LazyEngine, checker: Callable[[], Checker]) -> None:
        self.engine, self.checker = engine, cache(checker)

    @classmethod
    def from_pretrained(
        cls,
        name: str | Path = DEFAULT_PACK,
        *,
        scorer: Scorer | None = None,
        device: str | None = None,
        precision: str | None = None,
    ) -> "Rewriter":
        """`name` is a shipped pack, a folder or a Hub id. `scorer` takes the place of the shipped one."""
        Runtime.choose(device, precision)  # models load later, and a wrong choice should fail now

        def checker() -> Checker:
            fluency = Fluency.from_pretrained(device=device, precision=precision)
            return Checker(scorer or default_scorer(device, precision), fluency)

        return cls(LazyEngine.from_pretrained(name, device, precision), checker)

    @overload
    def __call__(self, texts: str, **choices: Unpack[Choices]) -> Rewrite: ...
    @overload
    def __call__(self, texts: Iterable[str], **choices: Unpack[Choices]) -> list[Rewrite]: ...
    def __call__(self, texts: str | Iterable[str], **choices: Unpack[Choices]) -> Rewrite | list[Rewrite]:
        options = Options(**choices)
        if options.check:
            return each(texts, lambda chunk: Pipeline([self.engine], self.checker(), options)(chunk))
        return each(texts, partial(self._unchecked, options=options))

    def _unchecked(self, texts: list[str], options: Options) -> list[Rewrite]:
        """Whatever the engine decodes, as in the paper."""
        spoken = list(dict.fromkeys(text.strip() for text in texts if text.strip()))
        found = self.engine.engine.propose(spoken, 1 if options.decoding == "greedy" else options.beams)
        proposals = dict(zip(spoken, found, strict=True))
        results = []
        for text in texts:
            if not text.strip():
                results.append(Rewrite(text, "clean", text))
            elif outputs := proposals[text.strip()]:
                output = longest(outputs) if options.decoding == "beam-longest" else outputs[0]
                results.append(Rewrite(text, "rewritten", output, None, exact_edits(text, output)))
            else:
                results.append(Rewrite(text, "declined", None, "the model never ended its output"))
        return results


def longest(outputs: Sequence[str]) -> str:
    """In characters. A tie goes to the later beam, as in the paper's code."""
    return max(reversed(outputs), key=len)


@cache
def _default() -> Rewriter:
    return Rewriter.from_pretrained()


@overload
def rewrite(texts: str, **choices: Unpack[Choices]) -> Rewrite: ...
@overload
def rewrite(texts: Iterable[str], **choices: Unpack[Choices]) -> list[Rewrite]: ...
def rewrite(texts: str | Iterable[str], **choices: Unpack[Choices]) -> Rewrite | list[Rewrite]:
    """Rewrite with the shipped packs."""
    return _default()(texts, **choices)
