"""Train a graft to predict what its frozen model predicts, on that model's own samples and any other text."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from tonedown.decoding.causal import CausalModel
from tonedown.decoding.sampling import Sample, Sampler
from tonedown.errors import InputError
from tonedown.packs.pack import Pack
from tonedown.runtime.stages import Stages
from tonedown.steering.graft import Graft, GraftShape
from tonedown.steering.subsets import priority_sample
from tonedown.text.progress import tracked
from tonedown.training.loop import Task, checkpoint_of, fit, training_runtime
from tonedown.training.schedule import Schedule

BLOCK = 256  # tokens in a training row
_COLUMNS = 3072  # tokens that a step's loss is taken over
_HELD_OUT, _AT_ONCE = 32, 8


class GraftTask(Task[int]):
    """An example is the number of a block."""

    def __init__(self, causal: CausalModel, shape: GraftShape, tokens: Tensor, states: Tensor) -> None:
        super().__init__()
        self.causal, self.tokens, self.states = causal, tokens, states
        self.device, self.dtype = causal.runtime.device, causal.runtime.dtype
        self.words = (causal.words.cpu() - causal.mean_word)[: causal.size].to(self.device, self.dtype)
        self.priority = torch.bincount(tokens.flatten(), minlength=causal.size).add(1.0).log().to(self.device)
        self.graft = Graft(causal.words, shape)
        self._start()
        self.graft.to(self.device)

    @torch.no_grad()
    def _start(self) -> None:
        """Every sense starts out asking for the words that the state predicts, and half also look at their own."""
        graft, words = self.graft, self.graft.words.float().cpu()
        states = self.states[:128, 1:].flatten(0, 1).float()  # the state at position 0 is unlike the rest
        graft.word_mean, graft.word_scale = words.mean(0), words.std(0).clamp_min(1e-6)
        graft.state_mean, graft.state_scale = states.mean(0), states.std(0).clamp_min(1e-6)
        basis = torch.nn.init.orthogonal_(graft.spelling.weight)
        queries, keys = graft.context.weight.chunk(2)
        queries.copy_(basis)
        keys.zero_()[: len(keys) // 2] = basis[: len(keys) // 2]
        graft.spaces[:, : graft.shape.size] = 0.3 * basis.unflatten(0, (graft.count, -1))

    def forward(self, batch: list[int]) -> Tensor:
        """The divergence of the graft's predictions from the model's."""
        tokens, states = self.tokens[batch].to(self.device), self.states[batch].to(self.device)
        priority = self.priority.index_fill(0, tokens.flatten(), 100.0)
        columns, weights = priority_sample(priority, max(_COLUMNS, 2 * len(tokens.unique())))
        words, weights = self.words[columns], weights.to(self.dtype)
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            output = self.graft.output(tokens, states)
        # The mean state's part is large and common, so it is taken once, in float32.
        common = (words.float() @ self.graft.state_mean + weights).to(self.dtype)
        ours, theirs = (
            F.linear((each - self.graft.state_mean).flatten(0, 1).to(self.dtype), words, common).float().log_softmax(1)
            for each in (output, states)
        )
        return torch.dot(theirs.exp().flatten(), (theirs - ours).flatten()) / len(ours)

    def validate(self, batches: Sequence[list[int]]) -> float:
        torch.manual_seed(0)  # the same columns each time
        return super().validate(batches)

    def pack(self) -> Pack:
        return self.graft.to_pack(self.causal.backbone)


def train_graft(
    backbone: str,
    out: Path,
    *,
    schedule: Schedule,
    texts: Iterable[str] = (),
    samples: int = 2000,
    senses: int = GraftShape.senses,
    device: str | None = None,
    precision: str | None = None,
) -> Pack:
    """`samples` is the number of rows that the model writes for itself, beside the `texts`."""
    shape = GraftShape(senses)
    causal = CausalModel.from_pretrained(backbone, training_runtime(device, precision))
    block = min(BLOCK, causal.context)
    given = torch.tensor([token for text in texts for token in (*causal.encode(text), min(causal.ends))])
    given = given[: len(given) // block * block].long().view(-1, block)
    if len(given) + samples < 2 or samples < 0:
        raise InputError(f"a graft needs at least two rows of {block} tokens; give more texts or samples")
    with Stages(out) as stages:
        resumed = checkpoint_of(out).exists()
        stages.begin(causal.backbone, schedule, shape, samples, given.tolist(), replace=resumed)
        written = [
            stages.tensors(f"samples-{first}", _write, causal, range(first, min(first + 64, samples)), block, schedule)
            for first in tracked(range(0, samples, 64), "sampling")
        ]
        tokens = torch.cat([given, *(each["tokens"] for each in written)])
        states = torch.empty(*tokens.shape, causal.words.shape[1], dtype=causal.runtime.dtype)
        for first in tracked(range(0, len(tokens), _AT_ONCE), "reading"):
            states[first : first + _AT_ONCE] = causal.states(tokens[first : first + _AT_ONCE].to(causal.runtime.device))
        torch.manual_seed(schedule.seed)
        order = iter(torch.randperm(len(tokens)).tolist())
        valid = list(islice(order, min(_HELD_OUT, math.ceil(len(tokens) / 10))))
        return fit(GraftTask(causal, shape, tokens, states), list(order), valid, schedule, out)


def _write(causal: CausalModel, rows: range, block: int, schedule: Schedule) -> dict[str, Tensor]:
    first = causal.tokenizer.bos_token_id
    start = (min(causal.ends) if first is None else first,)
    found = Sampler(causal, stop=False)([Sample(start, block - 1, (schedule.seed, row)) for row in rows])
    return {"tokens": torch.tensor([[*start, *tokens] for tokens in found])}
