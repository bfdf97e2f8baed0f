"""Say the same thing civilly, or say why that cannot be done."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Unpack, overload

from tonedown.rewriting.candidates import Checker
from tonedown.rewriting.edits import exact_edits
from tonedown.rewriting.engines import LazyEngine, first_speaker
from tonedown.rewriting.options import Choices, Options
from tonedown.rewriting.pipeline import Pipeline
from tonedown.rewriting.results import Rewrite
from tonedown.runtime.device import Runtime
from tonedown.scoring.fluency import Fluency
from tonedown.scoring.scorer import Scorer, default_scorer
from tonedown.text.inputs import each
from tonedown.text.language import detect

DEFAULT_PACK = "editor"


class Rewriter:
    def __init__(self, engines: Sequence[LazyEngine], checker: Callable[[], Checker]) -> None:
        self.engines, self.checker = engines, cache(checker)

    @classmethod
    def from_pretrained(
        cls,
        name: str | Path = DEFAULT_PACK,
        *others: str | Path,
        scorer: Scorer | None = None,
        device: str | None = None,
        precision: str | None = None,
    ) -> Rewriter:
        """`name` is a shipped pack, a folder or a Hub id. Of several packs, a sentence goes to the first that has its
        language. `scorer` takes the place of the shipped one.
        """
        Runtime.choose(device, precision)  # models load later, and a wrong choice should fail now

        def checker() -> Checker:
            fluency = Fluency.from_pretrained(device=device, precision=precision)
            return Checker(scorer or default_scorer(device, precision), fluency)

        return cls([LazyEngine.from_pretrained(pack, device, precision) for pack in (name, *others)], checker)

    @overload
    def __call__(self, texts: str, **choices: Unpack[Choices]) -> Rewrite: ...
    @overload
    def __call__(self, texts: Iterable[str], **choices: Unpack[Choices]) -> list[Rewrite]: ...
    def __call__(self, texts: str | Iterable[str], **choices: Unpack[Choices]) -> Rewrite | list[Rewrite]:
        options = Options(**choices)
        if options.check:
            return each(texts, lambda chunk: Pipeline(self.engines, self.checker(), options)(chunk))
        return each(texts, partial(self._unchecked, options=options))

    def _unchecked(self, texts: list[str], options: Options) -> list[Rewrite]:
        """Whatever the engine decodes, as in the paper."""
        groups: dict[LazyEngine, list[str]] = defaultdict(list)
        for text in dict.fromkeys(text.strip() for text in texts if text.strip()):
            groups[first_speaker(self.engines, detect(text)) or self.engines[0]].append(text)
        proposals: dict[str, list[str]] = {}
        for lazy, own in groups.items():
            found = lazy.engine.propose(own, 1 if options.decoding == "greedy" else options.beams)
            proposals.update(zip(own, found, strict=True))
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
