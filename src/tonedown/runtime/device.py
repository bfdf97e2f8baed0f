"""Where a model runs, and in which number format."""

from dataclasses import dataclass

import torch

from tonedown.errors import InputError

PRECISIONS = ("float32", "bfloat16", "int8")


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    precision: str

    @classmethod
    def choose(cls, device: str | None = None, precision: str | None = None, *, int8: bool = False) -> Runtime:
        """Fill in what was left open with the fastest choice that the hardware has instructions for.

        `int8` says that the model is known to keep its quality in that format.
        """
        place = _device(device or ("cpu" if precision == "int8" else None))
        if precision is None:
            precision = "int8" if int8 and has_avx2(place) else "bfloat16" if _has_bfloat16(place) else "float32"
        if precision not in PRECISIONS:
            raise InputError(f"unknown precision {precision!r}; choose from {', '.join(PRECISIONS)}")
        if precision == "int8" and not has_avx2(place):
            raise InputError("int8 runs only on an x86 processor with AVX2 instructions")
        return cls(place, precision)

    @property
    def dtype(self) -> torch.dtype:
        """The format of activations between matrix products."""
        native = self.precision == "int8" and _has_bfloat16(self.device)
        return torch.bfloat16 if native or self.precision == "bfloat16" else torch.float32

    @property
    def unquantised(self) -> Runtime:
        return Runtime(self.device, str(self.dtype).removeprefix("torch."))


def _device(name: str | None) -> torch.device:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name is None:
        return accelerator or torch.device("cpu")
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise InputError(f"unknown device {name!r}; try cpu, cuda or mps") from error
    if device.type != "cpu" and (accelerator is None or accelerator.type != device.type):
        raise InputError(f"device {name!r} is not available on this machine")
    return device


def _cpu_has(*flags: str) -> bool:
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(flag) for flag in flags)


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and _cpu_has("avx512_bf16", "amx_bf16")


def has_avx2(device: torch.device) -> bool:
    return device.type == "cpu" and _cpu_has("avx2")


def has_vnni() -> bool:
    return _cpu_has("avx512_vnni", "avx_vnni")
