"""Teach a network a value for each text, labels that apply when it is high, and the units that cause it."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from tonedown.packs.pack import Pack
from tonedown.scoring.labelled import LABELS, Labelled, Stretch
from tonedown.scoring.network import Network
from tonedown.scoring.reader import Reading
from tonedown.training.loop import Task

_UNKNOWN = -1.0
_LABEL_WEIGHT, _SPAN_WEIGHT = 0.25, 0.1  # for each known label, and each known unit, beside 1 for a text


class ScoringTask(Task[Labelled]):
    def __init__(self, network: Network, kind: str, settings: dict[str, Any]) -> None:
        super().__init__()
        self.network, self.kind, self.settings = network, kind, {**settings, "calibration": [1.0, 0.0]}

    def rate_factor(self, name: str) -> float:
        return 2.0 if name.endswith("grams") else 1.0

    def predict(self, batch: Sequence[Labelled]) -> tuple[list[Reading], Tensor, Tensor]:
        """A text's logits are those of its highest window, as in scoring."""
        readings = [self.network.reader(row.text) for row in batch]
        logits = self.network(readings)
        parts = logits.windows.split([len(reading.windows) for reading in readings])
        return readings, torch.stack([part[part[:, 0].argmax()] for part in parts]), logits.units

    def forward(self, batch: list[Labelled]) -> Tensor:
        readings, texts, units = self.predict(batch)
        values = texts.new_tensor([row.value for row in batch])
        loss = _loss(texts[:, 0], values).sum()
        if texts.shape[1] > 1:
            # A label's head learns its share among toxic texts, so no label can exceed the toxicity.
            labels = texts.new_tensor([[row.labels.get(name, _UNKNOWN) for name in LABELS] for row in batch])
            shares = (labels / values.clamp_min(0.5)[:, None]).clamp_max(1)
            loss = loss + _LABEL_WEIGHT * (_loss(texts[:, 1:], shares) * values[:, None]).sum()
        marks = [mark for row, reading in zip(batch, readings, strict=True) for mark in _marks(row, reading)]
        return (loss + _SPAN_WEIGHT * _loss(units, units.new_tensor(marks)).sum()) / len(batch)

    def finish(self, batches: Sequence[list[Labelled]]) -> None:
        """Platt scaling, pulled towards no change so that a few validation rows cannot wreck it."""
        logits = torch.cat([self.predict(batch)[1][:, 0] for batch in batches]).cpu()
        values = torch.tensor([float(row.value >= 0.5) for batch in batches for row in batch])
        neutral = torch.tensor([1.0, 0.0])
        line = neutral.clone().requires_grad_()
        optimizer = torch.optim.LBFGS([line], max_iter=50, line_search_fn="strong_wolfe")

        def cost() -> Tensor:
            optimizer.zero_grad()
            total = _loss(logits * line[0] + line[1], values).sum() + 4 * (line - neutral).square().sum()
            total.backward()
            return total.detach()

        optimizer.step(cost)
        scale, shift = line.tolist()
        self.settings["calibration"] = [round(max(scale, 0.1), 4), round(shift, 4)]

    def measure(self, batches: Sequence[list[Labelled]]) -> None:
        self.network.measure(map(self, batches))

    def pack(self) -> Pack:
        card = f"# {self.kind.capitalize()} pack for {self.network.backbone.id}\n"
        return self.network.to_pack(self.kind, self.settings, card)


def _loss(logits: Tensor, targets: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, targets.clamp_min(0), reduction="none") * (targets >= 0)


def _marks(row: Labelled, reading: Reading) -> list[float]:
    spans = () if row.spans is None and row.value < 0.2 else row.spans
    if spans is None:
        return [_UNKNOWN] * len(reading.units)

    def touches(stretches: Sequence[Stretch], start: int, end: int) -> bool:
        return any(left < end and start < right for left, right in stretches)

    return [
        1.0 if touches(spans, *bounds) else _UNKNOWN if touches(row.unsure, *bounds) else 0.0
        for bounds in reading.bounds
    ]
