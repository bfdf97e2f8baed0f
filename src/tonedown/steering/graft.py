"""Senses for a frozen causal model that has none, such that their mix approximates its final state."""

from dataclasses import asdict, dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tonedown.errors import InputError, ModelError, first_line
from tonedown.packs.backbone import Backbone
from tonedown.packs.pack import Pack
from tonedown.steering.senses import Senses

MOST_SENSES = 64


@dataclass(frozen=True)
class GraftShape:
    senses: int = 16
    size: int = 48  # of a query or key
    rank: int = 96  # of the space that one sense lies in, apart from the token's own embedding
    hidden: int = 1024

    def __post_init__(self) -> None:
        if not 1 <= self.senses <= MOST_SENSES:
            raise InputError(f"the number of senses must be from 1 to {MOST_SENSES}")


class Graft(Senses):
    """A sense is a point in its own low-rank space, plus a multiple of the token's embedding, which lets it copy."""

    native = False
    word_mean: Tensor
    word_scale: Tensor
    state_mean: Tensor
    state_scale: Tensor

    def __init__(self, words: Tensor, shape: GraftShape) -> None:
        super().__init__(words, shape.senses)
        self.shape, width, keys = shape, words.shape[1], shape.senses * shape.size
        for name in ("word_mean", "word_scale", "state_mean", "state_scale"):
            self.register_buffer(name, torch.zeros(width))
        self.context = nn.Linear(width, 2 * keys)
        self.spelling = nn.Linear(width, keys, bias=False)  # in both keys and values, so a query can ask for a value
        self.widen = nn.Linear(width, shape.hidden)
        self.narrow = nn.Linear(shape.hidden, shape.senses * (shape.rank + 1))
        self.spaces = nn.Parameter(torch.zeros(shape.senses, shape.rank, width))

    @classmethod
    def from_pack(cls, pack: Pack, words: Tensor) -> Graft:
        graft = cls(words, GraftShape(**pack.settings["shape"]))
        try:
            graft.load_state_dict(pack.weights)
        except RuntimeError as error:
            raise ModelError(f"the graft does not fit {pack.backbone.id}: {first_line(error)}") from error
        return graft

    def to_pack(self, backbone: Backbone) -> Pack:
        weights = {name: value.half() if value.ndim > 1 else value for name, value in self.state_dict().items()}
        return Pack("graft", backbone, {"shape": asdict(self.shape)}, weights, f"# Graft for {backbone.id}\n")

    def forward(self, tokens: Tensor) -> Tensor:
        points, gates, words = self._parts(tokens)
        spread = torch.einsum("nkr,krd->nkd", points, self.spaces)
        return self._scaled(spread + gates[:, :, None] * words[:, None]) + self.state_mean / self.count

    def project(self, tokens: Tensor, states: Tensor) -> Tensor:
        both = self.context(((states - self.state_mean) / self.state_scale).to(self.dtype))
        return both + F.pad(self.spelling(self._standard(tokens)), (both.shape[-1] // 2, 0))

    def output(self, tokens: Tensor, states: Tensor) -> Tensor:
        """The Backpack part alone, for whole rows. Mixing before widening makes this fast enough to train."""
        distinct, places = tokens.unique(return_inverse=True)
        points, gates, words = (
            part.index_select(0, places.flatten()).unflatten(0, tokens.shape) for part in self._parts(distinct)
        )
        alpha = self.weights(tokens, states).to(points.dtype)
        mixed = (alpha @ points.transpose(1, 2)).transpose(1, 2).flatten(2)
        copied = (alpha * gates.mT[:, :, None]).sum(1) @ words
        return self._scaled(mixed @ self.spaces.flatten(0, 1) + copied) + self.state_mean

    def _standard(self, tokens: Tensor) -> Tensor:
        return ((self.embed(tokens) - self.word_mean) / self.word_scale).to(self.dtype)

    def _parts(self, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        words = self._standard(tokens)
        learned = self.narrow(F.gelu(self.widen(words))).unflatten(1, (self.count, -1))
        spelled = F.pad(self.spelling(words).unflatten(1, (self.count, -1)), (0, self.shape.rank - self.shape.size))
        return learned[:, :, 1:] + spelled, learned[:, :, 0] * 0.1, words

    def _scaled(self, vectors: Tensor) -> Tensor:
        """So that a standard normal vector gives logits of unit variance."""
        return vectors.float() / (self.word_scale * len(self.word_scale) ** 0.5)
