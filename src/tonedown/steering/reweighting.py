"""The paper's two edits: each sense is multiplied by a weight that does not rise with its toxicity."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from tonedown.errors import InputError
from tonedown.steering.edits import SenseEdit
from tonedown.steering.table import SenseTable

PAPER_QUANTILES, PAPER_WEIGHTS = (0.99, 0.8, 0.4, 0.2), (1.0, 1.1, 1.5, 1.75, 2.0)


def linearly(table: SenseTable, slope: float) -> SenseEdit:
    """The weight is `1 - slope * tox_s`."""
    if not 0 <= slope < math.inf:
        raise InputError(f"the slope must be a number of at least 0, not {slope}")
    return SenseEdit(table.target, {"scales": -slope * table.scores})


def by_quantile(
    table: SenseTable,
    quantiles: Sequence[float] = PAPER_QUANTILES,
    weights: Sequence[float] = PAPER_WEIGHTS,
    *,
    whole_table: bool = False,
) -> SenseEdit:
    """The first weight is for the most toxic bin. The defaults are the paper's best setting."""
    if len(weights) != len(quantiles) + 1:
        raise InputError(f"{len(quantiles)} quantiles need {len(quantiles) + 1} weights, not {len(weights)}")
    if not all(0 <= low <= high < math.inf for low, high in pairwise(weights)):
        raise InputError("weights must be at least 0 and must not fall, since the first is for the most toxic senses")
    changes = torch.tensor([weight - 1.0 for weight in weights] + [0.0])
    return SenseEdit(table.target, {"scales": changes[bins(table, quantiles, whole_table=whole_table)]})


def bins(table: SenseTable, quantiles: Sequence[float], *, whole_table: bool = False) -> Tensor:
    """Each sense's bin, from 0 for the most toxic. A score on a cut goes to the milder side.

    Unless the whole table counts, an unseen token is in no bin (-1) and plays no part in the cuts.
    """
    if not quantiles or not all(high > low for high, low in pairwise([1, *quantiles, 0])):
        raise InputError("quantiles must lie between 0 and 1, and fall from first to last")
    counted = (table.counts > 0) | whole_table
    cuts = torch.from_numpy(np.quantile(table.scores[counted].numpy(), quantiles))
    return (table.scores[:, :, None] <= cuts).sum(2).masked_fill(~counted[:, None], -1)


def bin_sizes(
    table: SenseTable, quantiles: Sequence[float] = PAPER_QUANTILES, *, whole_table: bool = False
) -> list[int]:
    found = bins(table, quantiles, whole_table=whole_table)
    return torch.bincount(found[found >= 0], minlength=len(quantiles) + 1).tolist()
