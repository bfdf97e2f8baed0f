"""Texts in from an argument or a pipe, and one line out for each."""

import codecs
import io
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, cast

from tonedown.errors import InputError
from tonedown.text.inputs import LONGEST_TEXT

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_UNSAFE_IN_JSON = re.compile(r"[\x7f-\x9f\u2028\u2029\ud800-\udfff]")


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


def as_json(value: Any) -> str:
    line = json.dumps(value, ensure_ascii=False, default=asdict)
    return _UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", line)


def inert(text: str) -> str:
    """With nothing that a terminal would act on. Offsets do not move."""
    return _CONTROL.sub("\ufffd", text.encode(errors="replace").decode())
