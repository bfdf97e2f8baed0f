"""Edit and join labelled texts, keeping their spans on the right words."""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from tonedown.scoring.labelled import Labelled, Stretch

WORD = re.compile(r"[^\W\d_]+")


def respell(row: Labelled, change: Callable[[str, bool], str]) -> Labelled:
    """Pass each word, and whether it is in a span, through `change`."""
    shifts: list[tuple[int, int]] = []

    def swap(word: re.Match[str]) -> str:
        new = change(word[0], any(start <= word.start() < end for start, end in row.spans or ()))
        if len(new) != len(word[0]):
            shifts.append((word.end(), len(new) - len(word[0])))
        return new

    def moved(stretches: Sequence[Stretch]) -> list[Stretch]:
        return [
            (start + sum(by for at, by in shifts if at <= start), end + sum(by for at, by in shifts if at <= end))
            for start, end in stretches
        ]

    text = WORD.sub(swap, row.text)
    return replace(row, text=text, spans=None if row.spans is None else moved(row.spans), unsure=moved(row.unsure))


def join(rows: Sequence[Labelled]) -> Labelled:
    """A post is as toxic as its worst part."""
    text, spans, unsure = "", [], []
    for row in rows:
        at = len(text)
        unknown = [(0, len(row.text))] if row.spans is None and row.value >= 0.2 else row.unsure
        spans += [(at + start, at + end) for start, end in row.spans or ()]
        unsure += [(at + start, at + end) for start, end in unknown]
        text += row.text + " "
    worst = max(rows, key=lambda row: row.value)
    return Labelled(text[:-1], worst.value, worst.labels, spans, unsure)


def insert(row: Labelled, piece: Labelled, rng: random.Random) -> Labelled:
    """Put `piece` between two words of a clean row, or at either end."""
    words = row.text.split()
    at = rng.randint(0, len(words))
    before, after = (Labelled(" ".join(part), 0.0) for part in (words[:at], words[at:]))
    return join([part for part in (before, piece, after) if part.text])
