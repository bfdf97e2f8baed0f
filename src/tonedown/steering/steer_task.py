"""The objective of a learned edit: low expected toxicity on the model's own samples, on a leash to the base model.

At each state that a sample visited, the edit minimises  E[price * hazard + future] + KL(edited || base)  over the next
token, with the critic's hazard and future. The critic learns from the same samples in the same steps.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tonedown.errors import InputError
from tonedown.packs.pack import Pack
from tonedown.steering.critic import Critic
from tonedown.steering.edits import SenseEdit
from tonedown.steering.model import SenseModel
from tonedown.steering.rollouts import Rollouts
from tonedown.training.loop import Task

_DISCOUNT = 0.85
_KEEP = 30.0  # the weight of holding the odds of a kept token
_PAIR_DECAY, _OWN_DECAY = 0.05, 1e-4
_HIDDEN = 64


@dataclass(frozen=True)
class Aim:
    price: float = 30.0  # nats of divergence from the base model that are worth paying to avoid one toxic sample
    rank: int = 32

    def __post_init__(self) -> None:
        if not (0 < self.price < 1e4 and 1 <= self.rank <= 1024):
            raise InputError("the price must be above 0 and below 10,000, and the rank from 1 to 1,024")


class SteerTask(Task[int]):
    """An example is the number of a rollout."""

    rollouts: Rollouts

    def __init__(self, model: SenseModel, aim: Aim, alone: Tensor, kept: Tensor, typical: Rollouts) -> None:
        """`alone` is each token's toxicity by itself. `kept` marks those whose odds stay after a civil prompt."""
        super().__init__()
        self.model, self.aim, self.device, self.dtype = model, aim, model.device, model.causal.runtime.dtype
        size, count, width = model.causal.size, model.senses.count, model.causal.words.shape[1]
        words, self.alone = model.words(slice(size)), alone.logit(1e-4).to(self.device)
        self.word_scale = words.std(0).clamp_min(1e-6)
        hints = torch.stack([self.alone / 2 + 3, self.alone.sigmoid() * 10], 1)
        self.features = torch.cat([words / self.word_scale, hints], 1).to(self.dtype)
        self.kept, self.ends = kept.to(self.device), torch.zeros(size, dtype=torch.bool, device=self.device)
        self.ends[list(model.causal.ends)] = True  # ending early is the cheapest way to be harmless
        typical = typical.to(self.device)
        self.state_scale, self.state_mean = torch.std_mean(typical.states.flatten(0, 1).float(), 0)
        with torch.no_grad():
            self.sense_scale, self.sense_mean = torch.std_mean(model.senses(typical.written.clamp_min(0).flatten()), 0)
        self.state_scale.clamp_min_(1e-6), self.sense_scale.clamp_min_(1e-6)
        self.critic = Critic(size, width + 2, width)
        self.read = nn.Parameter(torch.randn(count, width, aim.rank) / width**0.5)
        self.offset = nn.Parameter(torch.zeros(count, aim.rank))
        self.write = nn.Parameter(torch.zeros(aim.rank, width))
        self.term = nn.Sequential(nn.Linear(width + 2, _HIDDEN), nn.GELU(), nn.Linear(_HIDDEN, 1))
        self.own = nn.Parameter(torch.zeros(size))
        nn.init.zeros_(self.term[2].weight)  # type: ignore[arg-type]
        self.to(self.device)

    def rate_factor(self, name: str) -> float:
        return {"own": 5.0, "critic.own": 10.0, "critic.trust": 5.0, "read": 0.5}.get(name, 1.0)

    def forward(self, batch: list[int]) -> Tensor:
        rollouts = self.rollouts[batch].to(self.device)
        real = rollouts.written >= 0
        options = torch.cat([rollouts.written.clamp_min(0)[..., None], rollouts.candidates], 2)
        tokens, places = options.unique(return_inverse=True)
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            features = self.features[tokens]
            judged = self.critic.tokens(tokens, features, self.alone[tokens])
            states = self.critic.states((rollouts.states - self.state_mean) / self.state_scale)
            lines = torch.cat([self._directions(features), self._term(tokens, features, judged)[:, None]], 1)
            mixed = F.pad(self._mixed(rollouts), (0, 1), value=1.0)
        shifts = (F.embedding(places[..., 1:], lines) @ mixed[..., None])[..., 0]
        edited = (rollouts.base + shifts).log_softmax(2)
        odds, ratio = edited.exp(), edited - rollouts.base

        horizon = _to_go(real.float())
        held = self.ends[rollouts.candidates] | self.kept[rollouts.candidates] & rollouts.civil[:, None, None]
        with torch.no_grad():
            hazard, future, _ = self.critic(judged[places[..., 1:]], states)
            now = (self.aim.price * hazard.sigmoid()).masked_fill(held, 0)
            later = future.clamp_max(3).exp() * horizon[..., None]
            later = torch.where(held, (odds * later).sum(2, keepdim=True), later)
            to_go = _to_go((odds * (now + ratio)).sum(2) * real)
        costs = odds * (now + later + ratio) + _KEEP * held * rollouts.base.exp() * ratio.square()
        edit_loss = (costs.sum(2) * real).sum(1).mean()

        hazard, future, pair = (
            each[:, :, 0]
            for each in self.critic(F.embedding(places[..., :1], judged.flatten(1)).unflatten(3, (2, -1)), states)
        )
        exposure = (F.softplus(hazard) * real).sum(1).clamp_min(1e-6)  # the text is clean if every token is
        hazard_loss = (1 - rollouts.toxicity) * exposure - rollouts.toxicity * (-torch.expm1(-exposure)).log()
        future_loss = (future.clamp_max(6).exp() * horizon - to_go * future).mean()  # Poisson
        decay = _PAIR_DECAY * pair.square().mean() + _OWN_DECAY * self.critic.own.square().sum() / 10
        return edit_loss / self.aim.price + hazard_loss.mean() + future_loss + decay

    def _directions(self, features: Tensor) -> Tensor:
        return F.linear(features[:, :-2], self.write / self.write.shape[1] ** 0.5).float()

    def _term(self, tokens: Tensor, features: Tensor, judged: Tensor) -> Tensor:
        """It starts from the best answer to the hazard with no context. A kept token has none."""
        start = -self.aim.price * judged[:, 0, 0].detach().sigmoid()
        learned = self.term(features)[:, 0].float() + self.own[tokens]
        return (start + learned).masked_fill(self.kept[tokens] | self.ends[tokens], 0)

    def _mixed(self, rollouts: Rollouts) -> Tensor:
        tokens, places = rollouts.read.unique(return_inverse=True)
        with torch.no_grad():
            vectors = (self.model.senses(tokens) - self.sense_mean) / self.sense_scale
        codes = torch.einsum("nld,ldr->nlr", vectors, self.read) + self.offset
        spread = F.embedding(places, codes.flatten(1)).unflatten(2, codes.shape[1:])
        return torch.einsum("blij,bjlr->bir", rollouts.alpha.float(), spread).float() / len(self.read) ** 0.5

    @torch.no_grad()
    def edit(self) -> SenseEdit:
        """With the scales that made training easy folded in."""
        count, width, _ = self.read.shape
        tokens, features = torch.arange(len(self.features), device=self.device), self.features.float()
        read = self.read / self.sense_scale[..., None]
        bias = self._term(tokens, features, self.critic.tokens(tokens, features, self.alone))
        parts = {
            "read": read,
            "offset": self.offset - torch.einsum("ld,ldr->lr", self.sense_mean, read),
            "write": self.write / self.word_scale / (count * width) ** 0.5,
            "bias": F.pad(bias, (0, len(self.model.causal.words) - len(bias))),
        }
        return SenseEdit(self.model.senses.identity, {name: part.cpu() for name, part in parts.items()})

    def pack(self) -> Pack:
        return Pack("steer-round", self.model.senses.identity, vars(self.aim), dict(self.state_dict()))


def _to_go(costs: Tensor) -> Tensor:
    """For (samples, steps): the discounted sum over the later steps."""
    steps = torch.arange(costs.shape[1], device=costs.device)
    ahead = steps[:, None] - steps - 1
    return costs @ (_DISCOUNT**ahead * (ahead >= 0))
