"""The state of a training run, in one file that is replaced atomically."""

import math
import pickle
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn

from tonedown.errors import InputError
from tonedown.text.files import whole_file

FORMAT = 1


@dataclass
class Checkpoint:
    path: Path
    identity: str  # a digest of the data and the settings
    weights: dict[str, nn.Parameter]
    optimizer: torch.optim.Optimizer
    step: int = 0
    best_score: float = math.inf
    best: dict[str, Tensor] = field(default_factory=dict)

    def restore(self) -> bool:
        if not self.path.exists():
            return False
        try:
            state = torch.load(self.path, map_location="cpu", weights_only=True)
        except (RuntimeError, pickle.UnpicklingError, EOFError) as error:
            raise InputError(f"{self.path} is damaged; delete it to start again") from error
        if state["format"] > FORMAT:
            raise InputError(f"{self.path} was written by a newer tonedown; upgrade to resume it")
        if state["identity"] != self.identity:
            raise InputError(
                f"{self.path} is from a run with other data or settings; repeat that command, or choose another output"
            )
        self.step, self.best_score, self.best = state["step"], state["best_score"], state["best"]
        self.optimizer.load_state_dict(state["optimizer"])
        self._assign(state["weights"])
        return True

    def save(self, step: int, score: float, *, keep: bool = False) -> bool:
        """Returns whether these weights are now the kept ones: the best so far, or forced with `keep`."""
        current = {name: weight.detach().to("cpu", copy=True) for name, weight in self.weights.items()}
        self.step, improved = step, keep or score < self.best_score
        if improved:
            self.best_score, self.best = score, current
        state = {"format": FORMAT, "identity": self.identity, "step": step, "best_score": self.best_score}
        with whole_file(self.path) as file:
            torch.save({**state, "best": self.best, "weights": current, "optimizer": self.optimizer.state_dict()}, file)
        return improved

    def use_best(self) -> None:
        self._assign(self.best)

    def _assign(self, values: dict[str, Tensor]) -> None:
        for name, weight in self.weights.items():
            weight.data.copy_(values[name])
