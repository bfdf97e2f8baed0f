"""Softmax attention, by the fastest kernel for the case."""

import torch.nn.functional as F
from torch import Tensor


def attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float | None = None) -> Tensor:
    """All are (rows, heads, tokens, size), and keys may have fewer heads than queries."""
    dtype = query.dtype
    if query.is_cpu and (query.requires_grad or key.requires_grad):
        # On a CPU the backward pass is several times faster in float32 than in bfloat16.
        query, key, value = query.float(), key.float(), value.float()
        mask = mask.float() if mask is not None and mask.is_floating_point() else mask
    grouped = query.shape[1] != key.shape[1]
    return F.scaled_dot_product_attention(query, key, value, mask, scale=scale, enable_gqa=grouped).to(dtype)
