"""Softmax attention, by the fastest kernel for the case."""

import torch
import torch.nn.functional as F
from torch import Tensor

_FEW_QUERIES = 32


def attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float | None = None) -> Tensor:
    """All are (rows, heads, tokens, size), and keys may have fewer heads than queries."""
    dtype = query.dtype
    if value.shape[3] != query.shape[3]:  # PyTorch has no fused kernel for this, and would copy every value to float32
        return attention_weights(query, key, mask, scale).to(dtype) @ value
    if query.is_cpu and (query.requires_grad or key.requires_grad):
        # On a CPU the backward pass is several times faster in float32 than in bfloat16.
        query, key, value = query.float(), key.float(), value.float()
        mask = mask.float() if mask is not None and mask.is_floating_point() else mask
    grouped = query.shape[1] != key.shape[1]
    return F.scaled_dot_product_attention(query, key, value, mask, scale=scale, enable_gqa=grouped).to(dtype)


def cache_attention(query: Tensor, keys: Tensor, values: Tensor, mask: Tensor, scale: float | None) -> Tensor:
    """Over a cache that ends in spare slots of zeros, beyond the additive mask."""
    used, (rows, heads, width, _) = mask.shape[3], query.shape
    few = query.is_cpu and query.dtype == torch.bfloat16 and width <= _FEW_QUERIES and not torch.is_grad_enabled()
    if not few and values.shape[3] == query.shape[3]:
        return attention(query, keys[:, :, :used], values[:, :, :used], mask, scale)
    # For few queries, two plain products are twice as fast as the fused kernel, if no slice has to be copied for them.
    mask = F.pad(mask, (0, keys.shape[2] - used), value=-torch.inf).repeat(1, 1, heads // keys.shape[1], 1)
    weights = attention_weights(query.reshape(rows, keys.shape[1], -1, query.shape[3]), keys, mask, scale)
    return (weights.to(values.dtype) @ values).view(rows, heads, width, -1)


def attention_weights(query: Tensor, key: Tensor, mask: Tensor | None, scale: float | None = None) -> Tensor:
    """(rows, heads, queries, keys), in float32. The mask is added to the scores."""
    scores = (query * (scale or query.shape[3] ** -0.5) @ key.mT).float()
    return (scores if mask is None else scores + mask).softmax(-1)


def causal_mask(query: Tensor, key: Tensor, real: Tensor | None = None) -> Tensor:
    """The queries are the last of the keys. `real` is (rows, keys), and false at padding, which sees only itself."""
    places = torch.arange(key.shape[2], device=key.device)
    own = places[len(places) - query.shape[2] :, None]
    seen = places <= own if real is None else (places < own) & real[:, None, None].bool() | (places == own)
    return seen.to(query.dtype).log()
