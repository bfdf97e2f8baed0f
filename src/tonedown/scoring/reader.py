"""Turn text into the network's input: respelled units, their tokens and letter groups, in windows."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from tonedown.scoring.tokenizer import load_tokenizer
from tonedown.text.inputs import encodable
from tonedown.text.spelling import UNIT, is_punctuation, spellings

WINDOW = 126  # tokens
_UNIT_TOKENS = 42  # no unit is longer, short of Unicode ligatures that expand to whole phrases
_OVERLAP = 8  # units, where a window has to end in the middle of a sentence
_REPEAT = re.compile(r"(.)\1+")


class Unit(NamedTuple):
    tokens: tuple[int, ...]
    grams: tuple[int, ...]  # hashed groups of letters: they know word forms that the frozen vocabulary splits badly
    is_punctuation: bool
    ends_sentence: bool


@dataclass(frozen=True)
class Reading:
    bounds: Sequence[tuple[int, int]]
    units: Sequence[Unit]
    windows: Sequence[range]


class Reader:
    """Each unit is tokenised alone, so spacing and case cannot pass for toxicity, and no text forms a special token."""

    def __init__(self, folder: Path, buckets: int) -> None:
        self.tokenizer, self.buckets = load_tokenizer(folder), buckets
        self.unit = lru_cache(2**17)(self._unit)

    def __call__(self, text: str) -> Reading:
        bounds = [match.span() for match in UNIT.finditer(text)]
        units = [self.unit(text[start:end]) for start, end in bounds]
        return Reading(bounds, units, _windows(units))

    def _unit(self, written: str) -> Unit:
        forms = spellings(encodable(written))
        encoded = [(self.tokenizer.encode(form), form) for form in forms]
        tokens, form = min(encoded, key=lambda entry: len(entry[0]))
        if not any(map(str.isalnum, form)):
            tokens = [token for token in tokens if token != self.tokenizer.space]
        bare = "<" + _REPEAT.sub(r"\1", form) + ">"
        grams = [" " + form, *(bare[at : at + size] for size in (3, 4, 5) for at in range(len(bare) - size + 1))]
        if unicodedata.normalize("NFC", written).istitle():
            grams.append(" Name")
        hashes = tuple(crc32(gram.encode()) % self.buckets for gram in grams)
        return Unit(
            tuple(tokens[:_UNIT_TOKENS]) or (self.tokenizer.last,),
            hashes,
            is_punctuation(form),
            form[:1] in (".", "!", "?"),
        )


def _windows(units: Sequence[Unit]) -> list[range]:
    windows, start = [], 0
    while start < len(units):
        end, size, sentence_end = start, 0, start
        while end < len(units) and (size := size + len(units[end].tokens)) <= WINDOW:
            end += 1
            if units[end - 1].ends_sentence and size > WINDOW // 3:
                sentence_end = end
        if end < len(units) and sentence_end > start:
            windows.append(range(start, sentence_end))
            start = sentence_end
        else:
            windows.append(range(start, end))
            start = end if end == len(units) else end - min(_OVERLAP, (end - start) // 4)
    return windows
