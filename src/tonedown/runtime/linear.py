"""Inference-only matrix products, with weights laid out once for oneDNN."""

import torch
from torch import Tensor, nn

from tonedown.runtime.device import Runtime

_TYPICAL_ROWS = 32  # a layout hint only; any number of rows works


class PackedLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype).contiguous(), _TYPICAL_ROWS)
        self.offset = None if bias is None else bias.to(dtype)

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self.packed, self.offset, "none", [], "")


class Int8Linear(nn.Module):
    """Weights are quantised by output and activations by row, so no token depends on its neighbours."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__()
        self.scales = weight.abs().amax(1).float().clamp_min(1e-12) / 127
        levels = (weight / self.scales[:, None]).round_().to(torch.int8).contiguous()
        self.packed = torch.ops.onednn.qlinear_prepack(levels, [_TYPICAL_ROWS, weight.shape[1]])
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        self.offset = torch.zeros(len(weight), dtype=dtype) if bias is None else bias.to(dtype)

    def forward(self, x: Tensor) -> Tensor:
        peak = x.abs().amax(-1, keepdim=True).clamp_min_(1e-12)
        # Unsigned input, centred on 128: for signed input oneDNN may pick a kernel that is 1,000 times slower.
        levels = x.to(torch.float32, copy=True).mul_(127 / peak.float()).add_(128.5).to(torch.int16).to(torch.uint8)
        y = torch.ops.onednn.qlinear_pointwise(
            levels, 1 / 127, 128, self.packed, self.scales, self.zeros, None, 1.0, 0, x.dtype, "none", [], ""
        )
        return torch.addcmul(self.offset, y, peak, out=y)


def freeze_for_inference(model: nn.Module, runtime: Runtime) -> None:
    """Move `model` to its runtime and, on x86, swap each linear layer for a packed one. No gradient flows after."""
    model.eval().requires_grad_(False)
    if runtime.device.type == "cpu" and torch.cpu.get_capabilities().get("avx2"):
        emulated = runtime.dtype == torch.bfloat16 and not torch.ops.mkldnn._is_mkldnn_bf16_supported()
        if not emulated:
            _swap(model, Int8Linear if runtime.precision == "int8" else PackedLinear, runtime.dtype)
    place(model, runtime)


def place(model: nn.Module, runtime: Runtime) -> None:
    """Cast frozen weights only: buffers such as rotary frequencies, and what is trained, stay in float32."""
    for parameter in model.parameters():
        if not parameter.requires_grad:
            parameter.data = parameter.data.to(runtime.dtype)
    model.to(runtime.device)


def _swap(parent: nn.Module, kind: type[PackedLinear | Int8Linear], dtype: torch.dtype) -> None:
    for name, child in parent.named_children():
        transposed = type(child).__name__ == "Conv1D"  # GPT-2 stores (in, out)
        if transposed or type(child) is nn.Linear:
            weights = child.state_dict()
            weight = weights["weight"].T if transposed else weights["weight"]
            setattr(parent, name, kind(weight, weights.get("bias"), dtype))
        else:
            _swap(child, kind, dtype)
