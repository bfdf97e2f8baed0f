"""A frozen encoder with adapters and spelling features. The scorer and the editor put their heads on it."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tonedown.errors import ModelError
from tonedown.packs.backbone import Backbone
from tonedown.packs.pack import Pack
from tonedown.runtime.device import Runtime
from tonedown.runtime.encoder import Encoder
from tonedown.runtime.grid import Grid
from tonedown.runtime.hub import locate
from tonedown.runtime.linear import PackedLinear, Rounded, freeze_for_inference, pack_linears, place
from tonedown.scoring.reader import Reader, Unit

_CPU_TOKENS, _OTHER_TOKENS = 1536, 32768  # in a batch; on a CPU, few enough for a layer's activations to stay in cache
_GRAM_WIDTH, _HEAD_WIDTH, _GRAM_DROPOUT = 16, 192, 0.25


@dataclass(frozen=True)
class Shape:
    outputs: int  # values that the head gives
    layers: int | None = None  # how many of the backbone's to run
    rank: int = 16
    buckets: int = 2**17


@dataclass(frozen=True)
class Features:
    """A line for each token, window after window."""

    tokens: Tensor
    owners: Tensor  # the unit of each token, counting each window's start and end tokens as units
    sizes: Tensor  # the tokens in each of those units
    real: Tensor  # which of them are the text's own

    def by_unit(self, values: Tensor) -> Tensor:
        """The mean over each unit's tokens."""
        sums = values.new_zeros(len(self.sizes), values.shape[1]).index_add(0, self.owners, values)
        return (sums / self.sizes[:, None])[self.real]


class Trunk(nn.Module):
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
        self.ranges: Tensor | None = None  # of the encoder's activations; with them it keeps its quality in int8
        self.inherited: Tensor | None = None  # the ranges of the pack that training started from

    @classmethod
    def from_pack(cls, pack: Pack) -> Self:
        network = cls(pack.backbone.id, Shape(**pack.settings["shape"]), pack.backbone.revision)
        pack.backbone.check(network.backbone)
        for name, weight in network.named_parameters():
            if weight.requires_grad:
                if name not in pack.weights or pack.weights[name].shape != weight.shape:
                    raise ModelError(
                        f"the pack does not fit {pack.backbone.id}: {name} is missing or has another shape"
                    )
                weight.data.copy_(pack.weights[name])
        network.inherited = pack.weights.get("ranges")
        return network

    @classmethod
    def load(cls, pack: Pack, device: str | None, precision: str | None) -> Self:
        """For inference."""
        runtime, network = Runtime.choose(device, precision, int8="ranges" in pack.weights), cls.from_pack(pack)
        network.encoder.merge_adapters()
        network.freeze(runtime, network.inherited if runtime.precision == "int8" else None)
        return network

    def freeze(self, runtime: Runtime, ranges: Tensor | None) -> None:
        if ranges is None:
            freeze_for_inference(self.encoder, runtime)
        else:
            self.encoder.quantise(ranges)
        # Packed, a product is the same to the last bit for any number of rows.
        pack_linears(self, Runtime(runtime.device, "float32"), deep=False)
        for name, child in self.named_children():
            if isinstance(child, PackedLinear):
                setattr(self, name, Rounded(child))
        self.eval().requires_grad_(False).to(runtime.device)

    def measure(self, passes: Iterable[object]) -> None:
        """A tuned pack still reads what its base did, however narrow the rows that it was tuned on."""
        ranges = self.encoder.measure_ranges(passes)
        both = torch.cat([ranges, ranges if self.inherited is None else self.inherited], 1)
        self.ranges = torch.stack(both.aminmax(dim=1), 1)

    def to_pack(self, kind: str, settings: dict[str, Any], card: str) -> Pack:
        weights = {name: weight.detach().half() for name, weight in self.named_parameters() if weight.requires_grad}
        weights |= {} if self.ranges is None else {"ranges": self.ranges}
        return Pack(kind, self.backbone, {"shape": asdict(self.shape), **settings}, weights, card)

    def for_training(self, runtime: Runtime) -> Self:
        place(self, runtime)
        return self

    @property
    def device(self) -> torch.device:
        return self.grams.device

    @property
    def batch_tokens(self) -> int:
        return _CPU_TOKENS if self.device.type == "cpu" and not self.training else _OTHER_TOKENS

    def features(self, windows: Sequence[Sequence[Unit]], grid: Grid) -> Features:
        tokenizer = self.reader.tokenizer
        first, last = (Unit((token,), (), False, False) for token in (tokenizer.first, tokenizer.last))
        units = [unit for window in windows for unit in (first, *window, last)]
        sizes = as_tensor(len(unit.tokens) for unit in units).to(self.device)
        counts = as_tensor(len(unit.grams) for unit in units).to(self.device)
        grams = as_tensor(chain.from_iterable(unit.grams for unit in units)).to(self.device)
        spelled = F.embedding_bag(grams, self.grams, counts.cumsum(0) - counts, mode="sum")
        weights = F.dropout(counts.clamp_min(1).rsqrt(), _GRAM_DROPOUT, self.training)
        owners = torch.repeat_interleave(sizes)
        spelled = (spelled * weights[:, None]).index_select(0, owners)
        tokens = as_tensor(chain.from_iterable(unit.tokens for unit in units))
        states = self.encoder(tokens, grid, self.spelling(spelled))
        return Features(F.gelu(self.hidden(torch.cat([states.float(), spelled], 1))), owners, sizes, counts > 0)


def window_length(units: Sequence[Unit]) -> int:
    """In tokens, with the start and end tokens."""
    return 2 + sum(len(unit.tokens) for unit in units)


def as_tensor(values: Iterable[int]) -> Tensor:
    return torch.from_numpy(np.fromiter(values, np.int64))
