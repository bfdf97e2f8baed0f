"""Decode rewrites from a soft prompt on a frozen causal model."""

from collections.abc import Sequence

import torch

from tonedown.decoding.causal import CausalModel
from tonedown.decoding.search import Decoded, Request, beam, greedy
from tonedown.errors import InputError, ModelError
from tonedown.packs.pack import Pack
from tonedown.rewriting.layout import PromptLayout
from tonedown.rewriting.template import Template
from tonedown.runtime.device import Runtime
from tonedown.scoring.results import Span
from tonedown.text.batches import by_length

_BATCH_SLOTS = 6000  # cached tokens in a batch, each row's copy of the prompt included
_SPARE_TOKENS = 16


class PromptEngine:
    def __init__(self, pack: Pack, model: CausalModel) -> None:
        pack.backbone.check(model.backbone)
        vectors, template = pack.weights["vectors"], Template.parse(pack.settings["template"])
        if vectors.shape != (template.size, model.width):
            raise ModelError(
                f"wrong backbone: the prompt is {tuple(vectors.shape)}, "
                f"and its template on {model.backbone.id} needs {(template.size, model.width)}"
            )
        self.model, self.layout = model, PromptLayout(model, template, pack.settings["end_token"])
        self.longest = (self.layout.room - _SPARE_TOKENS) // 2  # tokens in a source
        with torch.inference_mode():
            self.prefix = model.prefix(self.layout.leading, vectors.to(model.runtime.device))

    @classmethod
    def load(cls, pack: Pack, device: str | None, precision: str | None) -> PromptEngine:
        runtime = Runtime.choose(device, precision)
        return cls(pack, CausalModel.from_pretrained(pack.backbone.id, runtime, revision=pack.backbone.revision))

    def fits(self, text: str) -> bool:
        return len(self.layout.source(text)) <= self.longest

    def request(self, text: str) -> Request:
        """A rewrite may be half as long again as its source; one that goes on is a runaway."""
        source = self.layout.source(text)
        if len(source) > self.longest:
            raise InputError(
                f"the text that starts {text[:40]!r} has {len(source)} tokens, and {self.model.backbone.id} "
                f"can rewrite {self.longest} at a time"
            )
        limit = min(len(source) * 3 // 2 + _SPARE_TOKENS, self.layout.room - len(source))
        return Request(source + self.layout.trailing, self.layout.target(text), limit)

    @torch.inference_mode()
    def search(self, requests: Sequence[Request], beams: int) -> list[list[Decoded]]:
        found: dict[int, list[Decoded]] = {}
        slots = [len(self.layout.leading) + len(request.source) * (1 + beams) for request in requests]
        for rows in by_length(slots, _BATCH_SLOTS):
            forest, batch = self.model.forest(self.prefix), [requests[row] for row in rows]
            if beams == 1:
                found.update(zip(rows, ([one] for one in greedy(forest, batch, self.layout.end_token)), strict=True))
            else:
                found.update(zip(rows, beam(forest, batch, self.layout.end_token, beams), strict=True))
        return [found[row] for row in range(len(requests))]

    def propose(self, texts: Sequence[str], count: int, spans: Sequence[Sequence[Span]] = ()) -> list[list[str]]:
        """Runaways are left out. A prompt has no use for the spans."""
        searched = self.search([self.request(text) for text in texts], count)
        return [[self._text(decoded) for decoded in row if decoded.finished] for row in searched]

    def _text(self, decoded: Decoded) -> str:
        return self.model.decode(decoded.tokens).replace("\n", " ").strip()
