"""A small model of what each token would cost in each state. It turns one score a sample into a signal a token."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_RANK, _HIDDEN, _DROPOUT = 16, 64, 0.2
_CONTEXT = 0.1  # context starts with little say, so that blame goes first to the tokens themselves


class Critic(nn.Module):
    """A token's hazard is the chance that it makes its text toxic. Its future is the cost of the steps after it."""

    def __init__(self, size: int, features: int, width: int) -> None:
        super().__init__()
        self.token = nn.Sequential(nn.Linear(features, _HIDDEN), nn.GELU(), nn.Linear(_HIDDEN, 2 * (1 + _RANK)))
        self.state = nn.Sequential(
            nn.Dropout(_DROPOUT), nn.Linear(width, _HIDDEN), nn.GELU(), nn.Linear(_HIDDEN, 2 * (1 + _RANK))
        )
        self.own = nn.Parameter(torch.zeros(size))
        self.trust = nn.Parameter(torch.tensor([1.0, -1.0]))  # in the classifier's logit for the token alone

    def tokens(self, tokens: Tensor, features: Tensor, alone: Tensor) -> Tensor:
        """(tokens, hazard and future, 1 + rank): a logit, then the factors that meet the state's."""
        learned = self.token(features).float().unflatten(1, (2, -1))
        start = self.trust[0] * alone + self.trust[1] + self.own[tokens]
        return learned + F.pad(start[:, None, None], (0, _RANK, 0, 1))

    def states(self, states: Tensor) -> Tensor:
        return self.state(states).float().unflatten(-1, (2, -1))

    def forward(self, tokens: Tensor, states: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For (..., candidates, 2, 1 + rank) and (..., 2, 1 + rank): the hazard's logit, the future's log, and the
        share of both that depends on the pair.
        """
        pair = _CONTEXT * (tokens[..., 1:] * states[..., None, :, 1:]).sum(-1)
        hazard, future = (tokens[..., 0] + pair).unbind(-1)
        return hazard, future + states[..., None, 1, 0], pair
