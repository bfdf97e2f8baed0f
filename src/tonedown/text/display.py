"""Text that is safe on one line, in JSON or in a terminal."""

import json
import re
from dataclasses import asdict, is_dataclass
from typing import Any

from tonedown.text.inputs import encodable
from tonedown.text.sources import as_text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_UNSAFE_IN_JSON = re.compile(r"[\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_BREAK = re.compile(r"[\t\n\x0b\x0c\r\x1c-\x1e\x85\u2028\u2029]")


def as_json(value: Any) -> str:
    line = json.dumps(value, ensure_ascii=False, default=_plain)
    return _UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", line)


def inert(text: str) -> str:
    """With nothing that a terminal would act on. Offsets do not move."""
    return _CONTROL.sub("\ufffd", encodable(text))


def one_line(text: str) -> str:
    """A line break or tab is written as in Python, such as \\n."""
    return inert(_BREAK.sub(lambda match: repr(match[0])[1:-1], text))


def _plain(value: Any) -> Any:
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else as_text(value)


def markdown_code(text: str) -> str:
    """As a code span that fits in a table's cell."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {one_line(text)} {fence}".replace("|", "\\|")
