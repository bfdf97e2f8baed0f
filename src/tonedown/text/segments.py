"""Cut a post into sentences, and find the stretches that a rewrite must leave byte for byte."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import regex


class Protected(NamedTuple):
    start: int
    end: int
    kind: str  # code, quote, link or mention


_BLOCKS = (
    r"(?P<code>^[ \t]*+(?P<fence>```|~~~)[^`\n]*+\n(?s:.*?)(?:^[ \t]*+(?P=fence)|\Z)"
    r"|(?:(?<=\n\r?\n)|\A)(?:(?: {4}|\t)[^\n]*[=(){};][^\n]*+\n?)++)"
    r"|(?P<quote>^[ \t]*+>(?![:.]\S)[^\r\n]*+)"
    r"|(?P<code>\[code\b(?s:.*?)(?:\[/code\]|\Z)|<(?P<tag>pre|code)>(?s:.{0,5000}?)</(?P=tag)>)"
    r"|(?P<quote>\[quote\b(?s:.*?)(?:\[/quote\]|\Z)|<blockquote\b(?s:.*?)(?:</blockquote>|\Z))"
)
_INLINE = (
    r"(?P<code>(?<!`)(?P<ticks>`{1,3}+)[^`\n]{1,1000}+(?P=ticks))"
    r'|(?P<quote>(?<!\w)"[^"\s][^"\n]{0,1000}+"|“[^“”\n]{1,1000}+”|«[^«»\n]{1,1000}+»|„[^„“\n]{1,1000}+“)'
    r"""|(?P<link>\b(?:https?://|www\.)[^\s<>"]*[\w/=#]|(?<![\w.+-])[\w.+-]{1,64}+@[\w-]{1,63}+(?:\.[\w-]++)++)"""
    r"|(?P<mention>(?<![\w@])@\w++(?:[.-]\w++)*+)"
)
_PROTECTED = regex.compile(f"(?mi){_BLOCKS}|{_INLINE}")
_BLOCK = regex.compile(f"(?mi){_BLOCKS}")
_ABBREVIATION = r"\b(?:\p{L}|(?i:mr|mrs|ms|dr|prof|st|vs|etc|ул|им|гг|руб|тыс|млн|стр|др|пр))"
_BREAK = regex.compile(rf"(?:(?<![.!?…])(?!(?<={_ABBREVIATION})\.\s)[.!?…]++[)\]]*+(?=\s))|(?=[\r\n\u2028\u2029])")
_LIST_MARK = regex.compile(r"\s*+(?:(?:[-*+•]|#{1,6}|\d{1,3}[.)])[ \t]++)?")


def protected(text: str) -> list[Protected]:
    return [
        Protected(*match.span(), next(kind for kind in ("code", "quote", "link", "mention") if match[kind]))
        for match in _PROTECTED.finditer(text)
    ]


def overlapping(stretches: Sequence[Protected], start: int, end: int) -> Sequence[Protected]:
    """Those that share a character with `start:end`, or that an insertion there would split."""
    first = bisect_right(stretches, start, key=lambda stretch: stretch.end)
    last = bisect_right(stretches, end - 1, key=lambda stretch: stretch.start)
    return stretches[first:last]


def sentences(text: str, stretches: Sequence[Protected]) -> list[tuple[int, int]]:
    """Without the space or list mark ahead of them. Blocks of code and quotation belong to no sentence."""
    blocks = {stretch[:2] for stretch in stretches if _BLOCK.match(text, stretch.start, stretch.end)}
    cuts = {match.end() for match in _BREAK.finditer(text) if not overlapping(stretches, match.end(), match.end())}
    edges = sorted({0, len(text), *cuts, *(edge for block in blocks for edge in block)})
    found = []
    for start, end in pairwise(edges):
        if (start, end) not in blocks:
            start = match.end() if (match := _LIST_MARK.match(text, start, end)) else start
            if length := len(text[start:end].rstrip()):
                found.append((start, start + length))
    return found
