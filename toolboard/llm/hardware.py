"""The device that models run on, and its memory."""

import contextlib
import ctypes
import gc
import platform
import re
from collections.abc import MutableMapping
from dataclasses import dataclass
from pathlib import Path

import psutil
import torch
from torch.utils.weak import WeakIdKeyDictionary

_SET_ASIDE: MutableMapping[torch.Tensor, int] = WeakIdKeyDictionary()
"""The bytes of each weight, for as long as it lives."""


@dataclass(frozen=True)
class Device:
    kind: str
    """cuda, mps or cpu."""
    free_bytes: int
    has_bf16: bool = True
    free_by_gpu: tuple[int, ...] = ()
    """On CUDA, each GPU's part of `free_bytes`."""


def find_device(model: torch.nn.Module | None = None) -> Device:
    """Given a loaded model, only the GPUs that hold it count as free, because its cache lies beside its weights."""
    if torch.cuda.is_available():
        gpus = range(torch.cuda.device_count())
        used = gpus if model is None else {weight.device.index for weight in model.parameters()}
        by_gpu = tuple(torch.cuda.mem_get_info(gpu)[0] if gpu in used else 0 for gpu in gpus)
        return Device("cuda", sum(by_gpu), torch.cuda.is_bf16_supported(including_emulation=False), by_gpu)
    if torch.backends.mps.is_available():
        free = torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory()
        return Device("mps", min(free, free_ram()), torch.backends.mps.is_macos_or_newer(14, 0))
    return Device("cpu", free_ram())


def describe_hardware() -> str:
    """The machine, whichever of its GPUs a model takes: the board compares times only where this is the same."""
    if torch.cuda.is_available():
        return f"{torch.cuda.device_count()} × {torch.cuda.get_device_name()}"
    name = platform.processor() or platform.machine()
    if torch.backends.mps.is_available():
        return f"Apple GPU ({name})"
    with contextlib.suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            name = found[1]
    return f"{name}, {torch.get_num_threads()} threads"


def describe_placement(model: torch.nn.Module) -> list[str]:
    """A note, where a model leaves some of the machine's GPUs idle."""
    used = {weight.device.index for weight in model.parameters() if weight.device.type == "cuda"}
    count = torch.cuda.device_count() if used else 0
    return [f"Runs on {len(used)} of this machine's {count} GPUs."] if len(used) < count else []


def set_aside(model: torch.nn.Module) -> None:
    """For a model of Toolboard's own that stays on the CPU: its weights will count towards no entrant's memory."""
    for weight in model.parameters():
        weight.detach().sum()  # pages of a mapped file are the process's only once they are read
        _SET_ASIDE[weight] = weight.nbytes


class PeakMemory:
    """On CUDA, the allocator's own peak. Elsewhere, the highest sample of the process, less what is set aside."""

    def __init__(self) -> None:
        self._peak = 0
        self._gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)  # type: ignore[no-untyped-call]
        for gpu in self._gpus:
            torch.cuda.reset_peak_memory_stats(gpu)

    def sample(self) -> int:
        if self._gpus:
            return sum(map(torch.cuda.max_memory_allocated, self._gpus))
        on_mps = torch.mps.driver_allocated_memory() if torch.backends.mps.is_available() else 0
        self._peak = max(self._peak, on_mps or psutil.Process().memory_info().rss - sum(_SET_ASIDE.values()))
        return self._peak


def release_memory() -> None:
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
    elif torch.backends.mps.is_available():
        torch.mps.empty_cache()
    if platform.libc_ver()[0] == "glibc":  # which otherwise keeps freed pages for itself
        ctypes.CDLL("libc.so.6").malloc_trim(0)


def free_ram() -> int:
    """A container's limit counts, where it is lower than the host's."""
    free = int(psutil.virtual_memory().available)
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            free = min(free, int(Path(limit).read_text()) - psutil.Process().memory_info().rss)
    return free
