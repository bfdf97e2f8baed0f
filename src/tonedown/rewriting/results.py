"""What rewriting returns."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Edit:
    """Put `replacement` in place of `text[start:end]`, in code points of the original text."""

    start: int
    end: int
    replacement: str


@dataclass(frozen=True)
class Rewrite:
    text: str
    status: Literal["clean", "rewritten", "declined"]
    output: str | None
    reason: str | None = None
    edits: list[Edit] = field(default_factory=list)
    alternatives: list[str] = field(default_factory=list)  # other outputs that passed the same checks
