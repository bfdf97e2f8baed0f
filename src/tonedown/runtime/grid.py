"""How an encoder's tokens lie in memory, and which of them attend to which."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor

from tonedown.runtime.attention import attention


class Layout(Protocol):
    size: int
    tail: int  # unused cells after the first `size`
    positions: Tensor  # of each token
    cells: Tensor  # where each token lies

    def attend(self, qkv: Tensor, heads: int) -> Tensor:
        """Called once for each layer, in order."""


def round_up(size: int) -> int:
    """The padding to a round size: oneDNN builds and caches a kernel for each number of rows that it meets."""
    return -size % (4 if size < 64 else 16 if size < 512 else 64)


def _real(ends: list[int], device: torch.device) -> Tensor:
    return torch.arange(ends[0], device=device) < torch.tensor(ends, device=device).view(-1, 1, 1, 1)


class Grid:
    """Rows laid end to end, in groups of like length. Only a group is padded, and attention runs a group at a time."""

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        groups: list[list[int]] = []
        # Padding that costs about as much as one more attention call. With none, a row's sums are the same to the last
        # bit in any batch, and that matters because rounding to int8 magnifies the least difference.
        waste, most = 0, 0 if device.type == "cpu" and not torch.is_grad_enabled() else 24
        for row in sorted(range(len(lengths)), key=lambda row: -lengths[row]):
            waste += lengths[groups[-1][0]] - lengths[row] if groups else 0
            if not groups or waste > most:
                groups.append([])
                waste = 0
            groups[-1].append(row)
        self.starts = [0] * len(lengths)
        self.shapes = [(len(rows), lengths[rows[0]]) for rows in groups]
        self.masks: list[Tensor | None] = []
        self.size = 0
        for rows, (_, width) in zip(groups, self.shapes, strict=True):
            for row in rows:
                self.starts[row] = self.size
                self.size += width
            ends = [lengths[row] for row in rows]
            self.masks.append(None if ends[-1] == width else _real(ends, device))
        self.tail = round_up(self.size)
        counts = torch.tensor(lengths)
        self.rows = torch.repeat_interleave(counts)
        self.positions = torch.arange(len(self.rows)) - (counts.cumsum(0) - counts)[self.rows]
        self.cells = (torch.tensor(self.starts)[self.rows] + self.positions).to(device)

    def attend(self, qkv: Tensor, heads: int) -> Tensor:
        *parts, tail = qkv.split([rows * width for rows, width in self.shapes] + [self.tail])
        mixed = []
        for part, shape, mask in zip(parts, self.shapes, self.masks, strict=True):
            query, key, value = part.view(*shape, 3, heads, -1).permute(2, 0, 3, 1, 4).unbind()
            mixed.append(attention(query, key, value, mask).transpose(1, 2).reshape(len(part), -1))
        return torch.cat([*mixed, tail[:, : qkv.shape[1] // 3]])
