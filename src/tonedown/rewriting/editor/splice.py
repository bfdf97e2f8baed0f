"""Put fills into a sentence, mending the spaces, capitals, punctuation and articles round them."""

from collections.abc import Sequence

import regex

from tonedown.rewriting.editor.alignment import Change
from tonedown.text.language import detect

_OPENS = regex.compile(r"(?:^|[.!?…])[\s\"«(\-–—]*$")
_PAUSE_AHEAD = regex.compile(r"\s*(?:[,;]+|(?<=[\w\s])[-–—])\s*$")
_PAUSE_NEXT = regex.compile(r"\s*[,;]+")
_CLOSES = regex.compile(r"\s*(?:[,;:.!?…)]|$)")
_LONE_MARKS = regex.compile(r"\s*[,;:.!?…]++(?![()DP])\s*")
_ARTICLE = regex.compile(r"(?i)\b(a)n? $")
_VOWEL_SOUND = regex.compile(r"(?i)(?!uni[^nm]|us[eu]|uti|eu|one\b|once)[aeiou]|hon[eo]|hour|heir")
_FIRST_WORD = regex.compile(r"^(\s*)(\p{Ll})(?=[\p{Ll}'’]*(?![\w@/]|[.:]\w))")


def splice(text: str, bounds: Sequence[tuple[int, int]], changes: Sequence[Change]) -> str:
    """`bounds` are those of the text's units. The last change is made first, so that earlier ones stay in place."""
    for first, last, fill in reversed(changes):
        start, end = bounds[first][0], bounds[last - 1][1]
        text = _replace(text[:start], text[start:end], fill, text[end:])
    return text.strip()


def _replace(before: str, old: str, fill: str, after: str) -> str:
    opens = _OPENS.search(before)
    if fill:
        shouted = old.isupper() and not any(map(str.islower, before[-12:] + after[:12]))
        if before[-1:].isalnum() and fill[0].isalnum():
            before += " "
        if after[:1].isalnum():
            fill += " "
        after = (fill.upper() if shouted else fill) + after
    elif opens and (marks := _LONE_MARKS.match(after)):
        after = after[marks.end() :]
    elif _CLOSES.match(after):
        if before.rstrip().endswith(":") and (pause := _PAUSE_NEXT.match(after)):
            after = after[pause.end() :]
        before = _PAUSE_AHEAD.sub("", before).rstrip()
    elif not before or before[-1].isspace() or before[-1] in '(«"':
        after = after.lstrip()
        if regex.match(r"[-–—]\w", after):
            before = before.rstrip()
    elif after[0].isalnum():
        after = " " + after
    if opens and old.lstrip(", ")[:1].isupper():
        after = _FIRST_WORD.sub(lambda word: word[1] + word[2].upper(), after)
    if (
        (article := _ARTICLE.search(before))
        and after[:1].isascii()
        and after[:1].isalpha()
        and _is_english(before, after)
    ):
        letter = "N" if article[1] == "A" and after[:2].isupper() else "n"
        before = before[: article.end(1)] + letter * bool(_VOWEL_SOUND.match(after)) + " "
    return before + after


def _is_english(before: str, after: str) -> bool:
    """German has "an" and Spanish has "a", and neither changes with the next word."""
    return detect(before + after) == "en"
