"""Find edits between two texts, and apply them."""

from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from itertools import accumulate, takewhile
from operator import eq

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
    edits: list[Edit] = []
    for first, last, begin, end in _differences(old, new):
        start, replacement = starts[first], "".join(new[begin:end])
        if edits and (between := text[edits[-1].end - offset : start - offset]) == " ":  # a phrase is one edit
            previous = edits.pop()
            start, replacement = previous.start, previous.replacement + between + replacement
        edits.append(Edit(start, starts[last], replacement))
    return edits


def word_edits(text: str, output: str) -> list[Edit]:
    """Changes of wording alone: case and spacing stay the text's. Any subset of them can be applied."""
    old, new = list(UNIT.finditer(text)), list(UNIT.finditer(output))
    # A unit owns the space ahead of it.
    old_edges, new_edges = ([0, *(unit.end() for unit in units)] for units in (old, new))
    old_keys, new_keys = ([unit[0].lower() for unit in units] for units in (old, new))
    edits = []
    for first, last, begin, end in _differences(old_keys, new_keys):
        stop, until = old_edges[last], new_edges[end]
        if last < len(old) and (old[last].start() > stop) != (new[end].start() > until):
            stop, until = old[last].start(), new[end].start()  # the next word gains or loses its space
        edits.append(Edit(old_edges[first], stop, output[new_edges[begin] : until]))
    return edits


def _differences(old: list[str], new: list[str]) -> Iterator[list[int]]:
    """Where `old[first:last]` became `new[begin:end]`.

    The shared ends are set aside first, or difflib could pair a repeated phrase with the wrong copy.
    """
    head = sum(takewhile(bool, map(eq, old, new, strict=False)))
    tail = sum(takewhile(bool, map(eq, reversed(old[head:]), reversed(new[head:]), strict=False)))
    matcher = SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail], autojunk=False)
    return ([head + edge for edge in edges] for tag, *edges in matcher.get_opcodes() if tag != "equal")
