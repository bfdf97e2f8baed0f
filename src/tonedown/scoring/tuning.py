"""Tune a scorer pack on an operator's labelled rows."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from tonedown.errors import InputError
from tonedown.packs.pack import Pack, find_pack
from tonedown.runtime.device import Runtime
from tonedown.scoring.labelled import Labelled
from tonedown.scoring.network import Network
from tonedown.scoring.packed import PackedModel
from tonedown.scoring.task import ScoringTask
from tonedown.scoring.trunk import Shape
from tonedown.text.inputs import each
from tonedown.text.language import common_languages
from tonedown.text.spelling import UNIT
from tonedown.training.loop import fit, hold_out, training_runtime
from tonedown.training.schedule import Schedule


def train_scorer(
    rows: Sequence[Labelled],
    out: Path,
    *,
    schedule: Schedule,
    base: str | Path = "scorer",
    backbone: str | None = None,
    valid: Sequence[Labelled] | None = None,
    device: str | None = None,
    precision: str | None = None,
) -> Pack:
    """Start from the `base` pack or, given a `backbone`, from nothing. Blank rows teach nothing and are skipped."""
    rows = [row for row in rows if UNIT.search(row.text)]
    if len({row.value >= 0.5 for row in rows}) < 2:
        raise InputError("training needs both toxic and clean rows")
    languages: dict[str, list[str]] = {code: [] for code in common_languages([row.text for row in rows])}
    runtime = training_runtime(device, precision)
    torch.manual_seed(schedule.seed)
    if backbone is None:
        pack = Pack.load(find_pack(base), "scorer")
        rows = _with_known(rows, pack, runtime)
        network, languages = Network.from_pack(pack), languages | pack.settings["languages"]
    else:
        network = Network(backbone, Shape(outputs=1))
    if valid is None:
        rows, valid = hold_out(rows, [row.text for row in rows], schedule.seed)
    task = ScoringTask(network.for_training(runtime), "scorer", {"languages": languages})
    return fit(task, rows, [row for row in valid if UNIT.search(row.text)], schedule, out)


def _with_known(rows: Sequence[Labelled], pack: Pack, runtime: Runtime) -> list[Labelled]:
    """Fill in missing labels and spans with the base pack's own, so that tuning does not erase them."""
    model = PackedModel(pack, str(runtime.device), runtime.precision)
    verdicts = each([row.text for row in rows], lambda texts: model.judge(texts, threshold=0.5))
    filled = []
    for row, verdict in zip(rows, verdicts, strict=True):
        if row.value >= 0.5 and verdict.spans:
            labels = {name: round(value / verdict.probability, 2) for name, value in verdict.labels.items()}
            spans = [(span.start, span.end) for span in verdict.spans] if row.spans is None else row.spans
            filled.append(replace(row, labels={**labels, **row.labels}, spans=spans))
        else:
            filled.append(row)
    return filled
