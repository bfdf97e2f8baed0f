"""Which frozen model a pack was trained on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from tonedown.errors import ModelError
from tonedown.runtime.hub import revision_of

_SAMPLES = 12


@dataclass(frozen=True)
class Backbone:
    id: str
    revision: str | None = None
    fingerprint: Sequence[float] = ()  # a few weights; empty for an imported prompt, whose format has none

    @classmethod
    def describe(cls, name: str, folder: Path, matrices: Sequence[Tensor]) -> Backbone:
        return cls(str(folder.resolve()) if Path(name).is_dir() else name, revision_of(folder), fingerprint(matrices))

    def matches(self, loaded: Backbone) -> bool:
        """The tolerance passes a copy stored in 16 bits, and stops another model or a fine-tuned one."""
        pairs = zip(self.fingerprint, loaded.fingerprint, strict=False)
        return all(math.isclose(ours, theirs, rel_tol=0.005, abs_tol=1e-6) for ours, theirs in pairs)

    def check(self, loaded: Backbone) -> None:
        if not self.matches(loaded):
            raise ModelError(
                f"wrong backbone: the weights of {loaded.id} are not those the pack was trained on ({self.id})"
            )


def fingerprint(matrices: Sequence[Tensor]) -> list[float]:
    samples: list[float] = []
    for matrix in matrices:
        spots = torch.arange(1, _SAMPLES + 1) * 2_654_435_761 % matrix.numel()
        samples += [float(f"{value:.5g}") for value in matrix.detach().flatten()[spots].tolist()]
    return samples
