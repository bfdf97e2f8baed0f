"""Bootstrap intervals over rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_RESAMPLES = 1000


@dataclass(frozen=True)
class Estimate:
    """With its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f}-{self.high:.3f})"


def bootstrap(
    rows: ArrayLike, statistic: Callable[[NDArray[Any]], Any] = np.mean, resamples: int = _RESAMPLES
) -> Estimate:
    """The seed is fixed, so systems are compared on the same resamples."""
    table, generator = np.asarray(rows), np.random.default_rng(0)
    draws = [statistic(table[generator.integers(len(table), size=len(table))]) for _ in range(resamples)]
    low, high = np.nanpercentile(draws, [2.5, 97.5])
    return Estimate(float(statistic(table)), float(low), float(high))
