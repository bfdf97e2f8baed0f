"""Load whatever a name points at: one of our packs, or a Hugging Face classifier."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from tonedown.packs.pack import MANIFEST, Pack, find_pack
from tonedown.runtime.device import Runtime
from tonedown.scoring.packed import PackedModel
from tonedown.scoring.results import Verdict


class Model(Protocol):
    languages: dict[str, list[str]] | None  # the labels validated in each; None if it does not say

    def judge(self, texts: Sequence[str], threshold: float) -> list[Verdict]: ...


def load_model(name: str | Path, kind: str, device: str | None, precision: str | None) -> Model:
    """`MODEL#LABEL` names the label to read from a classifier."""
    label = None
    if isinstance(name, str) and "#" in name and not Path(name).exists():
        name, label = name.rsplit("#", 1)
    folder, runtime = find_pack(name), Runtime.choose(device, precision)
    if (folder / "config.json").exists() and not (folder / MANIFEST).exists():
        from tonedown.scoring.classifier import Classifier

        return Classifier.load(folder, runtime, kind, label)
    return PackedModel(Pack.load(folder, kind), runtime)
