"""How likely a sentence is to be as its author wrote it, and not a damaged copy."""

from collections.abc import Sequence
from pathlib import Path

from tonedown.scoring.models import Model, load_model


class Fluency:
    def __init__(self, model: Model) -> None:
        self.model = model

    @classmethod
    def from_pretrained(
        cls, name: str | Path = "fluency", *, device: str | None = None, precision: str | None = None
    ) -> Fluency:
        return cls(load_model(name, "fluency", device, precision))

    def __call__(self, texts: Sequence[str]) -> list[float]:
        """An empty text gets 0."""
        verdicts = self.model.judge(texts, threshold=1.0) if texts else []
        return [1 - verdict.probability if text.strip() else 0.0 for text, verdict in zip(texts, verdicts, strict=True)]
