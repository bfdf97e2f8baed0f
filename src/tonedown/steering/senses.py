"""What a Backpack and a graft have in common: sense vectors C, and the weights alpha that mix them."""

from collections import OrderedDict
from collections.abc import Callable
from threading import Lock
from typing import ClassVar, Self

import torch
from torch import Tensor, nn

from tonedown.decoding.forest import Attend
from tonedown.packs.backbone import Backbone
from tonedown.runtime.attention import attention_weights, causal_mask
from tonedown.runtime.device import Runtime
from tonedown.runtime.linear import freeze_for_inference

_CACHE_BYTES = 2**28


class Senses(nn.Module):
    native: ClassVar[bool]  # the mixed senses are the model's whole output, and not a correction to it
    identity: Backbone  # which senses these are; an edit fits no others

    def __init__(self, words: Tensor, count: int) -> None:
        super().__init__()
        self.count, self.dtype = count, torch.float32
        self.words = words.detach()  # the model's output matrix, which is not trained or saved with the senses
        self.cached = TokenCache(self)

    def forward(self, tokens: Tensor) -> Tensor:
        """C: (tokens, senses, width), in float32."""
        raise NotImplementedError

    def project(self, tokens: Tensor, states: Tensor) -> Tensor:
        """All queries, then all keys, along the last axis."""
        raise NotImplementedError

    def queries_keys(self, tokens: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        """Each is (rows, senses, positions, size)."""
        queries, keys = self.project(tokens, states).unflatten(2, (2, self.count, -1)).permute(2, 0, 3, 1, 4)
        return queries, keys

    def weights(self, tokens: Tensor, states: Tensor) -> Tensor:
        """alpha: (rows, senses, i, j), for rows that are padded on the right if at all."""
        queries, keys = self.queries_keys(tokens, states)
        return attention_weights(queries, keys, causal_mask(queries, keys))

    def embed(self, tokens: Tensor) -> Tensor:
        return self.words[tokens.to(self.words.device)].to(tokens.device, torch.float32)

    def for_inference(self, runtime: Runtime) -> Self:
        self.dtype = runtime.dtype
        freeze_for_inference(self, runtime.unquantised)
        return self


class TokenCache:
    """Works out a function of a token once, and forgets the least recently used when it is full."""

    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        self.function, self.lock = function, Lock()
        self.known: OrderedDict[int, Tensor] = OrderedDict()

    def __call__(self, tokens: Tensor) -> Tensor:
        wanted = tokens.flatten().tolist()
        with self.lock, torch.no_grad():
            if new := [token for token in dict.fromkeys(wanted) if token not in self.known]:
                self.known.update(zip(new, map(torch.clone, self.function(tokens.new_tensor(new))), strict=True))
            found = torch.stack([self.known[token] for token in wanted])
            for token in wanted:
                self.known.move_to_end(token)
            for _ in range(len(self.known) - _CACHE_BYTES // found[0].nbytes):
                self.known.popitem(last=False)
        return found.unflatten(0, tokens.shape)


def mix(senses: Senses, tokens: Tensor, states: Tensor, values: Tensor, attend: Attend) -> Tensor:
    """The sum over senses and positions of alpha times `values`, which is (rows, positions, senses, any width)."""
    queries, keys = senses.queries_keys(tokens, states)
    width, values = values.shape[3], values.transpose(1, 2).to(states.dtype)
    if width < keys.shape[3]:  # the fused kernel needs values as wide as keys
        values = nn.functional.pad(values, (0, keys.shape[3] - width))
    return attend(queries.to(states.dtype), keys.to(states.dtype), values).sum(2, dtype=torch.float32)[..., :width]
