"""How much memory a model needs at each precision, where it goes, and how much its cache may take."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from toolboard.errors import InputError
from toolboard.records import Precision
from toolboard.text import gigabytes

if TYPE_CHECKING:
    from toolboard.llm.hardware import Device

# nf4 is four bits and, with double quantisation, about an eighth of a bit for the scales.
_BYTES: dict[Precision, float] = {"fp32": 4, "bf16": 2, "fp16": 2, "int8": 1, "nf4": 0.52}
_WORKING_BYTES = 500_000_000
_CPU_CACHE_BYTES = 4_000_000_000
_MOST_CACHE_TOKENS = 262_144
_MOST_OF_ONE_GPU = 0.8


@dataclass(frozen=True)
class Size:
    parameters: int
    unquantised: int = 0
    """Embeddings, norms and experts: what bitsandbytes leaves as it is."""

    def needs(self, precision: Precision, device: "Device") -> int:
        """Bytes for the weights, a tenth more for loading them, and room to work."""
        rest = _BYTES[compute_precision(precision, device)]
        weights = (self.parameters - self.unquantised) * _BYTES[precision] + self.unquantised * rest
        return int(1.1 * weights) + _WORKING_BYTES


def compute_precision(precision: Precision, device: "Device") -> Precision:
    """The type of the activations. Half precision is several times slower than fp32 on most CPUs."""
    if precision in ("fp32", "bf16", "fp16"):
        return precision
    if device.kind == "cpu":
        return "fp32"
    return "bf16" if device.has_bf16 and precision != "int8" else "fp16"


def fitting_precision(size: Size, device: "Device") -> Precision | None:
    """The fastest precision that fits."""
    half: Precision = "bf16" if device.has_bf16 else "fp16"
    order: list[Precision] = ["fp32", half, "nf4"] if device.kind == "cpu" else [half, "nf4"]
    return next((precision for precision in order if size.needs(precision, device) <= device.free_bytes), None)


def choose_precision(name: str, wanted: Precision, size: Size, device: "Device") -> Precision:
    fitting = fitting_precision(size, device)
    precision = (fitting or "nf4") if wanted == "auto" else wanted
    if size.needs(precision, device) <= device.free_bytes:
        return precision
    way_out = (
        f"use --precision {fitting}, which needs {gigabytes(size.needs(fitting, device))}"
        if fitting
        else "no precision fits, so choose a smaller model or use --endpoint"
    )
    raise InputError(
        f"{name} needs about {gigabytes(size.needs(precision, device))} in {precision}, and the "
        f"{device.kind.upper()} has {gigabytes(device.free_bytes)} free; {way_out}."
    )


def device_map(size: Size, precision: Precision, device: "Device") -> str:
    """The GPU with the most room, if the model fits there: GPUs that share a model only take turns.

    Where there are several, a model that would leave one of them little room for its cache is split after all.
    """
    if device.kind != "cuda":
        return device.kind
    most = max(device.free_by_gpu)
    room = most if len(device.free_by_gpu) == 1 else _MOST_OF_ONE_GPU * most
    # A checkpoint that is quantised already may be expanded to 16 bits as it loads.
    needed = size.needs("bf16" if precision == "auto" else precision, device)
    return f"cuda:{device.free_by_gpu.index(most)}" if needed <= room else "auto"


def cache_tokens(bytes_per_token: int, context: int, device: "Device") -> int:
    """Half of what is free once the weights are loaded. On a CPU at most 4 GB, unless one full context needs more."""
    if setting := os.environ.get("TOOLBOARD_CACHE_MB"):
        if not setting.isdecimal() or not int(setting):
            raise InputError(f"TOOLBOARD_CACHE_MB is {setting!r}; set it to a whole number of megabytes.")
        return max(1, int(setting) * 10**6 // bytes_per_token)
    tokens = min(device.free_bytes // 2 // bytes_per_token, max(context, _MOST_CACHE_TOKENS))
    if device.kind == "cpu":
        tokens = min(tokens, max(context, min(32_768, _CPU_CACHE_BYTES // bytes_per_token)))
    return max(1, tokens)
