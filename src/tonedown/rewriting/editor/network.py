"""One encoder with two jobs: which units to change, and the next token of what replaces them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tonedown.errors import InputError, ModelError
from tonedown.packs.pack import Pack
from tonedown.runtime.branches import Branches, Recorded, Slot
from tonedown.runtime.device import Runtime
from tonedown.runtime.linear import freeze_for_inference
from tonedown.scoring.reader import Reading, Unit
from tonedown.scoring.trunk import Shape, Trunk, as_tensor, window_length

LONGEST_FILL = 10  # tokens
MARKS = 2  # logits that a unit changes: after a unit that stays, and after one that changes


def words_of(fill: str) -> list[str]:
    return re.findall(r"\w+", fill.lower())


class Gap(NamedTuple):
    """Units `first:last` of a sentence, and the tokens put there so far."""

    row: int
    first: int
    last: int
    tokens: tuple[int, ...] = ()


@dataclass(frozen=True)
class Read:
    """Sentences that have been through the encoder."""

    grid: Recorded
    positions: list[list[int]]  # of each unit's first token
    firsts: list[int]  # where each sentence's units begin in `features` and `marks`
    features: Tensor
    marks: Tensor


class Editor(Trunk):
    def __init__(self, backbone: str, shape: Shape, revision: str | None = None) -> None:
        super().__init__(backbone, shape, revision)
        width, features = self.encoder.width, self.hidden.out_features
        mask = self.reader.tokenizer.mask
        if mask is None or "lm_head.dense.weight" not in self.encoder.word_head:
            raise ModelError(f"{backbone} has no masked-language head of the XLM-R kind")
        self.mask_token: int = mask
        self.head = nn.Linear(features, MARKS)
        self.gap = nn.Linear(3 * features, width)  # tells a fill what it replaces
        self.stop = nn.Linear(width, 1)
        for layer in (self.gap, self.stop):
            nn.init.zeros_(layer.weight)
        self.transform = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.LayerNorm(width), nn.Linear(1, 1))
        self.transform.requires_grad_(False)
        names = {
            f"{at}.{part}": f"lm_head.{name}.{part}"
            for at, name in [(0, "dense"), (2, "layer_norm")]
            for part in ("weight", "bias")
        }
        self.transform.load_state_dict(
            {ours: self.encoder.word_head[theirs] for ours, theirs in names.items()}, strict=False
        )
        self.longest = len(self.encoder.positions) - LONGEST_FILL - 1  # tokens in a sentence
        self.vocabulary: list[int] = []
        self.words: set[str] = set()

    def use_vocabulary(self, tokens: Iterable[int], words: Iterable[str]) -> None:
        """Fills are made of the tokens and the words of those in training, so none is a made-up word."""
        self.vocabulary, self.words = sorted({*self.vocabulary, *tokens}), {*self.words, *words}
        rows = (
            self.encoder.words[self.vocabulary].float(),
            self.encoder.word_head["lm_head.bias"][self.vocabulary].float(),
        )
        # Centred, which changes no probability and keeps the logits where bfloat16 is precise.
        head = self.transform[-1]
        head.weight, head.bias = (nn.Parameter(part - part.mean(0), False) for part in rows)

    def knows(self, fill: str) -> bool:
        """A pack that lists no words allows any."""
        return not self.words or self.words.issuperset(words_of(fill))

    @classmethod
    def from_pack(cls, pack: Pack) -> Self:
        editor = super().from_pack(pack)
        editor.use_vocabulary(
            pack.weights["vocabulary"].tolist(),
            bytes(pack.weights.get("words", torch.empty(0)).numpy()).decode().split(),
        )
        return editor

    def to_pack(self, kind: str, settings: dict[str, Any], card: str) -> Pack:
        pack = super().to_pack(kind, settings, card)
        vocabulary = torch.tensor(self.vocabulary, dtype=torch.int32)
        words = torch.tensor(list(" ".join(sorted(self.words)).encode()), dtype=torch.uint8)
        return replace(pack, weights={**pack.weights, "vocabulary": vocabulary, "words": words})

    def freeze(self, runtime: Runtime, ranges: Tensor | None) -> None:
        freeze_for_inference(self.transform, runtime.unquantised)
        super().freeze(runtime, ranges)

    def reading(self, text: str) -> Reading:
        """The editor takes a text as one window, so a longer one is refused."""
        reading = self.reader(text)
        if (length := window_length(reading.units)) > self.longest:
            raise InputError(
                f"the text that starts {text[:40]!r} has {length} tokens, "
                f"and the editor can rewrite {self.longest} at a time"
            )
        return reading

    def read(self, sentences: Sequence[Sequence[Unit]]) -> Read:
        grid = Recorded(list(map(window_length, sentences)), self.device)
        features = self.features(sentences, grid)
        units = features.by_unit(features.tokens)
        positions = [list(accumulate((len(unit.tokens) for unit in sentence), initial=1)) for sentence in sentences]
        return Read(grid, positions, list(accumulate(map(len, sentences), initial=0)), units, self.head(units))

    def next_tokens(self, read: Read, gaps: Sequence[Gap], *, every: bool = False) -> tuple[Tensor, Tensor]:
        """After each gap's tokens: the logit that the fill ends, and logits over the vocabulary if it does not.

        With `every`, also after each shorter run of them, shortest first.
        """
        slots, tokens = [], []
        for branch, gap in enumerate(gaps):
            start = read.positions[gap.row][gap.first]
            asked = range(0 if every else len(gap.tokens), len(gap.tokens) + 1)
            slots += [Slot(gap.row, branch, start + at, True) for at in range(len(gap.tokens))]
            slots += [Slot(gap.row, branch, start + at, False) for at in asked]
            tokens += [*gap.tokens, *[self.mask_token] * len(asked)]
        spans = [range(read.firsts[gap.row] + gap.first, read.firsts[gap.row] + gap.last) for gap in gaps]
        members = as_tensor(unit for span in spans for unit in span).to(self.device)
        offsets = as_tensor(accumulate(map(len, spans[:-1]), initial=0)).to(self.device)
        ends = read.features[torch.tensor([(span[0], span[-1]) for span in spans], device=self.device)]
        replaced = self.gap(torch.cat([F.embedding_bag(members, read.features, offsets), ends.flatten(1)], 1))
        extra = replaced.index_select(0, as_tensor(slot.branch for slot in slots).to(self.device))
        states = self.encoder(as_tensor(tokens), Branches(read.grid, slots), extra)
        states = states.index_select(
            0, as_tensor(at for at, slot in enumerate(slots) if not slot.visible).to(self.device)
        )
        return self.stop(states.float())[:, 0], self.transform(states.to(self.transform[2].weight.dtype)).float()
