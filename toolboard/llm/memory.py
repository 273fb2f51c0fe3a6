"""How much memory a model needs at each precision, where it goes, and how much its cache may take."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from toolboard.errors import InputError
from toolboard.records import Precision
from toolboard.text import gigabytes

if TYPE_CHECKING:
    from toolboard.llm.hardware import Device

PLAIN: tuple[Precision, ...] = ("fp32", "bf16", "fp16")
LEAST_CACHE_TOKENS = 8192
"""One episode's: a prompt of 3,500 tokens, reasoning with no budget, and a reply."""

# nf4 is four bits and, with double quantisation, about an eighth of a bit for the scales.
_BYTES: dict[Precision, float] = {"fp32": 4, "bf16": 2, "fp16": 2, "int8": 1, "nf4": 0.52}
_WORKING_BYTES = 500_000_000
_CPU_CACHE_BYTES = 4_000_000_000
_MOST_CACHE_TOKENS = 262_144


@dataclass(frozen=True)
class Size:
    parameters: int
    unquantised: int = 0
    """Embeddings, norms and experts: what bitsandbytes leaves as it is."""
    cached_values: int = 0
    """The numbers that the cache holds for each token."""
    context: int | None = None
    stored_bytes: int | None = None
    """Of a checkpoint that is quantised already and stays so. Its `unquantised` part is stored in 16 bits."""

    def needs(self, precision: Precision, device: "Device") -> int:
        """Bytes for the weights, a tenth more for loading them, and room to work. `auto` is as the checkpoint is."""
        rest = _BYTES[compute_precision(precision, device)]
        if self.stored_bytes is not None:
            weights = self.stored_bytes + self.unquantised * (rest - 2)
        else:
            weights = (self.parameters - self.unquantised) * _BYTES.get(precision, rest) + self.unquantised * rest
        return int(1.1 * weights) + _WORKING_BYTES

    def needs_with_cache(self, precision: Precision, device: "Device") -> int:
        per_token = self.cached_values * int(_BYTES[compute_precision(precision, device)])
        return self.needs(precision, device) + per_token * _least_tokens(self.context)


def compute_precision(precision: Precision, device: "Device") -> Precision:
    """The type of the activations. Half precision is several times slower than fp32 on most CPUs."""
    if precision in PLAIN:
        return precision
    if device.kind == "cpu":
        return "fp32"
    return "bf16" if device.has_bf16 and precision != "int8" else "fp16"


def fitting_precision(size: Size, device: "Device", can_quantise: bool = True) -> Precision | None:
    """The fastest precision that fits with its cache. Failing that, the one that comes nearest, if its weights fit."""
    half: Precision = "bf16" if device.has_bf16 else "fp16"
    order: list[Precision] = ["fp32", half, "nf4"] if device.kind == "cpu" else [half, "nf4"]
    order = [
        each for each in order if (can_quantise or each in PLAIN) and size.needs(each, device) <= device.free_bytes
    ]
    return min(order, key=lambda each: max(size.needs_with_cache(each, device), device.free_bytes), default=None)


def choose_precision(name: str, wanted: Precision, size: Size, device: "Device") -> Precision:
    """One that is asked for by name, as a resumed run's is, is refused only if its weights do not fit."""
    fitting = fitting_precision(size, device)
    precision = (fitting or "nf4") if wanted == "auto" else wanted
    _require_room(name, f"in {precision}", precision, size, device, fitting)
    return precision


def check_quantised(name: str, wanted: Precision, size: Size, device: "Device") -> None:
    """For a checkpoint that is quantised already. If it is expanded, the user may choose to what."""
    if size.stored_bytes is not None:
        if wanted != "auto":
            raise InputError(f"{name} is quantised already; leave --precision at auto.")
        _require_room(name, "as it is quantised", wanted, size, device, None)
    elif wanted not in ("auto", *PLAIN):
        raise InputError(f"{name} is quantised already; leave --precision at auto, or choose fp32, bf16 or fp16.")
    else:
        how = f"once it is expanded to {compute_precision(wanted, device)}, as it must be here"
        _require_room(name, how, wanted, size, device, fitting_precision(size, device, can_quantise=False))


def _require_room(
    name: str, how: str, precision: Precision, size: Size, device: "Device", fitting: Precision | None
) -> None:
    if size.needs(precision, device) <= device.free_bytes:
        return
    way_out = (
        f"use --precision {fitting}, which needs {gigabytes(size.needs(fitting, device))}"
        if fitting
        else "no precision fits, so choose a smaller model or a GGUF file, or use --endpoint"
    )
    raise InputError(
        f"{name} needs about {gigabytes(size.needs(precision, device))} {how}, and the "
        f"{device.kind.upper()} has {gigabytes(device.free_bytes)} free; {way_out}."
    )


def cache_notes(size: Size, precision: Precision, device: "Device") -> list[str]:
    """A warning, where the weights leave too little for one episode's cache."""
    if size.needs_with_cache(precision, device) <= device.free_bytes:
        return []
    return [
        f"The weights leave little memory for the cache. A request that needs {_least_tokens(size.context):,} tokens "
        "may not fit, and its episode is then left unscored."
    ]


def device_map(size: Size, precision: Precision, device: "Device") -> str:
    """The GPU with the most room, if the weights and their cache fit there: GPUs that share a model only take turns."""
    if device.kind != "cuda":
        return device.kind
    most = max(device.free_by_gpu)
    stays_whole = len(device.free_by_gpu) == 1 or size.needs_with_cache(precision, device) <= most
    return f"cuda:{device.free_by_gpu.index(most)}" if stays_whole else "auto"


def cache_tokens(bytes_per_token: int, context: int, device: "Device") -> int:
    """Half of what is free once the weights are loaded, or more if one episode needs it.

    On a CPU at most 4 GB, unless one full context needs more.
    """
    if setting := os.environ.get("TOOLBOARD_CACHE_MB"):
        if not setting.isdecimal() or not int(setting):
            raise InputError(f"TOOLBOARD_CACHE_MB is {setting!r}; set it to a whole number of megabytes.")
        return max(1, int(setting) * 10**6 // bytes_per_token)
    tokens = min(device.free_bytes // 2 // bytes_per_token, max(context, _MOST_CACHE_TOKENS))
    if device.kind == "cpu":
        tokens = min(tokens, max(context, min(32_768, _CPU_CACHE_BYTES // bytes_per_token)))
    return max(1, tokens, min(_least_tokens(context), (device.free_bytes - _WORKING_BYTES) // bytes_per_token))


def _least_tokens(context: int | None) -> int:
    return min(context or LEAST_CACHE_TOKENS, LEAST_CACHE_TOKENS)
