"""Find edits between two texts, and apply them."""

from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import accumulate

import regex

from tonedown.rewriting.results import Edit
from tonedown.text.spelling import UNIT

_PIECE = regex.compile(r"\w+|\s+|.", regex.DOTALL)


def apply(text: str, edits: Iterable[Edit]) -> str:
    """`edits` are in order and do not overlap."""
    parts, done = [], 0
    for edit in edits:
        parts += [text[done : edit.start], edit.replacement]
        done = edit.end
    return "".join([*parts, text[done:]])


def exact_edits(text: str, output: str, offset: int = 0) -> list[Edit]:
    """Whole words, such that `apply(text, edits) == output`."""
    old, new = _PIECE.findall(text), _PIECE.findall(output)
    starts = list(accumulate(map(len, old), initial=offset))
    return [
        Edit(starts[first], starts[last], "".join(new[begin:end]))
        for tag, first, last, begin, end in SequenceMatcher(str.isspace, old, new, autojunk=False).get_opcodes()
        if tag != "equal"
    ]


def word_edits(text: str, output: str) -> list[Edit]:
    """Changes of wording alone: case and spacing stay the text's. Any subset of them can be applied."""
    old, new = list(UNIT.finditer(text)), list(UNIT.finditer(output))
    # A unit owns the space ahead of it.
    old_edges, new_edges = ([0, *(unit.end() for unit in units)] for units in (old, new))
    old_keys, new_keys = ([unit[0].lower() for unit in units] for units in (old, new))
    matcher = SequenceMatcher(None, old_keys, new_keys, autojunk=False)
    edits = []
    for tag, first, last, begin, end in matcher.get_opcodes():
        if tag == "equal":
            continue
        stop, until = old_edges[last], new_edges[end]
        if last < len(old) and (old[last].start() > stop) != (new[end].start() > until):
            stop, until = old[last].start(), new[end].start()  # the next word gains or loses its space
        edits.append(Edit(old_edges[first], stop, output[new_edges[begin] : until]))
    return edits
