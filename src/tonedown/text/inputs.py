"""The one rule for texts that come in: a string gives one result, and several give a list."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import overload

from tonedown.errors import InputError

LONGEST_TEXT = 200_000  # characters; five times what the largest forums allow in a post
_CHUNK = 500_000  # characters worked on at a time


@overload
def each[Result](texts: list[str], work: Callable[[list[str]], list[Result]]) -> list[Result]: ...
@overload
def each[Result](texts: str | Iterable[str], work: Callable[[list[str]], list[Result]]) -> Result | list[Result]: ...
def each[Result](texts: str | Iterable[str], work: Callable[[list[str]], list[Result]]) -> Result | list[Result]:
    """Every text is checked before any work starts."""
    results = [result for chunk in _chunks(listed(texts)) for result in work(chunk)]
    return results[0] if isinstance(texts, str) else results


def listed(texts: str | Iterable[str]) -> list[str]:
    if isinstance(texts, bytes | Mapping) or not isinstance(texts, Iterable):
        raise InputError(f"expected a string or a list of strings, not {type(texts).__name__}")
    found = [texts] if isinstance(texts, str) else list(texts)
    for index, text in enumerate(found):
        which = "the text" if len(found) == 1 else f"text {index + 1}"
        if not isinstance(text, str):
            raise InputError(f"{which} is {type(text).__name__}, not a string")
        if len(text) > LONGEST_TEXT:
            raise InputError(f"{which} has {len(text):,} characters, and the limit is {LONGEST_TEXT:,}")
    return found


def encodable(text: str) -> str:
    """The text with "?" for each lone surrogate, which tokenizers refuse. Offsets do not move."""
    return text.encode(errors="replace").decode()


def _chunks(texts: list[str]) -> Iterator[list[str]]:
    start = size = 0
    for end, text in enumerate(texts, 1):
        size += len(text) + 1
        if size >= _CHUNK or end == len(texts):
            yield texts[start:end]
            start, size = end, 0
