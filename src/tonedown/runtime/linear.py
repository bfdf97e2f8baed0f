"""Inference-only matrix products, with weights laid out once for oneDNN."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tonedown.runtime.device import Runtime, has_avx2, has_vnni
from tonedown.runtime.grid import round_up

_TYPICAL_ROWS = 32  # a layout hint only; any number of rows works


class PackedLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype).contiguous(), _TYPICAL_ROWS)
        self.offset = None if bias is None else bias.to(dtype)

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise.default(x, self.packed, self.offset, "none", [], "")


class Rounded(nn.Module):
    """For a layer that meets every number of rows, whose kernels would otherwise fill hundreds of megabytes."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: Tensor) -> Tensor:
        return self.layer(F.pad(x, (0, 0, 0, round_up(len(x)))))[: len(x)]


class Int8Weights(nn.Module):
    """Multiplies `levels - zero` by weights that are quantised by output.

    Levels are unsigned: for signed ones oneDNN may pick a kernel that is 1,000 times slower.
    """

    def __init__(
        self, weight: Tensor, zero: int, bias: Tensor | float = 0.0, dtype: torch.dtype = torch.float32
    ) -> None:
        super().__init__()
        peaks = _peaks(weight)
        if not has_vnni():  # oneDNN then adds two neighbouring products in 16 bits, so their weights share the range
            peaks = peaks.maximum(_peaks(weight[:, 1:] + weight[:, :-1]))
        scales = peaks.float().clamp_min(1e-12) / 127
        levels = (weight / scales[:, None]).round_()
        packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8).contiguous(), [_TYPICAL_ROWS, weight.shape[1]])
        offset = bias - zero * scales * levels.sum(1)
        self.operands, self.dtype = (1.0, 0, packed, scales, torch.zeros(len(weight), dtype=torch.long), offset), dtype

    def forward(self, levels: Tensor) -> Tensor:
        return torch.ops.onednn.qlinear_pointwise.default(levels, *self.operands, 1.0, 0, self.dtype, "none", [], "")

    def gelu(self, levels: Tensor, step: float, zero: int) -> Tensor:
        return torch.ops.onednn.qlinear_pointwise.default(levels, *self.operands, step, zero, None, "gelu", [], "none")


def _peaks(weight: Tensor) -> Tensor:
    return torch.maximum(weight.amax(1), -weight.amin(1))


class Int8Linear(nn.Module):
    """Needs no calibration: activations are quantised by row, so no token depends on its neighbours."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__()
        self.weights = Int8Weights(weight / 127, 128, dtype=dtype)
        self.offset = torch.zeros(len(weight), dtype=dtype) if bias is None else bias.to(dtype)

    def forward(self, x: Tensor) -> Tensor:
        peak = x.abs().amax(-1, keepdim=True).clamp_min_(1e-12)
        y = self.weights(x.to(torch.float32, copy=True).mul_(127 / peak.float()).add_(128.5).short().byte())
        return torch.addcmul(self.offset, y, peak, out=y)


def freeze_for_inference(model: nn.Module, runtime: Runtime) -> None:
    """Move `model` to its runtime and pack its linear layers. No gradient flows after."""
    model.eval().requires_grad_(False)
    pack_linears(model, runtime)
    place(model, runtime)


def place(model: nn.Module, runtime: Runtime) -> None:
    """Cast frozen weights only: buffers such as rotary frequencies, and what is trained, stay in float32."""
    for parameter in model.parameters():
        if not parameter.requires_grad:
            parameter.data = parameter.data.to(runtime.dtype)
    model.to(runtime.device)


def pack_linears(parent: nn.Module, runtime: Runtime, *, deep: bool = True) -> None:
    """On x86, and in a format that the processor does not have to emulate."""
    if not has_avx2(runtime.device):
        return
    if runtime.dtype == torch.bfloat16 and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        return
    kind = Int8Linear if runtime.precision == "int8" else PackedLinear
    for name, child in parent.named_children():
        transposed = type(child).__name__ == "Conv1D"  # GPT-2 stores (in, out)
        if transposed or type(child) is nn.Linear:
            weights = child.state_dict()
            weight = weights["weight"].T if transposed else weights["weight"]
            setattr(parent, name, kind(weight, weights.get("bias"), runtime.dtype))
        elif deep:
            pack_linears(child, runtime)
