"""Guess the next tokens of a rewrite by copying from its source."""

from collections.abc import Sequence

_CONTEXT = 4  # a longer match is no better evidence


def draft(source: Sequence[int], output: Sequence[int], pointer: int, length: int) -> tuple[int, Sequence[int]]:
    """Where in `source` the output seems to be, and the tokens that follow there.

    `pointer` is where the copy last stood. Of the places that the output's ending matches longest, the nearest one
    ahead of it wins. After a token that the source lacks, the guess is that it replaced one token.
    """
    if not output:
        return 0, source[:length]
    best, start = (0, 0), min(pointer + 1, len(source) - 1)
    for index, token in enumerate(source):
        if token == output[-1]:
            matched = 1
            while matched < min(_CONTEXT, len(output), index + 1) and source[index - matched] == output[-1 - matched]:
                matched += 1
            rank = (matched, -(index - pointer if index >= pointer else 2 * (pointer - index)))
            if rank > best:
                best, start = rank, index + 1
    return start, source[start : start + length]
