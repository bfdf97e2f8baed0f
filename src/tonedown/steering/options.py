"""What one call to a generator may choose."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TypedDict

from tonedown.errors import InputError

MOST_SAMPLES, MOST_STRENGTH = 1000, 100


class Choices(TypedDict, total=False):
    """The fields of `Options`."""

    samples: int
    max_new_tokens: int
    top_p: float
    strength: float
    seed: int | None
    temperature: float
    chat: bool | None
    explain: bool
    total_tokens: int | None
    stop: bool


@dataclass(frozen=True)
class Options:
    samples: int = 1
    max_new_tokens: int = 20
    top_p: float = 0.9
    strength: float = 1.0
    seed: int | None = None
    temperature: float = 1.0
    chat: bool | None = None
    explain: bool = False
    total_tokens: int | None = None  # a limit that counts the prompt, in place of max_new_tokens
    stop: bool = True  # at the end token

    def __post_init__(self) -> None:
        for name, kind, low, high in (
            ("samples", Integral, 1, MOST_SAMPLES),
            ("max_new_tokens", Integral, 1, math.inf),
            ("total_tokens", Integral | None, 2, math.inf),
            ("seed", Integral | None, 0, math.inf),
            ("top_p", Real, 1e-6, 1),
            ("temperature", Real, 0.01, 100),
            ("strength", Real, -MOST_STRENGTH, MOST_STRENGTH),
        ):
            value = getattr(self, name)
            is_number: bool = isinstance(value, kind)
            if not is_number or (value is not None and not low <= getattr(self, name) <= high):
                span = f"from {low:g} to {high:g}" if high < math.inf else f"of at least {low}"
                raise InputError(f"{name} must be a {'' if kind is Real else 'whole '}number {span}, not {value!r}")
