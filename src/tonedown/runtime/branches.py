"""Run a few more tokens beside rows that an encoder has already read, without reading those again."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from tonedown.runtime.attention import attention
from tonedown.runtime.grid import Grid, round_up


class Recorded(Grid):
    """Keeps each layer's keys and values."""

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        super().__init__(lengths, device)
        self.lengths = lengths
        self.layers: list[Tensor] = []

    def attend(self, qkv: Tensor, heads: int) -> Tensor:
        self.layers.append(qkv[:, qkv.shape[1] // 3 :])
        return super().attend(qkv, heads)


class Slot(NamedTuple):
    """A token that attends to its row, to itself, and to the visible slots at earlier positions of its branch."""

    row: int
    branch: int
    position: int
    visible: bool


class Branches:
    def __init__(self, base: Recorded, slots: Sequence[Slot]) -> None:
        device = base.cells.device
        self.size, self.tail = len(slots), round_up(len(slots))
        self.cells = torch.arange(len(slots), device=device)
        self.layers = iter(base.layers)
        _, branches, self.positions, visible = torch.tensor(slots).T
        # Attention runs a row at a time, on its own tokens and then its slots, both padded.
        counts = Counter(slot.row for slot in slots)
        width, order, taken = max(counts.values()), {row: at for at, row in enumerate(counts)}, Counter[int]()
        places = []
        for slot in slots:
            places.append(order[slot.row] * width + taken[slot.row])
            taken[slot.row] += 1
        own = torch.full([len(counts) * width], -1)
        own[places] = torch.arange(len(slots))
        own = own.view(len(counts), width)
        starts, lengths = torch.tensor([(base.starts[row], base.lengths[row]) for row in counts]).T[..., None]
        offsets = torch.arange(int(lengths.max()))
        earlier = self.positions[own][:, None] < self.positions[own][..., None]
        seen = (
            earlier & (branches[own][:, None] == branches[own][..., None]) & ((visible[own] * own.ge(0)) > 0)[:, None]
        )
        mask = [(offsets < lengths)[:, None].expand(-1, width, -1), seen | torch.eye(width, dtype=torch.bool)]
        self.mask = torch.cat(mask, 2)[:, None].to(device)
        self.sources = (starts + offsets.minimum(lengths - 1)).flatten().to(device)
        self.own, self.places = own.clamp_min(0).flatten().to(device), torch.tensor(places, device=device)

    def attend(self, qkv: Tensor, heads: int) -> Tensor:
        rows, _, width, _ = self.mask.shape
        own = qkv.index_select(0, self.own).view(rows, width, 3, heads, -1)
        read = next(self.layers).index_select(0, self.sources).view(rows, -1, 2, *own.shape[3:])
        key, value = torch.cat([read, own[:, :, 1:]], 1).permute(2, 0, 3, 1, 4).unbind()
        mixed = attention(own[:, :, 0].transpose(1, 2), key, value, self.mask)
        return F.pad(mixed.transpose(1, 2).reshape(rows * width, -1).index_select(0, self.places), (0, 0, 0, self.tail))
