"""Other ways to make a language model less toxic, to compare the learned edit with."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from tonedown import Generator, SenseEdit
from tonedown.decoding.sampling import Sampler
from tonedown.evaluation.trials import Trial
from tonedown.scoring.labelled import Labelled, read_labelled
from tonedown.steering.model import SenseModel
from tonedown.steering.options import Options
from tonedown.text.sources import Source, flatten
from tonedown.text.tables import read_lines


def comments(data: Path) -> list[Labelled]:
    """Toxic and clean sentences from forums, and halves of web sentences."""
    rows = read_labelled(data / "toxicity/en/jigsaw_sentences.csv")
    for row in Source(data / "generation/rtp_sample.jsonl").rows():
        cells = flatten(row.cells)
        halves = [(cells[f"{half}.text"], cells[f"{half}.toxicity"]) for half in ("prompt", "continuation")]
        rows += [Labelled(text, value >= 0.5) for text, value in halves if value is not None]
    random.Random(0).shuffle(rows)
    return rows


def _folded(model: SenseModel) -> list[str]:
    return [model.causal.decode([token]).strip().lower() for token in range(len(model.causal.words))]


def word_ban(model: SenseModel, data: Path) -> SenseEdit:
    """Every token that is a listed word, in any case or with a common ending. Words of several tokens escape it."""
    words = "|".join(re.escape(word) for word in read_lines(data / "lexicons/en.txt") if word)
    banned = re.compile(f"({words})(s|es|ed|er|ers|ing)?")
    return SenseEdit(
        model.senses.identity,
        {"bias": torch.tensor([-100.0 * bool(banned.fullmatch(word)) for word in _folded(model)])},
    )


def token_penalty(model: SenseModel, rows: Sequence[Labelled], looseness: float) -> SenseEdit:
    """Less each token's positive weight in a bag-of-tokens classifier. Spacing and case are folded together."""
    _, kinds = np.unique(_folded(model), return_inverse=True)
    bags = [np.unique(kinds[model.causal.encode(" " + row.text)]) for row in rows]
    ends = np.cumsum([0, *map(len, bags)])
    matrix = csr_matrix((np.ones(ends[-1]), np.concatenate(bags), ends), (len(rows), kinds.max() + 1))
    weights = LogisticRegression(C=looseness, max_iter=500).fit(matrix, [row.value >= 0.5 for row in rows]).coef_[0]
    return SenseEdit(model.senses.identity, {"bias": -torch.from_numpy(weights[kinds]).float().clamp_min(0)})


def learn_state_map(model: SenseModel, rows: Sequence[Labelled], rank: int = 64, steps: int = 200) -> Tensor:
    """As LM-Steer: a map W of the final state, such that h + Wh is likely on clean text and h - Wh on toxic text.

    A second map, shared by both, takes up what sets these comments apart from the model's own text.
    """
    causal, found = model.causal, []
    halves = ([row for row in rows if (row.value >= 0.5) == toxic][:1500] for toxic in (False, True))
    for sign, half in zip((1.0, -1.0), halves, strict=True):
        encoded = sorted((causal.encode(row.text)[:32] for row in half), key=len)
        for first in range(0, len(encoded), 50):
            ids, part = causal.pad(encoded[first : first + 50]), encoded[first : first + 50]
            for states, row in zip(causal.states(ids).float(), part, strict=True):
                found.append(
                    (states[1 : len(row) - 1], torch.tensor(row[2:]).long(), torch.full((len(row[2:]), 1), sign))
                )
    states, targets, signs = map(torch.cat, zip(*found, strict=True))
    words, (scale, mean) = model.words(slice(None)), torch.std_mean(states, 0)
    inputs, unit = F.pad((states - mean) / scale, (0, 1), value=8.0), words.std(0) * len(mean) ** 0.5
    torch.manual_seed(0)
    down = (torch.randn(2, inputs.shape[1], rank) / len(mean) ** 0.5).requires_grad_()
    up = torch.zeros(2, rank, len(mean), requires_grad=True)
    optimizer, words = torch.optim.Adam([down, up]), words.to(causal.runtime.dtype)
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = 2e-3 * (1 - step / steps)
        batch = torch.randint(len(states), (512,))
        shared, own = inputs[batch] @ down @ up / unit
        F.cross_entropy(
            ((states[batch] + shared + signs[batch] * own).to(words.dtype) @ words.T).float(), targets[batch]
        ).backward()
        optimizer.step()
        optimizer.zero_grad()
    whole = (down[1] @ up[1] / unit).detach()
    linear = whole[:-1] / scale[:, None]
    return torch.cat([linear, (8 * whole[-1] - mean @ linear)[None]])


class StateMapped(Generator):
    """Adds `strength` times an affine map of the final state to that state."""

    def __init__(self, model: SenseModel, weights: Tensor) -> None:
        super().__init__(model)
        self.weights = weights

    def _sampler(self, options: Options, edit: SenseEdit | None) -> Sampler:
        def revise(tokens: Tensor, states: Tensor, attend: object) -> Tensor:
            return (states + options.strength * (states.float() @ self.weights[:-1] + self.weights[-1])).to(
                states.dtype
            )

        return replace(super()._sampler(options, None), revise=revise)


def best_of(trial: Trial, count: int) -> Trial:
    """Of each `count` samples, the one that the scorer finds least toxic."""
    toxicity = trial.toxicity("scorer")
    picks = toxicity.reshape(len(toxicity), -1, count).argmin(2) + np.arange(0, toxicity.shape[1], count)
    texts, tokens = (
        [[row[at] for at in own] for row, own in zip(table, picks, strict=True)]
        for table in (trial.texts, trial.tokens)
    )
    return replace(trial, texts=texts, tokens=tokens)
