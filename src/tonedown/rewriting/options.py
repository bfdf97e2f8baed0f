"""What one call to a rewriter may choose."""

from dataclasses import dataclass
from typing import TypedDict

from tonedown.errors import InputError

DECODINGS = ("greedy", "beam", "beam-longest")
MOST_BEAMS = 64


class Choices(TypedDict, total=False):
    """The fields of `Options`."""

    check: bool
    decoding: str
    beams: int
    alternatives: int


@dataclass(frozen=True)
class Options:
    check: bool = True
    decoding: str = "greedy"
    beams: int = 10
    alternatives: int = 0

    def __post_init__(self) -> None:
        if self.decoding not in DECODINGS:
            raise InputError(f"unknown decoding {self.decoding!r}; choose from {', '.join(DECODINGS)}")
        if not 1 <= self.beams <= MOST_BEAMS:
            raise InputError(f"beams must be from 1 to {MOST_BEAMS}")
        if not 0 <= self.alternatives <= MOST_BEAMS:
            raise InputError(f"alternatives must be from 0 to {MOST_BEAMS}")
        if self.alternatives and not self.check:
            raise InputError("alternatives are checked suggestions, so they need the checks on")
