"""Texts in from an argument or a pipe."""

import codecs
import io
import sys
from collections.abc import Iterator
from typing import cast

from tonedown.errors import InputError
from tonedown.text.inputs import LONGEST_TEXT


def batches(text: str | None) -> Iterator[list[str]]:
    """Whatever lines have arrived, so that a file is batched and a live pipe is answered at once."""
    if text is not None:
        yield [text]
        return
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8-sig")(), translate=True)
    rest, ended = "", False
    while not ended:
        block = cast(io.BufferedReader, sys.stdin.buffer).read1(2**18)
        ended = not block
        try:
            *lines, rest = (rest + decoder.decode(block, final=ended)).split("\n")
        except UnicodeError as error:
            raise InputError("standard input is not UTF-8 text; convert it first, for example with iconv") from error
        if any("\0" in line for line in (*lines, rest)):
            raise InputError("standard input holds NUL characters; if it is UTF-16, convert it to UTF-8 first")
        if len(rest) > LONGEST_TEXT:
            raise InputError(f"a line of standard input is longer than the limit of {LONGEST_TEXT:,} characters")
        if lines := [*lines, rest] if ended and rest else lines:
            yield lines
