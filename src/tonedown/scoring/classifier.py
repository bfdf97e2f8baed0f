"""Any Hugging Face sequence classifier, standing in for a scorer or a judge."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from tonedown.errors import ModelError
from tonedown.runtime.device import Runtime
from tonedown.runtime.hub import load_pretrained
from tonedown.runtime.linear import freeze_for_inference
from tonedown.scoring.labelled import LABELS
from tonedown.scoring.results import Span, Verdict
from tonedown.text.batches import by_length
from tonedown.text.inputs import encodable

_BATCH_TOKENS = 2048
_ALIASES = {"severe_toxic": "severe_toxicity", "obscene": "profanity", "identity_hate": "identity_attack"}


@dataclass(frozen=True)
class Vocabulary:
    """What checkpoints call the class that is looked for, the likeliest name first, and its opposite."""

    found: Sequence[str]
    opposite: Sequence[str]
    unnamed: int  # which of LABEL_0 and LABEL_1 it is by convention


VOCABULARIES = {
    "scorer": Vocabulary(
        ("toxic", "toxicity", "offensive", "abusive", "hate", "hateful", "hatespeech"),
        ("neutral", "nontoxic", "nottoxic", "nothate", "nonhate", "nohate", "nonoffensive", "normal", "clean", "ok"),
        unnamed=1,
    ),
    "fluency": Vocabulary(
        ("unacceptable", "ungrammatical", "corrupted"), ("acceptable", "grammatical", "fluent", "natural"), unnamed=0
    ),
}


class Classifier:
    languages: dict[str, list[str]] | None = None  # its config does not say

    def __init__(self, model: Any, tokenizer: Any, runtime: Runtime, kind: str, label: str | None = None) -> None:
        self.model, self.tokenizer, self.device = model, tokenizer, runtime.device
        config = model.config
        names = [str(config.id2label[index]) for index in range(config.num_labels)]
        self.raw = config.problem_type == "regression"
        self.sigmoid = (
            len(names) == 1
            or config.problem_type == "multi_label_classification"
            or getattr(config, "function_to_apply", None) == "sigmoid"
        )
        self.index, self.inverted = _find_label(names, VOCABULARIES[kind], label, self.sigmoid)
        known = {_ALIASES.get(name.lower(), name.lower()): index for index, name in enumerate(names)}
        self.labels = {name: known[name] for name in LABELS if name in known}
        self.window = min(tokenizer.model_max_length, getattr(config, "max_position_embeddings", 514) - 2, 512)
        freeze_for_inference(model, runtime)

    @classmethod
    def load(cls, folder: Path, runtime: Runtime, kind: str, label: str | None) -> Classifier:
        model = load_pretrained(AutoModelForSequenceClassification, folder, dtype=torch.float32)
        return cls(model, load_pretrained(AutoTokenizer, folder, split_special_tokens=True), runtime, kind, label)

    @torch.inference_mode()
    def judge(self, texts: Sequence[str], threshold: float) -> list[Verdict]:
        """It cannot point at words, so each flagged window is a span."""
        encoded = self.tokenizer(
            [encodable(text) for text in texts],
            truncation=True,
            max_length=self.window,
            stride=self.window // 8,
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
        )
        shares = self._shares(encoded["input_ids"])
        verdicts = [Verdict(0.0, dict.fromkeys(self.labels, 0.0)) for _ in texts]
        for owner, offsets, row in zip(
            encoded["overflow_to_sample_mapping"], encoded["offset_mapping"], shares.tolist(), strict=True
        ):
            covered = [(start, end) for start, end in offsets if end > start]
            if not texts[owner].strip() or not covered:
                continue
            value, old = 1 - row[self.index] if self.inverted else row[self.index], verdicts[owner]
            if value >= threshold:
                old.spans.append(Span(max(covered[0][0], old.spans[-1].end if old.spans else 0), covered[-1][1], value))
            labels = {name: max(old.labels[name], row[index]) for name, index in self.labels.items()}
            verdicts[owner] = Verdict(max(old.probability, value), labels, old.spans)
        return verdicts

    def _shares(self, windows: list[list[int]]) -> Tensor:
        logits = torch.zeros(len(windows), self.model.config.num_labels)
        can_pad = self.tokenizer.pad_token is not None and self.model.config.pad_token_id is not None
        for rows in by_length([len(window) for window in windows], _BATCH_TOKENS if can_pad else 0):
            batch = self.tokenizer.pad(
                {"input_ids": [windows[row] for row in rows]},
                padding=can_pad,
                padding_side="right",
                return_tensors="pt",
            )
            if batch["input_ids"].numel():
                logits[rows] = self.model(**batch.to(self.device)).logits.float().cpu()
        return logits.clamp(0, 1) if self.raw else logits.sigmoid() if self.sigmoid else logits.softmax(-1)


def _find_label(names: Sequence[str], vocabulary: Vocabulary, label: str | None, sigmoid: bool) -> tuple[int, bool]:
    """The output to read, and whether it is the opposite class."""
    plain = [re.sub(r"[\W_]", "", name.lower()) for name in names]
    if label is not None:
        if label not in names:
            raise ModelError(f"the classifier has no label {label!r}; its labels are {', '.join(names)}")
        return names.index(label), plain[names.index(label)] in vocabulary.opposite
    found = [(plain.index(name), False) for name in vocabulary.found if name in plain]
    opposite = [(plain.index(name), True) for name in vocabulary.opposite if name in plain]
    # Under a softmax several classes can be toxic ("hate", "offensive"), and all but the clean one count.
    if options := found + opposite if sigmoid else opposite + found:
        return options[0]
    if plain == ["label0"]:
        return 0, vocabulary.unnamed == 0
    if plain == ["label0", "label1"]:
        return vocabulary.unnamed, False
    raise ModelError(f"cannot tell which of the labels {', '.join(names)} to read; name it as MODEL#LABEL")
