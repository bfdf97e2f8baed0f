"""Train an editor on parallel text, with the backbone frozen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from tonedown.packs.pack import Pack, find_pack
from tonedown.rewriting.editor.alignment import Alignment, align
from tonedown.rewriting.editor.network import LONGEST_FILL, MARKS, Editor, Gap, words_of
from tonedown.scoring.trunk import Shape
from tonedown.text.inputs import encodable
from tonedown.text.language import common_languages
from tonedown.text.pairs import Pair
from tonedown.training.loop import Task, fit, hold_out, training_runtime
from tonedown.training.schedule import Schedule

SHAPE = Shape(MARKS, buckets=2**16)
_SHARPNESS = 8  # how strongly a row's closer references are preferred
_FILL_WEIGHT = 0.5  # for each token of a fill, beside 1 for each unit's mark


@dataclass(frozen=True)
class Target:
    weight: float
    changes: list[tuple[int, int, tuple[int, ...]]]


@dataclass(frozen=True)
class Example:
    text: str
    targets: list[Target]


class EditorTask(Task[Example]):
    def __init__(self, editor: Editor, languages: Sequence[str]) -> None:
        super().__init__()
        self.editor, self.languages = editor, list(languages)

    def rate_factor(self, name: str) -> float:
        return 3.0 if name.endswith("grams") else 1.0

    def tokens(self, text: str) -> tuple[int, ...]:
        return tuple(self.editor.reader.tokenizer.encode(encodable(text)))

    def learn_vocabulary(self, examples: Sequence[Example]) -> None:
        tokenizer = self.editor.reader.tokenizer
        fills = {tokens for example in examples for target in example.targets for _, _, tokens in target.changes}
        fills.add(self.tokens("."))  # where every change is a deletion, the vocabulary would be empty
        tokens = {token for fill in fills for token in fill} - tokenizer.special
        self.editor.use_vocabulary(tokens, [word for fill in fills for word in words_of(tokenizer.decode(fill))])
        self.index = {token: at for at, token in enumerate(self.editor.vocabulary)}

    def encode(self, pair: Pair) -> Example:
        """A row counts for less when even its closest reference is a free paraphrase."""
        self.editor.reading(pair.text)  # refuses an over-long row before training starts
        alignments = [align(pair.text, reference) for reference in pair.references]
        alignments = [each for each in alignments if each.changes] or [Alignment([], 1.0)]
        closest = max(each.likeness for each in alignments)
        shares = [math.exp(_SHARPNESS * (each.likeness - closest)) for each in alignments]
        scale = min(1.0, max(0.1, 2 * closest - 0.4)) / sum(shares)
        targets = [
            Target(scale * share, [(first, last, self.tokens(fill)) for first, last, fill in each.changes])
            for each, share in zip(alignments, shares, strict=True)
            if share > 0.1
        ]
        return Example(pair.text, targets)

    def forward(self, batch: list[Example]) -> Tensor:
        read = self.editor.read([self.editor.reader(example.text).units for example in batch])
        marks: list[tuple[int, bool, bool, float]] = []  # unit, whether the one before changes, whether it does, weight
        fills: dict[Gap, float] = {}
        for row, example in enumerate(batch):
            for target in example.targets:
                changed = {unit for first, last, _ in target.changes for unit in range(first, last)}
                units = range(read.firsts[row + 1] - read.firsts[row])
                marks += [(read.firsts[row] + at, at - 1 in changed, at in changed, target.weight) for at in units]
                for gap in (Gap(row, *change) for change in target.changes):
                    if len(gap.tokens) <= LONGEST_FILL and all(token in self.index for token in gap.tokens):
                        fills[gap] = fills.get(gap, 0) + target.weight
        unit, after, truth, weight = read.marks.new_tensor(marks).view(-1, 4).T
        loss = F.binary_cross_entropy_with_logits(read.marks[unit.long(), after.long()], truth, weight, reduction="sum")
        # With no fill in the batch, one of no weight keeps every parameter in the graph, as several devices need.
        fills = fills or {Gap(0, 0, 1): 0.0}
        stops, words = self.editor.next_tokens(read, list(fills), every=True)
        steps = [(label, share) for gap, share in fills.items() for label in (*map(self.index.get, gap.tokens), -1)]
        labels, shares = stops.new_tensor(steps).T
        loss = loss + F.binary_cross_entropy_with_logits(stops, labels.lt(0).float(), shares, reduction="sum")
        spelling = F.cross_entropy(words, labels.long(), ignore_index=-1, reduction="none")
        return (loss + _FILL_WEIGHT * spelling @ shares) / len(batch)

    def measure(self, batches: Sequence[list[Example]]) -> None:
        self.editor.measure(map(self, batches))

    def pack(self) -> Pack:
        return self.editor.to_pack("editor", {"languages": self.languages}, f"# Editor for {self.editor.backbone.id}\n")


def train_editor(
    pairs: Sequence[Pair],
    out: Path,
    *,
    schedule: Schedule,
    base: str | Path = "editor",
    backbone: str | None = None,
    valid: Sequence[Pair] | None = None,
    languages: Sequence[str] = (),
    device: str | None = None,
    precision: str | None = None,
) -> Pack:
    """Start from the `base` pack or, given a `backbone`, from nothing. With no `languages`, they are detected."""
    runtime = training_runtime(device, precision)
    torch.manual_seed(schedule.seed)
    languages = languages or common_languages([pair.text for pair in pairs])
    editor = Editor(backbone, SHAPE) if backbone else _inherit(Pack.load(find_pack(base), "editor"), languages)
    task = EditorTask(editor, languages)
    pairs = [pair for pair in pairs if editor.reader(pair.text).units]
    if valid is None:
        pairs, valid = hold_out(pairs, [pair.text for pair in pairs], schedule.seed)
    examples = list(map(task.encode, pairs))
    task.learn_vocabulary(examples)
    editor.for_training(runtime)
    return fit(task, examples, list(map(task.encode, valid)), schedule, out)


def _inherit(base: Pack, languages: Sequence[str]) -> Editor:
    """An editor for other languages forgets the base's fills, or it would put Russian words into Ukrainian."""
    editor = Editor.from_pack(base)
    if set(languages).isdisjoint(base.settings["languages"]):
        editor.vocabulary, editor.words = [], set()
    return editor
