"""Top-p sampling with no sort, and with each row's own randomness."""

from collections.abc import Sequence
from itertools import count

import numpy as np
import torch
from torch import Tensor

_BLOCK = 256
_CPU_LOGITS = 2**19  # at a time: few enough to stay in cache, and for their memory to be reused


def draw(
    logits: Tensor, top_p: float, seeds: Sequence[Sequence[int]], bias: Tensor | None = None, temperature: float = 1.0
) -> list[int]:
    """A token for each row, from the fewest likeliest tokens whose share reaches `top_p`.

    A token is in that set if those likelier than it hold less than `top_p`. So draw from all, and where the draw is
    outside, strike out everything that is no likelier and draw again. Nine draws in ten stand at top-p 0.9.
    """
    step = max(1, _CPU_LOGITS // logits.shape[1]) if logits.is_cpu else len(logits)
    parts = (slice(first, first + step) for first in range(0, len(logits), step))
    return [token for part in parts for token in _draw(logits[part], top_p, seeds[part], bias, temperature)]


def _draw(
    logits: Tensor, top_p: float, seeds: Sequence[Sequence[int]], bias: Tensor | None, temperature: float
) -> list[int]:
    rows, size = logits.shape
    mass = torch.empty(rows, size + -size % _BLOCK, device=logits.device)
    mass[:, :size], mass[:, size:] = logits, -torch.inf
    if bias is not None:
        mass[:, :size] += bias[:size]
    if temperature != 1:
        mass /= temperature
    mass = mass.softmax(1)
    tokens = torch.empty(rows, dtype=torch.long, device=logits.device)
    pending = torch.arange(rows, device=logits.device)
    for attempt in count():
        drawn = _race(mass, [(*seeds[row], attempt) for row in pending.tolist()])
        tokens[pending] = drawn
        if top_p >= 1:
            break
        mass *= (mass - mass.gather(1, drawn[:, None])).clamp_min_(0).sign_()
        outside = mass.sum(1) >= top_p
        if not outside.any():
            break
        mass, pending = mass[outside], pending[outside]
    return tokens.tolist()


def _race(mass: Tensor, seeds: Sequence[Sequence[int]]) -> Tensor:
    """Exponential clocks pick a block of tokens, then one in it. Unlike a walk along cumulative sums, this gives the
    same token for slightly different odds, so rounding rarely changes a text, and paired runs stay paired.
    """
    blocks = mass.unflatten(1, (-1, _BLOCK))
    times = np.stack([np.random.default_rng(seed).standard_exponential(_BLOCK + blocks.shape[1]) for seed in seeds])
    clocks = torch.from_numpy(times).to(mass.device, torch.float32).clamp_min_(1e-30)
    block = (blocks.sum(2) / clocks[:, _BLOCK:]).argmax(1)
    inside = blocks[torch.arange(len(blocks), device=mass.device), block]
    return block * _BLOCK + (inside / clocks[:, :_BLOCK]).argmax(1)
