"""Logits for each window and each unit of a text, in one pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor, nn

from tonedown.runtime.grid import Grid
from tonedown.scoring.reader import Reading, Unit
from tonedown.scoring.trunk import Shape, Trunk, as_tensor, window_length
from tonedown.text.batches import by_length


@dataclass(frozen=True)
class Logits:
    windows: Tensor  # (windows, outputs), text after text
    units: Tensor  # (units,), text after text


class Network(Trunk):
    def __init__(self, backbone: str, shape: Shape, revision: str | None = None) -> None:
        super().__init__(backbone, shape, revision)
        self.head = nn.Linear(self.hidden.out_features, 2 * shape.outputs + 1)

    def forward(self, readings: Sequence[Reading]) -> Logits:
        device = self.device
        firsts = list(accumulate((len(reading.units) for reading in readings), initial=0))
        spots = [(text, window) for text, reading in enumerate(readings) for window in reading.windows]
        windows = [readings[text].units[window.start : window.stop] for text, window in spots]
        lengths = list(map(window_length, windows))
        by_window = torch.zeros(len(windows), self.shape.outputs, device=device)
        by_unit = torch.zeros(firsts[-1], device=device)
        for rows in by_length(lengths, self.batch_tokens):
            whole, each = self._run([windows[row] for row in rows], Grid([lengths[row] for row in rows], device))
            by_window[rows] = whole
            cells = as_tensor(firsts[spots[row][0]] + index for row in rows for index in spots[row][1]).to(device)
            # A unit in the overlap of two windows takes its logit from the later one, which sees what follows it.
            keep = as_tensor(_is_last(spots, row, index) for row in rows for index in spots[row][1]).to(device).bool()
            by_unit[cells[keep]] = each[keep]
        return Logits(by_window, by_unit)

    def _run(self, windows: Sequence[Sequence[Unit]], grid: Grid) -> tuple[Tensor, Tensor]:
        features, outputs = self.features(windows, grid), self.shape.outputs
        votes, attention, marks = self.head(features.tokens).split([outputs, outputs, 1], 1)
        # Each output attends over the window's tokens, so a few words can decide it wherever they stand.
        rows, share = grid.rows.to(self.device), attention.clamp(-30, 30).exp()
        sums = votes.new_zeros(len(windows), 2 * outputs).index_add(0, rows, torch.cat([share * votes, share], 1))
        return sums[:, :outputs] / sums[:, outputs:], features.by_unit(marks)[:, 0]


def _is_last(spots: Sequence[tuple[int, range]], row: int, index: int) -> bool:
    return row + 1 == len(spots) or spots[row + 1][0] != spots[row][0] or index < spots[row + 1][1].start
