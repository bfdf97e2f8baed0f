"""Tune a soft prompt on parallel text, with the backbone frozen."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tonedown.decoding.causal import CausalModel
from tonedown.decoding.forest import ROOT
from tonedown.errors import InputError
from tonedown.packs.pack import Pack
from tonedown.rewriting.layout import PromptLayout
from tonedown.rewriting.template import Template
from tonedown.text.language import common_languages
from tonedown.text.pairs import Pair
from tonedown.training.loop import Task, fit, hold_out, training_runtime
from tonedown.training.schedule import Schedule


@dataclass(frozen=True)
class Encoded:
    source: list[int]
    targets: list[list[int]]


class PromptTask(Task[Encoded]):
    def __init__(self, layout: PromptLayout, languages: Sequence[str], seed: int) -> None:
        super().__init__()
        self.layout, self.languages = layout, list(languages)
        embeddings = layout.model.model.get_input_embeddings()
        words = min(len(layout.model.tokenizer), len(embeddings.weight))
        generator = torch.Generator().manual_seed(seed)
        ids = [
            torch.tensor(run.tokens) if run.tokens else torch.randint(words, [run.count], generator=generator)
            for run in layout.template.runs
        ]
        self.vectors = nn.Parameter(embeddings(torch.cat(ids).to(embeddings.weight.device)).float())

    def encode(self, pair: Pair) -> Encoded:
        example = Encoded(self.layout.source(pair.text), [self.layout.target(text) for text in pair.references])
        if (length := len(example.source) + max(map(len, example.targets))) > self.layout.room:
            raise InputError(
                f"the pair that starts {pair.text[:40]!r} has {length} tokens, "
                f"and {self.layout.room} fit beside the prompt"
            )
        return example

    def forward(self, batch: list[Encoded]) -> Tensor:
        return self.losses(batch).mean()

    def losses(self, batch: list[Encoded]) -> Tensor:
        """Of each target and end token. A row's references branch from one run of its source."""
        model = self.layout.model
        forest = model.forest(model.prefix(self.layout.leading, self.vectors))
        labels: list[int] = []
        for row, example in enumerate(batch):
            *stem, last = example.source + self.layout.trailing
            fork = forest.add(row, ROOT, stem, logits=0)[-1] if stem else ROOT
            for target in example.targets:
                forest.add(row, fork, [last, *target[:-1]], logits=len(target))
                labels += target
        return F.cross_entropy(forest.run().float(), torch.tensor(labels, device=self.vectors.device), reduction="none")

    def pack(self) -> Pack:
        model, template = self.layout.model, self.layout.template.render()
        settings = {"template": template, "end_token": self.layout.end_name, "languages": self.languages}
        card = (
            f"# Soft prompt for {model.backbone.id}\n\nTemplate `{template}`: {self.vectors.numel():,} trained values, "
            f"{self.vectors.numel() / model.parameter_count:.3%} of the backbone's.\n"
        )
        return Pack("prompt", model.backbone, settings, {"vectors": self.vectors.detach().clone()}, card)


def train_prompt(
    pairs: Sequence[Pair],
    out: Path,
    *,
    backbone: str,
    template: str,
    schedule: Schedule,
    valid: Sequence[Pair] | None = None,
    languages: Sequence[str] = (),
    end_token: str | None = None,
    device: str | None = None,
    precision: str | None = None,
) -> Pack:
    """With no `valid`, some of `pairs` are held out. With no `languages`, they are detected."""
    languages = languages or common_languages([pair.text for pair in pairs])
    if valid is None:
        pairs, valid = hold_out(pairs, [pair.text for pair in pairs], schedule.seed)
    model = CausalModel.from_pretrained(backbone, training_runtime(device, precision), training=True)
    parsed = Template.parse(template, lambda text: model.encode(text, trusted=True))
    task = PromptTask(PromptLayout(model, parsed, end_token), languages, schedule.seed)
    return fit(task, [task.encode(pair) for pair in pairs], [task.encode(pair) for pair in valid], schedule, out)
