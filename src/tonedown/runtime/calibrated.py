"""An encoder's matrix products in int8, on scales that were measured when its pack was trained.

Fixed scales need no pass over a row to find its peak, and no row can move another's.
"""

import torch
from torch import Tensor, nn

from tonedown.runtime.linear import Int8Weights

_HEADROOM = 1.1  # beyond the measured range; what lies further out is clipped
_SMOOTHING = 0.8  # how far the spread between input channels is moved into the weights
_GELU_FLOOR, _SPARE_NEURONS = -0.17, 64


class Calibrated(nn.Module):
    """Takes float32. `ranges` holds the lowest and the highest value of each input."""

    def __init__(
        self, weight: Tensor, bias: Tensor, ranges: Tensor, gelu_levels: tuple[float, int] | None = None
    ) -> None:
        """With `gelu_levels`, a step and a zero, the result goes through a GELU and comes out as levels."""
        super().__init__()
        middle, reach = ranges.mean(0), (ranges[1] - ranges[0]) / 2 * _HEADROOM + 1e-4
        spread = reach**_SMOOTHING / weight.abs().amax(0).clamp_min(1e-5) ** (1 - _SMOOTHING)
        steps = spread * (reach / spread).max() / 127
        self.gain, self.shift = 1 / steps, 128.5 - middle / steps
        self.weights, self.gelu_levels = Int8Weights(weight * steps, 128, bias + weight @ middle), gelu_levels

    def forward(self, x: Tensor) -> Tensor:
        levels = torch.addcmul(self.shift, x, self.gain).clamp_(0, 255).short().byte()  # faster than one cast
        return self.weights.gelu(levels, *self.gelu_levels) if self.gelu_levels else self.weights(levels)


def feed_forward(widen: nn.Linear, narrow: nn.Linear, ranges: Tensor, peaks: Tensor) -> tuple[nn.Module, nn.Module]:
    """Two layers with the GELU between them fused in, so all neurons share one scale.

    A few neurons peak ten times higher than the rest, and would leave those too few levels. Each of them is repeated
    instead, and a copy starts to rise where the one before it saturates.
    """
    peaks = peaks.clamp_min(1.0)
    shares = peaks[:, None] / torch.arange(1, _SPARE_NEURONS + 1)
    ceiling = shares.flatten().topk(_SPARE_NEURONS)
    owners, copies = ceiling.indices // _SPARE_NEURONS, ceiling.indices % _SPARE_NEURONS + 1
    step = (max(float(ceiling.values[-1]), 4.0) - _GELU_FLOOR) / 254
    zero = int(-_GELU_FLOOR / step) + 1
    neurons = torch.cat([torch.arange(len(peaks)), owners])
    bias = torch.cat([widen.bias, widen.bias[owners] - copies * (255 - zero) * step])
    return (
        Calibrated(widen.weight[neurons], bias, ranges, (step, zero)),
        Int8Weights(narrow.weight[:, neurons] * step, zero, narrow.bias),
    )
