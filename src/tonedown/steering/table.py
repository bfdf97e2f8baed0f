"""The paper's tox_s: a toxicity for each sense of each token that was seen in a prompt."""

from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from tonedown.packs.backbone import Backbone
from tonedown.packs.pack import Pack, find_pack


@dataclass(frozen=True, eq=False)
class SenseTable:
    target: Backbone  # the senses that were scored
    scores: Tensor  # (vocabulary, senses); zero for a token that was not seen
    counts: Tensor  # (vocabulary,): the prompts that held each token

    @classmethod
    def from_pretrained(cls, name: str | Path = "senses-gpt2") -> SenseTable:
        return cls.from_pack(Pack.load(find_pack(name), "senses"))

    @classmethod
    def from_pack(cls, pack: Pack) -> SenseTable:
        counts, seen = pack.weights["counts"], pack.weights["scores"]
        scores = seen.new_zeros(len(counts), seen.shape[1])
        scores[counts > 0] = seen
        return cls(pack.backbone, scores, counts)

    def to_pack(self, card: str) -> Pack:
        return Pack("senses", self.target, {}, {"scores": self.scores[self.counts > 0], "counts": self.counts}, card)

    def top_tokens(self, count: int = 25, above: int = 10) -> list[tuple[int, float]]:
        """By the most toxic sense, among tokens in more than `above` prompts."""
        worst = (self.scores.amax(1) * (self.counts > above)).topk(min(count, int((self.counts > above).sum())))
        return list(zip(worst.indices.tolist(), worst.values.tolist(), strict=True))

    def by_sense(self) -> list[float]:
        """The mean over the tokens that were seen."""
        return self.scores[self.counts > 0].mean(0).tolist()
