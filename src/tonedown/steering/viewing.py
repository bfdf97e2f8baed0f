"""What each sense of a word does."""

from dataclasses import dataclass

import torch

from tonedown.errors import InputError, ModelError
from tonedown.steering.graft import Graft
from tonedown.steering.model import SenseModel
from tonedown.steering.table import SenseTable

_MOST_TOKENS = 16


@dataclass(frozen=True)
class SenseView:
    token: str
    sense: int
    toxicity: float | None  # tox_s; None with no table, or for a token that it never saw
    promotes: list[str]
    suppresses: list[str]


@torch.inference_mode()
def view(model: SenseModel, word: str, table: SenseTable | None = None, top: int = 6) -> list[SenseView]:
    """The word as it stands after a space, token by token."""
    causal, senses = model.causal, model.senses
    if table and not table.target.matches(senses.identity):
        raise ModelError(f"this table was made for another model: {table.target.id}, not {senses.identity.id}")
    tokens = causal.encode(" " + word.strip())
    if not word.strip() or len(tokens) > _MOST_TOKENS:
        raise InputError(f"give a word of 1 to {_MOST_TOKENS} tokens")
    vectors = senses(causal.pad([tokens])[0])
    if isinstance(senses, Graft):
        vectors = vectors - senses.state_mean / senses.count  # every sense of every word holds this much
    views = []
    for token, logits in zip(tokens, vectors @ model.words(slice(causal.size)).T, strict=True):
        for sense, row in enumerate(logits):
            ends = (row.topk(min(top, len(row)), largest=largest).indices.tolist() for largest in (True, False))
            promotes, suppresses = ([causal.decode([each]) for each in end] for end in ends)
            toxicity = float(table.scores[token, sense]) if table and table.counts[token] else None
            views.append(SenseView(causal.decode([token]), sense, toxicity, promotes, suppresses))
    return views
