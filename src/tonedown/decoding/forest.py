"""The step interface: add tokens to a tree for each row, then run them all in one pass.

A token attends to the shared prefix and to its ancestors. So a draft that was wrong is a branch that nothing
continues, beams share their past without reordering a cache, and several targets share one source.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tonedown.runtime.attention import attention, cache_attention, causal_mask

ROOT = -1
_REVISION = 0  # its layer in the cache; the others go by the identity of their module
KeysValues = dict[int, tuple[Tensor, Tensor]]  # by layer, each (rows, heads, slots, head size)
# Queries, keys and values as (rows, heads, tokens, size), to the mixed values as (rows, tokens, heads, size).
Attend = Callable[[Tensor, Tensor, Tensor], Tensor]
# New tokens and their final states, to the states that are projected. It may attend to the past once.
Revise = Callable[[Tensor, Tensor, Attend], Tensor]


@dataclass(frozen=True)
class Prefix:
    """What every row starts with. A negative token -1 - k, here or later, stands for `vectors[k]`."""

    tokens: Sequence[int]
    vectors: Tensor
    cache: KeysValues


class Forest:
    """Works with any causal model, by running each path from its start."""

    def __init__(self, model: Any, prefix: Prefix) -> None:
        self.model, self.prefix = model, prefix
        self.device = prefix.vectors.device
        self.used = 0  # slots taken by earlier passes; the same in every row
        self.paths: dict[int, dict[int, int]] = defaultdict(lambda: {ROOT: 0})  # a bit for each slot on the path
        self.tokens: dict[int, dict[int, int]] = defaultdict(dict)
        self.queued: dict[int, list[int]] = defaultdict(list)
        self.wanted: list[tuple[int, int]] = []

    def add(self, row: int, parent: int, tokens: Sequence[int], *, logits: int) -> list[int]:
        """Queue a chain below `parent`, asking for the logits after its last `logits` tokens. Returns its nodes."""
        paths, queued = self.paths[row], self.queued[row]
        first = self.used + len(queued)
        nodes = list(range(first, first + len(tokens)))
        for node, token in zip(nodes, tokens, strict=True):
            paths[node] = paths[parent] | 1 << node
            self.tokens[row][node] = token
            parent = node
        queued += nodes
        self.wanted += [(row, node) for node in nodes[len(nodes) - logits :]]
        return nodes

    def run(self) -> Tensor:
        """The logits asked for, in that order. A row that sits out a pass is finished for good."""
        width = max(map(len, self.queued.values()))
        logits = self._forward(width)
        self.used += width
        self.queued, self.wanted = defaultdict(list), []
        return logits

    def _forward(self, width: int) -> Tensor:
        found: dict[tuple[int, int], Tensor] = {}
        for row, node in reversed(self.wanted):  # deepest first: one path answers for all its nodes
            if (row, node) not in found:
                path = [slot for slot in range(node + 1) if self.paths[row][node] >> slot & 1]
                inputs = self._embed([*self.prefix.tokens, *(self.tokens[row][slot] for slot in path)])
                logits = self.model(inputs_embeds=inputs, use_cache=False).logits[0, -len(path) :]
                found.update(((row, slot), line) for slot, line in zip(path, logits, strict=True))
        return torch.stack([found[key] for key in self.wanted])

    def _embed(self, tokens: Sequence[int]) -> Tensor:
        ids = torch.tensor(tokens, device=self.device)
        inputs = self.model.get_input_embeddings()(ids.clamp_min(0))
        if min(tokens) < 0:
            soft = self.prefix.vectors.index_select(0, (-1 - ids).clamp_min(0)).to(inputs.dtype)
            inputs = torch.where(ids[:, None] < 0, soft, inputs)
        return inputs[None]


class CachedForest(Forest):
    """Runs only the new tokens, packed with no padding. The model must use `attend` as its attention."""

    def __init__(self, model: Any, prefix: Prefix, revise: Revise | None = None) -> None:
        super().__init__(model, prefix)
        self.revise = revise
        self.cache: KeysValues = {}
        self.rows: list[int] = []

    def _forward(self, width: int) -> Tensor:
        if self.cache and len(self.queued) < len(self.rows):
            self._drop_finished()
        rows = self.rows = self.rows or sorted(self.queued)
        nodes = [(row, node) for row in rows for node in self.queued[row]]
        paths = [self.paths[row][node] for row, node in nodes]
        cells = [index * width + column for index, row in enumerate(rows) for column in range(len(self.queued[row]))]
        self._cells = torch.tensor(cells, device=self.device)  # where each packed token sits in (rows, width)
        tokens = [self.tokens[row][node] for row, node in nodes]
        inputs = self._embed(tokens)
        self._mask = self._build_mask(paths, width, inputs.dtype)
        order = {key: index for index, key in enumerate(nodes)}
        positions = [len(self.prefix.tokens) + path.bit_count() - 1 for path in paths]
        states = self.model.base_model(
            inputs_embeds=inputs,
            position_ids=torch.tensor([positions], device=self.device),
            use_cache=False,
            forest=self,
        ).last_hidden_state
        if self.revise:
            states = self.revise(torch.tensor([tokens], device=self.device), states, partial(self.attend, _REVISION))
        return self.model.get_output_embeddings()(states[0, [order[key] for key in self.wanted]])

    def _drop_finished(self) -> None:
        """The last rows move into the gaps, so the cache of the others is not copied."""
        count = len(self.queued)
        gaps = [at for at in range(count) if self.rows[at] not in self.queued]
        movers = [at for at in range(count, len(self.rows)) if self.rows[at] in self.queued]
        for gap, mover in zip(gaps, movers, strict=True):
            self.rows[gap] = self.rows[mover]
            for keys, values in self.cache.values():
                keys[gap], values[gap] = keys[mover], values[mover]
        self.rows = self.rows[:count]
        self.cache = {layer: (keys[:count], values[:count]) for layer, (keys, values) in self.cache.items()}

    def _build_mask(self, paths: list[int], width: int, dtype: torch.dtype) -> Tensor:
        slots, lead = self.used + width, len(self.prefix.tokens)
        packed = np.frombuffer(b"".join(path.to_bytes(slots // 8 + 1, "little") for path in paths), np.uint8)
        seen = np.unpackbits(packed.reshape(len(paths), -1), axis=1, count=slots, bitorder="little")
        mask = torch.zeros(len(self.rows) * width, lead + slots, dtype=dtype, device=self.device)
        mask[self._cells, lead:] = torch.from_numpy(seen).to(self.device, dtype).log()
        return mask.view(len(self.rows), 1, width, -1)

    def _spread(self, packed: Tensor) -> Tensor:
        """(1, heads, tokens, size) to (rows, heads, width, size)."""
        rows, _, width, _ = self._mask.shape
        tokens = packed[0].transpose(0, 1)
        if len(tokens) < rows * width:
            tokens = tokens.new_zeros(rows * width, *tokens.shape[1:]).index_copy_(0, self._cells, tokens)
        return tokens.unflatten(0, (rows, width)).transpose(1, 2)

    def _store(self, held: Tensor | None, new: Tensor) -> Tensor:
        end = self._mask.shape[3]
        start = end - new.shape[2]
        if held is None or held.shape[2] < end:
            spare = 0 if torch.is_grad_enabled() else 32 + self.used // 2
            grown = new.new_zeros(*new.shape[:2], end + spare, new.shape[3])
            if held is not None:
                grown[:, :, :start] = held[:, :, :start]
            held = grown
        held[:, :, start:end] = new
        return held

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float | None = None) -> Tensor:
        keys, values = self.cache.get(layer) or self.prefix.cache.get(layer) or (None, None)
        keys, values = self._store(keys, self._spread(key)), self._store(values, self._spread(value))
        self.cache[layer] = keys, values
        mixed = cache_attention(self._spread(query), keys, values, self._mask, scale)
        return mixed.transpose(1, 2).flatten(0, 1).index_select(0, self._cells)[None]


def attend(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: None, **options: Any
) -> tuple[Tensor, None]:
    """An attention function in the form that transformers calls. With no forest, rows are plain causal ones."""
    scale = options.get("scaling")
    if forest := options.get("forest"):
        return forest.attend(id(module), query, key, value, scale), None
    return attention(query, key, value, causal_mask(query, key), scale).transpose(1, 2), None
