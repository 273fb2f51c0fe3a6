"""Which device models will run on, and why. Above all, why not on a GPU that the machine has."""

import os
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass

import torch

from toolboard.llm import hardware

_CUDA_WHEELS = "https://download.pytorch.org/whl/cu130"
_DRIVERS = "https://www.nvidia.com/drivers"


@dataclass(frozen=True)
class DeviceChoice:
    kind: str
    """cuda, mps or cpu."""
    reason: str
    remedy: str | None = None
    """Only where a GPU stands idle."""


def explain_device() -> DeviceChoice:
    if torch.cuda.is_available():
        return DeviceChoice("cuda", f"Models run on the GPU ({hardware.describe_hardware()}), through CUDA.")
    if torch.backends.mps.is_available():
        return DeviceChoice("mps", "Models run on the Apple GPU, through MPS.")
    why, remedy = _why_not_mps() if sys.platform == "darwin" else _why_not_cuda()
    return DeviceChoice("cpu", f"Models run on the CPU ({hardware.describe_hardware()}), because {why}.", remedy)


def bf16_is_faster(choice: DeviceChoice) -> bool:
    """Than the fp32 that `auto` takes on a CPU. Only an x86 CPU with bf16 arithmetic is known to gain."""
    features = torch.cpu.get_capabilities()
    return choice.kind == "cpu" and bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def _why_not_cuda() -> tuple[str, str | None]:
    """torch cannot tell an absent GPU from one that it cannot use, so the driver's own program is asked."""
    if not (program := shutil.which("nvidia-smi")):
        return "no NVIDIA GPU was found", None
    try:
        command = [program, "--query-gpu=name,driver_version", "--format=csv,noheader"]
        listed = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return "nvidia-smi reaches no GPU", f"If this machine has one, restart it, or install its driver: {_DRIVERS}"
    name, _, driver = listed.stdout.strip().partition("\n")[0].rpartition(", ")
    if not name:
        return "no NVIDIA GPU was found", None
    if not torch.version.cuda:
        return (
            f"torch {torch.__version__} was built without CUDA, and the {name} stands idle",
            f"Run `pip uninstall torch`, then `pip install torch --index-url {_CUDA_WHEELS}`.",
        )
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is not None and not visible.strip().startswith("0"):
        return f"CUDA_VISIBLE_DEVICES is {visible!r}, which may hide the {name}", "Unset CUDA_VISIBLE_DEVICES."
    return (
        f"torch, built for CUDA {torch.version.cuda}, cannot use the {name} with driver {driver.strip()}",
        f"Update the driver ({_DRIVERS}), or install a torch for an older CUDA (https://pytorch.org/get-started).",
    )


def _why_not_mps() -> tuple[str, str | None]:
    if platform.machine() != "arm64":
        return "this Python is for Intel Macs", "On Apple silicon, install a Python for arm64, and Toolboard in it."
    if not torch.backends.mps.is_built():
        return "torch was built without MPS", "Run `pip uninstall torch`, then `pip install torch`."
    return "torch cannot reach the Apple GPU", "Update macOS, and run outside any virtual machine."
