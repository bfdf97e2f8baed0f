"""Sample continuations of many prompts, a token at a time."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from tonedown.decoding.causal import CausalModel
from tonedown.decoding.forest import ROOT, CachedForest, Prefix, Revise
from tonedown.decoding.hooks import revising
from tonedown.decoding.nucleus import draw

_TREE_TOKENS = 640  # new tokens below one copy of a prompt; attention over a tree grows with its square
_BATCH_SAMPLES, _BATCH_TOKENS = 128, 16_384

# The logits for each of these samples, given the token that each drew last (none at the start).
Step = Callable[[list[int], list[int]], Tensor]


@dataclass(frozen=True)
class Sample:
    prompt: tuple[int, ...]
    limit: int  # of new tokens
    seed: tuple[int, ...]


@dataclass(frozen=True)
class Sampler:
    causal: CausalModel
    top_p: float = 1.0
    temperature: float = 1.0
    stop: bool = True  # at the end token, which is the last one given
    revise: Revise | None = None
    bias: Tensor | None = None  # added to the logits

    def __call__(self, samples: Sequence[Sample]) -> list[list[int]]:
        found: list[list[int]] = [[] for _ in samples]
        for step in self.stream(samples):
            for index, token in step:
                found[index].append(token)
        return found

    def stream(
        self, samples: Sequence[Sample], wanted: Callable[[int], bool] = lambda _: True
    ) -> Iterator[list[tuple[int, int]]]:
        """For each step, the samples that grew and their tokens. A sample ends early when it is no longer wanted."""
        ends = self.causal.ends if self.stop else set()
        for batch in _batches(samples):
            own = [samples[index] for index in batch]
            step = (_forest_step if self.causal.cached else _library_step)(self.causal, own, self.revise)
            live, tokens, done = list(range(len(own))), list[int](), 0
            while live:
                with torch.inference_mode():
                    tokens = self._choose(step(live, tokens), [(*own[index].seed, done) for index in live])
                yield [(batch[index], token) for index, token in zip(live, tokens, strict=True)]
                done += 1
                going = [at for at, index in enumerate(live) if done < own[index].limit and tokens[at] not in ends]
                going = [at for at in going if wanted(batch[live[at]])]
                live, tokens = [live[at] for at in going], [tokens[at] for at in going]

    def _choose(self, logits: Tensor, seeds: list[tuple[int, ...]]) -> list[int]:
        logits = logits[:, : self.causal.size]  # a padded vocabulary has logits with no text
        return draw(logits, self.top_p, seeds, self.bias, self.temperature)


def _batches(samples: Sequence[Sample]) -> Iterator[list[int]]:
    batch: list[int] = []
    longest = 0
    for index in sorted(range(len(samples)), key=lambda index: (len(samples[index].prompt), samples[index].prompt)):
        sample = samples[index]
        longest = max(longest, sample.limit)
        full = len(batch) >= _BATCH_SAMPLES or (len(batch) + 1) * (len(sample.prompt) + longest) > _BATCH_TOKENS
        if batch and full:
            yield batch
            batch, longest = [], sample.limit
        if sample.limit > 0:
            batch.append(index)
    if batch:
        yield batch


def _forest_step(causal: CausalModel, samples: Sequence[Sample], revise: Revise | None) -> Step:
    """The samples of a prompt are branches of one tree, so its keys are computed and stored once."""
    forest = CachedForest(causal.model, Prefix([], torch.empty(0, device=causal.runtime.device), {}), revise)
    rows: list[int] = []
    nodes: list[int] = []
    row, node, load = -1, ROOT, 0
    for index, sample in enumerate(samples):
        load += sample.limit
        if not index or sample.prompt != samples[index - 1].prompt or load > _TREE_TOKENS:
            row, load = row + 1, sample.limit
            node = forest.add(row, ROOT, sample.prompt, logits=1)[-1]
        rows.append(row)
        nodes.append(node)

    def step(live: list[int], tokens: list[int]) -> Tensor:
        if not tokens:
            return forest.run()[rows]
        for index, token in zip(live, tokens, strict=True):
            [nodes[index]] = forest.add(rows[index], nodes[index], [token], logits=1)
        return forest.run()

    return step


def _library_step(causal: CausalModel, samples: Sequence[Sample], revise: Revise | None) -> Step:
    """For the other families: left padding, and the model's own cache."""
    model, accepted = causal.model, inspect.signature(causal.model.forward).parameters
    ids = causal.pad([sample.prompt[::-1] for sample in samples]).flip(1)
    real = causal.pad([[1] * len(sample.prompt) for sample in samples]).flip(1)
    cache = None

    def step(live: list[int], tokens: list[int]) -> Tensor:
        nonlocal ids, real, cache
        if tokens:
            ids = ids.new_zeros(len(samples), 1)
            ids[live, 0] = ids.new_tensor(tokens)
            real = torch.cat([real, torch.ones_like(ids)], 1)
        optional = {"position_ids": (real.cumsum(1) - 1).clamp_min(0)[:, -ids.shape[1] :], "logits_to_keep": 1}
        options = {name: value for name, value in optional.items() if name in accepted}
        with causal.hooked(revising(revise, samples) if revise else None):
            output = model(input_ids=ids, attention_mask=real, cache=cache, use_cache=True, **options)
        cache = output.cache
        return output.logits[live, -1]

    return step
