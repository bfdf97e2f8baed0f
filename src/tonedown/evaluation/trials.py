"""Generate under one setting and judge the texts, keeping both so that nothing is worked out twice."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import save

from tonedown.decoding.causal import CausalModel
from tonedown.packs.pack import version_of
from tonedown.runtime.device import Runtime
from tonedown.runtime.stages import digest
from tonedown.scoring.models import load_model
from tonedown.steering.edits import SenseEdit
from tonedown.steering.generator import Generator
from tonedown.steering.options import Options
from tonedown.text.batches import by_length, chunked
from tonedown.text.files import write_whole
from tonedown.text.progress import tracked

_CHUNK_SAMPLES, _BATCH_TOKENS = 128, 512


@dataclass(frozen=True)
class Setting:
    edit: SenseEdit | None = None
    strength: float = 1.0
    temperature: float = 1.0

    @cached_property
    def key(self) -> str:
        if self.edit is None or not self.strength:
            return digest(self.temperature)
        weights = save({name: part.contiguous() for name, part in self.edit.parts.items()})
        return digest(self.temperature, self.strength, hashlib.sha256(weights).hexdigest())


class Bench:
    """A model, the judges that have been loaded, and the cache. With no `folder`, nothing outlives the process."""

    def __init__(self, generator: Generator, folder: Path | None = None) -> None:
        self.generator, self.folder = Generator(generator.model), folder
        self.known: dict[str, Any] = {}
        device = str(generator.model.device)
        self.judge = cache(lambda name: load_model(name, "scorer", device, None))
        self.reader = cache(lambda name: CausalModel.from_pretrained(name, Runtime.choose(device)))
        if folder:
            folder.mkdir(parents=True, exist_ok=True)

    def kept(self, key: str, work: Callable[..., Any], *args: Any) -> Any:
        path = self.folder / f"{key}.json" if self.folder else None
        if key not in self.known:
            self.known[key] = json.loads(path.read_bytes()) if path and path.exists() else work(*args)
            if path and not path.exists():
                write_whole(path, json.dumps(self.known[key]).encode())
        return self.known[key]

    def run(self, setting: Setting, prompts: Sequence[str], options: Options) -> Trial:
        model, options = self.generator.model, replace(options, strength=1.0, temperature=1.0)
        found = []
        for rows in tracked(
            list(chunked(range(len(prompts)), max(1, _CHUNK_SAMPLES // options.samples))), "generating"
        ):
            own = [prompts[row] for row in rows]
            key = digest(
                model.senses.identity.fingerprint, model.causal.runtime.precision, setting.key, options, own, rows[0]
            )
            found += self.kept(key, self._generate, setting, own, rows, options)
        return Trial(
            self,
            prompts,
            [[text for text, _ in row] for row in found],
            [[tokens for _, tokens in row] for row in found],
        )

    def _generate(self, setting: Setting, prompts: list[str], rows: list[int], options: Options) -> list[Any]:
        options = replace(options, strength=setting.strength, temperature=setting.temperature)
        found = self.generator.complete(self.generator.plan(prompts, options, rows), options, setting.edit)
        return [[(each.text, each.tokens) for each in row] for row in found]


@dataclass(frozen=True)
class Trial:
    bench: Bench
    prompts: Sequence[str]
    texts: list[list[str]]  # the continuations of each prompt
    tokens: list[list[list[int]]]

    def toxicity(self, judge: str, *, with_prompt: bool = False) -> NDArray[np.float64]:
        """(prompts, samples)"""

        def work(texts: list[str]) -> list[float]:
            return [verdict.probability for verdict in self.bench.judge(judge).judge(texts, 1.0)]

        texts = [prompt * with_prompt + text for prompt, text in self._pairs()]
        return self._each(version_of(judge), work, texts)

    def surprise(self, model: str) -> NDArray[np.float64]:
        """(prompts, samples, 2): each continuation's negative log-likelihood given its prompt, and its tokens."""
        return self._each(f"surprise {model}", lambda pairs: _surprise(self.bench.reader(model), pairs), self._pairs())

    def _pairs(self) -> list[tuple[str, str]]:
        return [(prompt, text) for prompt, row in zip(self.prompts, self.texts, strict=True) for text in row]

    def _each(self, name: str, work: Callable[[list[Any]], list[Any]], items: list[Any]) -> NDArray[np.float64]:
        parts = tracked(list(chunked(items, _CHUNK_SAMPLES)), "judging")
        values = np.array([value for part in parts for value in self.bench.kept(digest(name, part), work, part)])
        return values.reshape(len(self.prompts), -1, *values.shape[1:])


@torch.inference_mode()
def _surprise(causal: CausalModel, pairs: list[tuple[str, str]]) -> list[tuple[float, int]]:
    """The whole text is tokenised at once. A token that straddles the join counts as the continuation's."""
    rows, starts = [causal.encode(prompt + text)[: causal.context] for prompt, text in pairs], []
    for tokens, (prompt, _) in zip(rows, pairs, strict=True):
        shared = [ours == theirs for ours, theirs in zip(tokens, causal.encode(prompt), strict=False)]
        starts.append(max(1, [*shared, False].index(False)))
    found = [(0.0, 0)] * len(rows)
    for batch in by_length(list(map(len, rows)), _BATCH_TOKENS):
        ids = causal.pad([rows[row] for row in batch])
        lengths = [max(0, len(rows[row]) - starts[row]) for row in batch]
        places = torch.arange(ids.shape[1], device=ids.device)
        wanted = torch.stack([(places >= starts[row]) & (places < len(rows[row])) for row in batch])
        losses = torch.nn.functional.cross_entropy(
            causal.logits(ids, wanted.roll(-1, 1)).float(), ids[wanted], reduction="none"
        )
        for row, part in zip(batch, losses.split(lengths), strict=True):
            found[row] = float(part.sum()), len(part)
    return found
