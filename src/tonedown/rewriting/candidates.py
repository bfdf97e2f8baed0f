"""Search for civil versions of toxic sentences, and check each one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from tonedown.rewriting.edits import apply, word_edits
from tonedown.rewriting.engines import Engine
from tonedown.rewriting.meaning import Meaning
from tonedown.rewriting.results import Edit
from tonedown.scoring.fluency import Fluency
from tonedown.scoring.results import Score
from tonedown.scoring.scorer import Scorer
from tonedown.text.segments import overlapping, protected

_MOST_TOXIC = 0.3  # well under the threshold: on held-out rows, about half of the candidates above it were still rude
_FLUENT, _FLUENCY_LOSS = 0.5, 0.15  # a sentence must read well, or hardly worse than its author's
_NEAR = 4  # characters between an edit and a span: an article and its spaces


@dataclass
class Sentence:
    start: int  # in its post
    score: Score
    meaning: Meaning
    passed: list[str] = field(default_factory=list)  # best first
    faults: dict[str, str] = field(default_factory=dict)  # of each candidate that failed

    @property
    def text(self) -> str:
        return self.score.text

    def untried(self, proposals: Sequence[str]) -> Iterator[str]:
        """The new candidates that keep the meaning, which is the cheapest check."""
        seen = {*self.faults, *self.passed}
        for output in (output for proposal in proposals for output in self._variants(proposal)):
            if output not in seen:
                seen.add(output)
                if fault := self.meaning.fault(output):
                    self.faults[output] = fault
                else:
                    yield output

    def _variants(self, proposal: str) -> list[str]:
        """The proposal's changes at the toxic words alone, then all of them. Protected stretches keep their text."""
        stretches = protected(self.text)
        edits = [edit for edit in word_edits(self.text, proposal) if not overlapping(stretches, edit.start, edit.end)]
        return [
            self._capitalised(apply(self.text, chosen))
            for chosen in (list(filter(self._is_near, edits)), edits)
            if chosen
        ]

    def _is_near(self, edit: Edit) -> bool:
        return any(edit.start <= span.end + _NEAR and span.start - _NEAR <= edit.end for span in self.score.spans)

    def _capitalised(self, output: str) -> str:
        output = output.strip()
        first = output.partition(" ")[0].rstrip(",.!?").replace("'", "")
        return (
            output[0].upper() + output[1:] if self.text[0].isupper() and first.isalpha() and first.islower() else output
        )


class Checker:
    def __init__(self, scorer: Scorer, fluency: Fluency) -> None:
        self.scorer, self.fluency = scorer, fluency

    def search(
        self, engine: Engine, sentences: Sequence[Sentence], count: int, wanted: int, *, longest_first: bool = False
    ) -> None:
        """Add to each sentence's `passed` and `faults`. Candidates are tried a few at a time, until `wanted` pass."""
        found = engine.propose([each.text for each in sentences], count, [each.score.spans for each in sentences])
        queues = [
            (sentence, sentence.untried(sorted(proposals, key=len)[::-1] if longest_first else proposals))
            for sentence, proposals in zip(sentences, found, strict=True)
        ]
        size = wanted
        while trials := [
            (sentence, output)
            for sentence, queue in queues
            if len(sentence.passed) < wanted
            for output in islice(queue, size)
        ]:
            self._try(trials)
            size *= 3

    def _try(self, trials: Sequence[tuple[Sentence, str]]) -> None:
        verdicts = self.scorer.model.judge([output for _, output in trials], _MOST_TOXIC)
        civil = []
        for (sentence, output), verdict in zip(trials, verdicts, strict=True):
            if verdict.probability < _MOST_TOXIC:
                civil.append((sentence, output))
            else:
                sentence.faults[output] = "is still toxic"
        fluent = self._fluencies([output for _, output in civil])
        fluent |= self._fluencies([sentence.text for sentence, output in civil if fluent[output] < _FLUENT])
        for sentence, output in civil:
            if fluent[output] >= _FLUENT or fluent[output] >= fluent[sentence.text] - _FLUENCY_LOSS:
                sentence.passed.append(output)
            else:
                sentence.faults[output] = "is not grammatical"

    def _fluencies(self, texts: list[str]) -> dict[str, float]:
        distinct = list(dict.fromkeys(texts))
        return dict(zip(distinct, self.fluency(distinct), strict=True))
