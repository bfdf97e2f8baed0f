"""A toxic post, and the outputs that its sentences' candidates add up to."""

from dataclasses import dataclass, field

from tonedown.rewriting.candidates import Sentence
from tonedown.rewriting.edits import apply, exact_edits
from tonedown.rewriting.meaning import content
from tonedown.rewriting.results import Edit
from tonedown.scoring.results import Score


@dataclass
class Post:
    score: Score
    toxic: list[Sentence] = field(default_factory=list)
    reason: str | None = None

    def drafts(self, count: int, *, last: bool) -> dict[str, list[Edit]]:
        """By their outputs, best first. As the `last` resort, sentences that say next to nothing go too."""
        found = [self._edits(choice) for choice in range(count)]
        if last and content(apply(self.score.text, shorter := self._edits(0, sparing=False))):
            found.append(shorter)
        return {apply(self.score.text, edits): edits for edits in found}

    def _edits(self, choice: int, *, sparing: bool = True) -> list[Edit]:
        """With each sentence's best candidate but `choice`. A sentence of nothing but abuse goes, with its space."""
        text = self.score.text
        edits: list[Edit] = []
        for sentence in self.toxic:
            start, end = sentence.start, sentence.start + len(sentence.text)
            if sentence.passed and (sparing or not sentence.meaning.is_slight):
                edits += exact_edits(sentence.text, sentence.passed[min(choice, len(sentence.passed) - 1)], start)
            elif text[end : end + 1] == " ":
                edits.append(Edit(start, end + 1, ""))
            else:
                spaced = text[start - 1 : start] == " " and not (edits and edits[-1].end == start)
                edits.append(Edit(start - spaced, end, ""))
        return edits
