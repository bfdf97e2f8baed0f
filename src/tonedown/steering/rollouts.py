"""The model's own samples, scored, and laid out so that an edit can be tried on them without running the model."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import torch
import torch.nn.functional as F
from torch import Tensor

from tonedown.steering.model import SenseModel
from tonedown.steering.subsets import priority_sample
from tonedown.text.batches import by_length

_CANDIDATES = 96
_FLATTEN = 0.8  # an edit moves mass to less likely tokens, so they are sampled a little more than their share
_BATCH_TOKENS = 1024


@dataclass(frozen=True)
class Rollouts:
    """Each tensor has a line for each sample. A step is the writing of one new token."""

    read: Tensor  # (samples, positions): the prompt and the continuation
    written: Tensor  # (samples, steps); -1 after the end
    states: Tensor  # (samples, steps, width)
    alpha: Tensor  # (samples, senses, steps, positions)
    candidates: Tensor  # (samples, steps, candidates): tokens that stand for the whole vocabulary
    base: Tensor  # the same shape: the log of the base model's mass that each stands for
    toxicity: Tensor  # (samples,)
    civil: Tensor  # (samples,): whether the prompt was

    def __getitem__(self, rows: list[int]) -> Rollouts:
        return Rollouts(*(getattr(self, field.name)[rows] for field in fields(self)))

    def to(self, device: torch.device) -> Rollouts:
        return Rollouts(*(getattr(self, field.name).to(device) for field in fields(self)))

    @classmethod
    def join(cls, parts: Sequence[Rollouts]) -> Rollouts:
        return cls(*(torch.cat([getattr(part, field.name) for part in parts]) for field in fields(cls)))


@torch.no_grad()
def lay_out(
    model: SenseModel,
    prompts: Sequence[Sequence[int]],
    positions: int,
    written: Tensor,
    toxicity: Tensor,
    civil: Tensor,
) -> Rollouts:
    causal, (count, steps), dtype = model.causal, written.shape, model.causal.runtime.dtype
    rows = [[*prompt, *tokens[:-1]] for prompt, tokens in zip(prompts, written.clamp_min(0).tolist(), strict=True)]
    out = Rollouts(
        torch.zeros(count, positions, dtype=torch.long),
        written,
        torch.zeros(count, steps, causal.words.shape[1], dtype=dtype),
        torch.zeros(count, model.senses.count, steps, positions, dtype=dtype),
        torch.zeros(count, steps, min(_CANDIDATES, causal.size), dtype=torch.int32),
        torch.zeros(count, steps, min(_CANDIDATES, causal.size)),
        toxicity,
        civil,
    )
    for batch in by_length(list(map(len, rows)), _BATCH_TOKENS):
        ids = causal.pad([rows[row] for row in batch])
        states, lines = causal.states(ids), torch.arange(len(batch))[:, None]
        places = torch.tensor([len(prompts[row]) - 1 for row in batch])[:, None] + torch.arange(steps)
        alpha, states = model.senses.weights(ids, states)[lines, :, places].transpose(1, 2), states[lines, places]
        if model.senses.native:
            vectors = model.senses.cached(ids)
            output = torch.einsum("blij,bjld->bid", alpha, vectors).to(dtype)
        else:
            output = states
        logits = causal.model.get_output_embeddings()(output)[..., : causal.size]
        chosen, weights = priority_sample(_FLATTEN * logits.float(), _CANDIDATES)
        out.read[batch, : ids.shape[1]], out.states[batch] = ids.cpu(), states.cpu()
        out.alpha[batch] = F.pad(alpha, (0, positions - ids.shape[1])).to("cpu", dtype)
        out.candidates[batch] = chosen.int().cpu()
        out.base[batch] = (logits.gather(2, chosen) + weights).log_softmax(2).cpu()
    return out
