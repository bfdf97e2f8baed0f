"""A frozen encoder with adapters, giving logits for each window and each unit in one pass."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import accumulate, chain
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tonedown.errors import ModelError
from tonedown.packs.backbone import Backbone
from tonedown.packs.pack import Pack
from tonedown.runtime.device import Runtime
from tonedown.runtime.encoder import Encoder, Grid
from tonedown.runtime.hub import locate
from tonedown.runtime.linear import freeze_for_inference, place
from tonedown.scoring.reader import Reader, Reading, Unit
from tonedown.text.batches import by_length

_BATCH_TOKENS = {"cpu": 1536}  # small enough for a layer's activations to stay in the processor's cache
_ACCELERATOR_TOKENS = 32768
_GRAM_WIDTH, _HEAD_WIDTH, _GRAM_DROPOUT = 16, 192, 0.25


@dataclass(frozen=True)
class Shape:
    outputs: int  # logits for each window
    tags: int = 1  # logits for each unit
    layers: int | None = None  # how many of the backbone's to run
    rank: int = 16
    buckets: int = 2**17


@dataclass(frozen=True)
class Logits:
    windows: Tensor  # (windows, outputs), text after text
    owners: Tensor  # the text of each window
    units: Tensor  # (units, tags), text after text


class Network(nn.Module):
    def __init__(self, backbone: str, shape: Shape, revision: str | None = None) -> None:
        super().__init__()
        folder = locate(backbone, revision)
        self.shape, self.encoder = shape, Encoder(folder, shape.layers)
        self.reader = Reader(folder, shape.buckets)
        self.backbone = Backbone.describe(backbone, folder, self.encoder.landmarks)
        self.encoder.add_adapters(shape.rank)
        self.grams = nn.Parameter(torch.zeros(shape.buckets, _GRAM_WIDTH))
        self.spelling = nn.Linear(_GRAM_WIDTH, self.encoder.width, bias=False)
        self.hidden = nn.Linear(self.encoder.width + _GRAM_WIDTH, _HEAD_WIDTH)
        self.head = nn.Linear(_HEAD_WIDTH, 2 * shape.outputs + shape.tags)

    @classmethod
    def from_pack(cls, pack: Pack) -> "Network":
        network = cls(pack.backbone.id, Shape(**pack.settings["shape"]), pack.backbone.revision)
        pack.backbone.check(network.backbone)
        for name, weight in network.named_parameters():
            if weight.requires_grad:
                if name not in pack.weights or pack.weights[name].shape != weight.shape:
                    raise ModelError(
                        f"the pack does not fit {pack.backbone.id}: {name} is missing or has another shape"
                    )
                weight.data.copy_(pack.weights[name])
        return network

    def to_pack(self, kind: str, settings: dict[str, Any], card: str) -> Pack:
        weights = {name: weight.detach().half() for name, weight in self.named_parameters() if weight.requires_grad}
        return Pack(kind, self.backbone, {"shape": asdict(self.shape), **settings}, weights, card)

    def for_training(self, runtime: Runtime) -> "Network":
        place(self, runtime)
        return self

    def for_inference(self, runtime: Runtime) -> "Network":
        self.encoder.merge_adapters()
        freeze_for_inference(self.encoder, runtime)
        return self.eval().requires_grad_(False).to(runtime.device)

    def forward(self, readings: Sequence[Reading]) -> Logits:
        device = self.grams.device
        firsts = list(accumulate((len(reading.units) for reading in readings), initial=0))
        spots = [(text, window) for text, reading in enumerate(readings) for window in reading.windows]
        windows = [readings[text].units[window.start : window.stop] for text, window in spots]
        lengths = [2 + sum(len(unit.tokens) for unit in window) for window in windows]
        by_window = torch.zeros(len(windows), self.shape.outputs, device=device)
        by_unit = torch.zeros(firsts[-1], self.shape.tags, device=device)
        budget = _ACCELERATOR_TOKENS if self.training else _BATCH_TOKENS.get(device.type, _ACCELERATOR_TOKENS)
        for rows in by_length(lengths, budget):
            whole, each = self._run([windows[row] for row in rows], Grid([lengths[row] for row in rows], device))
            by_window[rows] = whole
            cells = _tensor(firsts[spots[row][0]] + index for row in rows for index in spots[row][1]).to(device)
            # A unit in the overlap of two windows takes its logits from the later one, which sees what follows it.
            keep = _tensor(_is_last(spots, row, index) for row in rows for index in spots[row][1]).to(device).bool()
            by_unit[cells[keep]] = each[keep]
        return Logits(by_window, _tensor(text for text, _ in spots).to(device), by_unit)

    def _run(self, windows: Sequence[Sequence[Unit]], grid: Grid) -> tuple[Tensor, Tensor]:
        device, outputs = self.grams.device, self.shape.outputs
        first, last = (Unit((token,), (), False, False) for token in (self.reader.first, self.reader.last))
        units = [unit for window in windows for unit in (first, *window, last)]
        sizes = _tensor(len(unit.tokens) for unit in units).to(device)
        counts = _tensor(len(unit.grams) for unit in units).to(device)
        grams = _tensor(chain.from_iterable(unit.grams for unit in units)).to(device)
        spelled = F.embedding_bag(grams, self.grams, counts.cumsum(0) - counts, mode="sum")
        weights = F.dropout(counts.clamp_min(1).rsqrt(), _GRAM_DROPOUT, self.training)
        owners = torch.repeat_interleave(sizes)
        spelled = (spelled * weights[:, None]).index_select(0, owners)
        tokens = _tensor(chain.from_iterable(unit.tokens for unit in units))
        states = self.encoder(tokens, grid, self.spelling(spelled))
        logits = self.head(F.gelu(self.hidden(torch.cat([states.float(), spelled], 1))))
        votes, attention, tags = logits.split([outputs, outputs, self.shape.tags], 1)
        # Each output attends over the window's tokens, so a few words can decide it wherever they stand.
        rows, share = grid.rows.to(device), attention.clamp(-30, 30).exp()
        sums = logits.new_zeros(len(windows), 2 * outputs).index_add(0, rows, torch.cat([share * votes, share], 1))
        each = logits.new_zeros(len(units), self.shape.tags).index_add(0, owners, tags) / sizes[:, None]
        return sums[:, :outputs] / sums[:, outputs:], each[counts > 0]


def _is_last(spots: Sequence[tuple[int, range]], row: int, index: int) -> bool:
    return row + 1 == len(spots) or spots[row + 1][0] != spots[row][0] or index < spots[row + 1][1].start


def _tensor(values: Iterable[int]) -> Tensor:
    return torch.from_numpy(np.fromiter(values, np.int64))
