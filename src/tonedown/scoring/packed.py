"""Run a scorer or fluency pack: calibrated probabilities for whole texts, and spans."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from tonedown.packs.pack import Pack
from tonedown.scoring.labelled import LABELS
from tonedown.scoring.network import Network
from tonedown.scoring.reader import Reading
from tonedown.scoring.results import Span, Verdict

_MARKED = 0.35  # chosen on held-out training posts


class PackedModel:
    def __init__(self, pack: Pack, device: str | None, precision: str | None) -> None:
        self.network = Network.load(pack, device, precision)
        self.scale, self.shift = pack.settings["calibration"]
        self.languages: dict[str, list[str]] | None = pack.settings["languages"] or None

    @torch.inference_mode()
    def judge(self, texts: Sequence[str], threshold: float) -> list[Verdict]:
        """A text takes the highest value of any of its windows."""
        readings = [self.network.reader(text) for text in texts]
        logits = self.network(readings)
        whole = (logits.windows[:, :1] * self.scale + self.shift).sigmoid()
        windows = torch.cat([whole, whole * logits.windows[:, 1:].sigmoid()], 1).cpu().numpy()
        units = logits.units.sigmoid().cpu().numpy()
        verdicts, window, unit = [], 0, 0
        for reading in readings:
            own = windows[window : window + len(reading.windows)]
            probability, *labels = own.max(0, initial=0.0).tolist()
            flagged = [
                part for part, value in zip(reading.windows, own[:, 0].tolist(), strict=True) if value >= threshold
            ]
            spans = _spans(reading, flagged, units[unit : unit + len(reading.units)]) if flagged else []
            verdicts.append(Verdict(probability, dict(zip(LABELS, labels, strict=False)), spans))
            window, unit = window + len(reading.windows), unit + len(reading.units)
        return verdicts


def _spans(reading: Reading, flagged: Sequence[range], scores: NDArray[np.float32]) -> list[Span]:
    """Runs of marked units, less the punctuation at their ends. Each flagged window has at least its worst word."""
    marked: set[int] = set()
    for window in flagged:
        solid = [index for index in window if not reading.units[index].is_punctuation] or list(window)
        marked.update([index for index in solid if scores[index] >= _MARKED] or [max(solid, key=scores.item)])
    spans: list[Span] = []
    previous = 0
    for index in sorted(marked):
        start, end = reading.bounds[index]
        between = range(previous + 1, index)
        if spans and all(scores[at] >= _MARKED and not reading.units[at].ends_sentence for at in between):
            last = spans.pop()
            spans.append(Span(last.start, end, max(last.score, scores.item(index))))
        else:
            spans.append(Span(start, end, scores.item(index)))
        previous = index
    return spans
