"""Revise the final states of a transformers model inside its own forward pass and cache."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from transformers.cache_utils import DynamicLayer

from tonedown.decoding.forest import Attend, Revise
from tonedown.errors import InputError
from tonedown.runtime.attention import attention, causal_mask


def attend_with(cache: Any, real: Tensor | None, owner: object) -> Attend:
    """The past is one more layer of the model's own cache, so beam search reorders it and drafting crops it."""

    def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        if cache is not None:
            layer = next((each for each in cache.layers if getattr(each, "owner", None) is owner), None)
            if layer is None:
                layer = DynamicLayer()
                layer.owner = owner
                cache.layers.append(layer)
            key, value = layer.update(key, value)
            if key.shape[2] != cache.get_seq_length():
                raise InputError("the cache was filled without this edit; start from an empty one")
        return attention(query, key, value, causal_mask(query, key, real)).transpose(1, 2)

    return attend


def revising(revise: Revise, owner: object) -> Callable[..., Any]:
    """A forward hook, with keyword arguments, for a model's decoder."""

    def hook(module: nn.Module, args: tuple[Any, ...], options: dict[str, Any], output: Any) -> Any:
        tokens, real = args[0] if args else options.get("input_ids"), options.get("attention_mask")
        if tokens is None:
            raise InputError("senses belong to tokens, so a steered model needs input_ids and not inputs_embeds")
        if real is not None and getattr(real, "ndim", None) != 2:
            raise InputError("a steered model needs the default dynamic cache, and an attention mask of two dimensions")
        attend = attend_with(getattr(output, "cache", None), real, owner)
        output.last_hidden_state = revise(tokens, output.last_hidden_state, attend)
        return output

    return hook
