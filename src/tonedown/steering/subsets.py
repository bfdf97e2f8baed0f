"""Stand-ins for the whole vocabulary in a loss."""

import torch
from torch import Tensor


def priority_sample(log_priority: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """`size` columns of each row, and the log of the weight that makes a sum over them unbiased for the whole row.

    Columns of high priority are always taken, with weight 1 (Duffield, Lund and Thorup's priority sampling).
    """
    columns = log_priority.shape[-1]
    if size >= columns:
        return torch.arange(columns, device=log_priority.device).expand_as(log_priority), torch.zeros_like(log_priority)
    luck = torch.rand(columns, device=log_priority.device).clamp_min(1e-9).log()
    ranked, chosen = (log_priority - luck).topk(size + 1)
    return chosen[..., :size], (ranked[..., size:] - log_priority.gather(-1, chosen[..., :size])).clamp_min(0)
