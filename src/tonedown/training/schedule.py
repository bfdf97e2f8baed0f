"""How long and how fast to train."""

from dataclasses import dataclass

from tonedown.errors import InputError


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int
    learning_rate: float
    validate_every: int = 100
    warmup_share: float = 0.02
    seed: int = 0
    keep_last: bool = False  # and not the weights with the best validation loss
    pull_back: float = 0.0  # at the end, this share of the way back to the starting weights

    def __post_init__(self) -> None:
        for name in ("steps", "batch_size", "learning_rate", "validate_every"):
            if not getattr(self, name) > 0:
                raise InputError(f"{name} must be above 0")

    def rate_at(self, step: int) -> float:
        """Linear warm-up, then linear decay. Steps count from 1."""
        warmup = max(1, round(self.steps * self.warmup_share))
        return self.learning_rate * min(step / warmup, (self.steps - step + 1) / (self.steps - warmup + 1))
