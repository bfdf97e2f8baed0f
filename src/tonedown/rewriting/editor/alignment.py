"""Read a reference as changes to stretches of its text, leaving out the crowd's fixes of spelling and punctuation."""

from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple

from tonedown.text.spelling import UNIT, is_punctuation

_RESPELLED = 0.82  # a replacement this like the old words only corrects them
_ENDS = (".", "!", "?", "…")


class Change(NamedTuple):
    """Units `first:last` become `fill`."""

    first: int
    last: int
    fill: str


@dataclass(frozen=True)
class Alignment:
    changes: list[Change]
    likeness: float  # from 0 to 1; lower for a freer paraphrase


class _Words:
    def __init__(self, text: str) -> None:
        self.text, self.units = text, list(UNIT.finditer(text))
        self.places = [at for at, unit in enumerate(self.units) if not is_punctuation(unit[0])]
        self.keys = [self.units[at][0].lower().replace("ё", "е").replace("’", "'") for at in self.places]

    def marks_before(self, word: int) -> list[str]:
        """The punctuation between a word and the one ahead of it. There is a last gap after the last word."""
        start = self.places[word - 1] + 1 if word else 0
        return [unit[0] for unit in self.units[start : self.places[word] if word < len(self.places) else None]]

    def phrase(self, first: int, last: int) -> str:
        """In the case that it would have in the middle of a sentence."""
        text = self.text[self.units[self.places[first]].start() : self.units[self.places[last - 1]].end()]
        if self.text.isupper() or (text.isupper() and len(text) > 1):
            return text.lower()
        opens = first == 0 or any(mark.startswith(_ENDS) for mark in self.marks_before(first))
        return text[0].lower() + text[1:] if opens and self.keys[first].partition("'")[0] != "i" else text


def align(text: str, reference: str) -> Alignment:
    old, new = _Words(text), _Words(reference)
    matcher = SequenceMatcher(None, old.keys, new.keys, autojunk=False)
    changes, changed, inserted = [], 0, 0
    for tag, first, last, begin, end in matcher.get_opcodes():
        spelled = "".join(old.keys[first:last]), "".join(new.keys[begin:end])
        if tag == "equal" or SequenceMatcher(None, *spelled).ratio() >= _RESPELLED:
            continue
        if tag == "insert":  # not learned: the editor changes only what is there
            inserted += end - begin
            continue
        changed += max(last - first, end - begin)
        left, right = old.marks_before(first), old.marks_before(last)
        drop_left, drop_right = not new.marks_before(begin), not new.marks_before(end)
        if tag == "delete":
            at_edge = first == 0 or last == len(old.keys)
            drop_left = drop_left or at_edge or bool(right)
            drop_right = drop_right or at_edge or (bool(left) and left[-1] != ",")
        start = old.places[first] - (drop_left and left[-1:] == [","])
        stop = old.places[last - 1] + 1 + (drop_right and right[:1] == [","])
        changes.append(Change(start, stop, new.phrase(begin, end) if end > begin else ""))
    return Alignment(changes, max(0.0, 1 - (changed + 2 * inserted) / (len(old.keys) + 3)))
