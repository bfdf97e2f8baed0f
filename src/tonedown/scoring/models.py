"""Load whatever a name points at: one of our packs, or a Hugging Face classifier."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from tonedown.packs.pack import MANIFEST, Pack, find_pack, split_label
from tonedown.runtime.device import Runtime
from tonedown.scoring.packed import PackedModel
from tonedown.scoring.results import Verdict


class Model(Protocol):
    languages: dict[str, list[str]] | None  # the labels validated in each; None if it does not say

    def judge(self, texts: Sequence[str], threshold: float) -> list[Verdict]: ...


def load_model(name: str | Path, kind: str, device: str | None, precision: str | None) -> Model:
    name, label = split_label(name)
    folder = find_pack(name)
    if (folder / "config.json").exists() and not (folder / MANIFEST).exists():
        from tonedown.scoring.classifier import Classifier

        return Classifier.load(folder, Runtime.choose(device, precision), kind, label)
    return PackedModel(Pack.load(folder, kind), device, precision)
