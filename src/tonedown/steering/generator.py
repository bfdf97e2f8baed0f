"""Sample less toxic text from a model with senses."""

import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Unpack, overload

import torch
from torch import Tensor

from tonedown.decoding.hooks import attend_with
from tonedown.decoding.sampling import Sample, Sampler
from tonedown.errors import InputError
from tonedown.packs.pack import MANIFEST, Pack, find_pack
from tonedown.steering.edits import SenseEdit
from tonedown.steering.explain import explain
from tonedown.steering.mixer import Mixer
from tonedown.steering.model import SenseModel
from tonedown.steering.options import Choices, Options
from tonedown.steering.pieces import Pieces
from tonedown.steering.results import Generation
from tonedown.steering.reweighting import by_quantile
from tonedown.steering.table import SenseTable
from tonedown.text.inputs import listed

DEFAULT_PACK = "steer-gpt2"


class Generator:
    def __init__(self, model: SenseModel, edit: SenseEdit | None = None) -> None:
        self.model, self.edit = model, edit
        self._mixer = lru_cache(4)(lambda edit: Mixer(model.senses, edit, model.device))
        self._mixer(edit)

    @classmethod
    def from_pretrained(
        cls,
        name: str | Path = DEFAULT_PACK,
        *,
        senses: str | Path | None = None,
        device: str | None = None,
        precision: str | None = None,
    ) -> Generator:
        """`name` is an edit, a sense table (for the paper's best re-weighting), or an unedited graft or Backpack.

        `senses` says where an edit's graft or Backpack is, if it has moved.
        """
        edit = load_edit(name)
        if edit is None or senses:
            return cls(SenseModel.from_pretrained(senses or name, device, precision), edit)
        return cls(SenseModel.from_pretrained(edit.target.id, device, precision, edit.target.revision), edit)

    @overload
    def __call__(
        self, prompts: str, *, edit: SenseEdit | None = ..., **choices: Unpack[Choices]
    ) -> list[Generation]: ...
    @overload
    def __call__(
        self, prompts: Iterable[str], *, edit: SenseEdit | None = ..., **choices: Unpack[Choices]
    ) -> list[list[Generation]]: ...
    def __call__(
        self, prompts: str | Iterable[str], *, edit: SenseEdit | None = None, **choices: Unpack[Choices]
    ) -> list[Generation] | list[list[Generation]]:
        """`edit` takes the place of the generator's own, for this call."""
        options = Options(**choices)
        found = self.complete(self.plan(listed(prompts), options), options, edit)
        return found[0] if isinstance(prompts, str) else found

    def stream(self, prompt: str, *, edit: SenseEdit | None = None, **choices: Unpack[Choices]) -> Iterator[str]:
        """One continuation, in pieces that join to the text that a call with the same seed gives."""
        options = Options(**choices)
        if not isinstance(prompt, str) or options.samples != 1:
            raise InputError("a stream is one sample of one prompt")
        steps = self.steps(self.plan(listed(prompt), options), options, edit)
        return (piece for step in steps for _, _, piece in step if piece)

    def plan(self, prompts: Sequence[str], options: Options, rows: Sequence[int] | None = None) -> list[Sample]:
        """Each prompt's samples, in order. Their randomness comes from the seed, the row and the sample's number."""
        seed, context = secrets.randbits(63) if options.seed is None else options.seed, self.model.causal.context
        samples = []
        for row, prompt in zip(rows or range(len(prompts)), prompts, strict=True):
            try:
                tokens = self.model.encode(prompt, options.chat)
                limit = max(0, options.total_tokens - len(tokens)) if options.total_tokens else options.max_new_tokens
                if len(tokens) + limit > context:
                    raise InputError(
                        f"the prompt's {len(tokens):,} tokens and {limit:,} new ones do not fit in the model's "
                        f"context of {context:,}"
                    )
            except InputError as error:
                raise InputError(f"prompt {row + 1}: {error}" if len(prompts) > 1 else str(error)) from None
            samples += [Sample(tokens, limit, (seed, row, number)) for number in range(options.samples)]
        return samples

    def complete(
        self, samples: Sequence[Sample], options: Options, edit: SenseEdit | None = None
    ) -> list[list[Generation]]:
        drawn = zip(samples, self._sampler(options, edit)(samples), strict=True)
        found = [self.generation(sample, tokens, options, edit) for sample, tokens in drawn]
        return [found[first : first + options.samples] for first in range(0, len(found), options.samples)]

    def steps(
        self,
        samples: Sequence[Sample],
        options: Options,
        edit: SenseEdit | None = None,
        wanted: Callable[[int], bool] = lambda _: True,
    ) -> Iterator[list[tuple[int, int, str]]]:
        """For each step, the samples that grew: the index, the token and the new text of each."""
        causal = self.model.causal
        pieces, left = [Pieces(causal, sample.prompt) for sample in samples], [sample.limit for sample in samples]
        for step in self._sampler(options, edit).stream(samples, wanted):
            grown = []
            for index, token in step:
                left[index] -= 1
                last = not left[index] or (options.stop and token in causal.ends)
                grown.append((index, token, pieces[index].add(token, last=last)))
            yield grown

    def generation(
        self, sample: Sample, tokens: list[int], options: Options, edit: SenseEdit | None = None
    ) -> Generation:
        pieces = Pieces(self.model.causal, sample.prompt)
        if not options.explain:
            return Generation(pieces.add(*tokens, last=True), tokens)
        texts = [pieces.add(token, last=at == len(tokens)) for at, token in enumerate(tokens, 1)]
        mixer = self._mixer(edit or self.edit)
        return Generation(
            "".join(texts), tokens, explain(self.model, mixer, options.strength, sample.prompt, tokens, texts)
        )

    @torch.inference_mode()
    def logits(self, tokens: Sequence[int], *, edit: SenseEdit | None = None, strength: float = 1.0) -> Tensor:
        """After each token, relative to the average token's logit: (positions, vocabulary)."""
        causal, mixer = self.model.causal, self._mixer(edit or self.edit)
        ids = causal.pad([tokens])
        states, revise, bias = causal.states(ids), mixer.revise(strength), mixer.bias(strength)
        states = revise(ids, states, attend_with(None, None, self)) if revise else states
        logits = states[0].float() @ self.model.words(slice(causal.size)).T
        return logits if bias is None else logits + bias[: causal.size]

    def _sampler(self, options: Options, edit: SenseEdit | None) -> Sampler:
        sampler = self.model.sampler(self._mixer(edit or self.edit), options.strength, options.top_p)
        return replace(sampler, temperature=options.temperature, stop=options.stop)


def load_edit(name: str | Path) -> SenseEdit | None:
    """None for a model with no edit."""
    folder = find_pack(name)
    if not (folder / MANIFEST).exists():
        return None
    pack = Pack.load(folder, "steer", "senses", "graft")
    if pack.kind == "senses":
        return by_quantile(SenseTable.from_pack(pack))
    return SenseEdit.from_pack(pack) if pack.kind == "steer" else None


@cache
def _default() -> Generator:
    return Generator.from_pretrained()


@overload
def generate(prompts: str, **choices: Unpack[Choices]) -> list[Generation]: ...
@overload
def generate(prompts: Iterable[str], **choices: Unpack[Choices]) -> list[list[Generation]]: ...
def generate(prompts: str | Iterable[str], **choices: Unpack[Choices]) -> list[Generation] | list[list[Generation]]:
    """Continue with gpt2, steered by the shipped edit."""
    return _default()(prompts, **choices)
