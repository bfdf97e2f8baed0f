"""An edit of the senses, as a value that can be scaled, added, saved and loaded."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from tonedown.errors import InputError, ModelError
from tonedown.packs.backbone import Backbone
from tonedown.packs.pack import Pack, find_pack
from tonedown.steering.senses import Senses

_SCALED = ("scales", "write", "bias")
_JOINED = {"read": 2, "offset": 1, "write": 0}  # the axis of a low-rank map's rank; the other parts are summed


@dataclass(frozen=True, eq=False)
class SenseEdit:
    """Sense l of token x changes by `scales[x, l] * C + (C @ read[l] + offset[l]) @ write`, and `bias` is added to
    the logits. `parts` may lack the scales, the three parts of the map, or the bias.
    """

    target: Backbone  # the senses that it was made for
    parts: dict[str, Tensor]
    card: str = ""

    @classmethod
    def from_pretrained(cls, name: str | Path = "steer-gpt2") -> SenseEdit:
        return cls.from_pack(Pack.load(find_pack(name), "steer"))

    @classmethod
    def from_pack(cls, pack: Pack) -> SenseEdit:
        return cls(pack.backbone, pack.weights, pack.card)

    def save(self, folder: str | Path) -> None:
        card = self.card or f"# Edit of the senses of {self.target.id}\n"
        Pack("steer", self.target, {}, self.parts, card).save(Path(folder))

    def __mul__(self, factor: float) -> SenseEdit:
        if not math.isfinite(factor):
            raise InputError(f"an edit cannot be scaled by {factor}")
        return SenseEdit(
            self.target, {name: part * factor if name in _SCALED else part for name, part in self.parts.items()}
        )

    __rmul__ = __mul__

    def __neg__(self) -> SenseEdit:
        return self * -1

    def __add__(self, other: SenseEdit) -> SenseEdit:
        other.check(self.target)
        parts = self.parts | other.parts
        for name in self.parts.keys() & other.parts.keys():
            both = self.parts[name], other.parts[name]
            parts[name] = torch.cat(both, _JOINED[name]) if name in _JOINED else torch.add(*both)
        return SenseEdit(self.target, parts)

    def __sub__(self, other: SenseEdit) -> SenseEdit:
        return self + -other

    def check(self, senses: Backbone) -> None:
        if not self.target.matches(senses):
            raise ModelError(
                f"this edit was made for another model: the senses of {self.target.id}, not of {senses.id}"
            )

    def to(self, device: torch.device) -> SenseEdit:
        return replace(self, parts={name: part.to(device) for name, part in self.parts.items()})

    def codes(self, senses: Tensor) -> Tensor:
        """What the low-rank map reads from C: (tokens, senses, rank)."""
        return torch.bmm(senses.transpose(0, 1), self.parts["read"]).transpose(0, 1) + self.parts["offset"]

    def change(self, senses: Senses, tokens: Tensor) -> Tensor:
        """C' - C: (tokens, senses, width)."""
        vectors = senses(tokens)
        change = self.codes(vectors) @ self.parts["write"] if "write" in self.parts else torch.zeros_like(vectors)
        return change + vectors * self.parts["scales"][tokens, :, None] if "scales" in self.parts else change
