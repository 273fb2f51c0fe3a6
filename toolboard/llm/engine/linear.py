"""Faster float32 matrix products on the CPU, from weights that are packed once.

Both kernels are private to torch, and CPUs differ, so each is tried and timed at load, and the default stays if
neither wins. All of them multiply the same float32 values.
"""

import math
import time
import warnings
from collections.abc import Callable

import torch
from torch import Tensor, nn

Product = Callable[[Tensor], Tensor]
Packer = Callable[[Tensor, Tensor | None], Product | None]

_TRIAL_BYTES = 100_000_000  # more than a CPU's cache holds, as in a real pass
_TRIAL_ROWS = (4, 32)


def _default(weight: Tensor, bias: Tensor | None) -> Product:
    return lambda rows: nn.functional.linear(rows, weight, bias)


def _onednn(weight: Tensor, bias: Tensor | None) -> Product:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, 16)
    return lambda rows: torch.ops.mkldnn._linear_pointwise(rows, packed, bias, "none", [], "")


def _half_storage(weight: Tensor, bias: Tensor | None) -> Product | None:
    """Stores 16 bits a weight and computes in 32, which halves the memory traffic. None if a bit would be lost.

    Checkpoints mostly hold 16-bit weights to begin with. Scaling by a power of two, which is exact, brings
    bfloat16's range into float16's.
    """
    scale = 2.0 ** (15 - math.frexp(float(weight.abs().max()))[1])
    scaled = weight * scale
    if not torch.equal(scaled.half().float(), scaled):
        return None
    packed = torch.ops.quantized.linear_prepack_fp16(scaled, None if bias is None else bias * scale)
    return lambda rows: torch.ops.quantized.linear_dynamic_fp16(rows, packed).mul_(1 / scale)


def pack_linear_layers(model: nn.Module, exercise: Callable[[], object]) -> None:
    """Packs the layers that `exercise` calls. Any other may have its weight read directly, so it is left alone."""
    called: dict[nn.Linear, None] = {}
    hooks = [
        module.register_forward_hook(lambda layer, inputs, output: called.setdefault(layer))
        for module in model.modules()
        if type(module) is nn.Linear and module.weight.dtype == torch.float32 and module.weight.is_cpu
    ]
    exercise()
    for hook in hooks:
        hook.remove()
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        sample, size = [], 0
        for layer in called:
            if size < _TRIAL_BYTES:
                sample.append(layer.weight.data)
                size += layer.weight.nbytes
        ranked = sorted((_default, _onednn, _half_storage), key=lambda packer: _seconds(packer, sample))
        sample.clear()  # or it would keep the old weights alive
        for layer in called:
            for packer in ranked[: ranked.index(_default)]:
                if product := packer(layer.weight.data, None if layer.bias is None else layer.bias.data):
                    layer.forward = product  # type: ignore[assignment]
                    layer.weight = nn.Parameter(torch.empty(0), requires_grad=False)
                    break


def _seconds(packer: Packer, weights: list[Tensor]) -> float:
    """Infinite for a kernel that is missing or wrong."""
    try:
        # Rounded, so that every kernel is timed even where a few of the layers would refuse one.
        rounded = (weight.half().float() if packer is _half_storage else weight for weight in weights)
        products = [(product, weight) for weight in rounded if (product := packer(weight, None))]
        total = 0.0
        for rows in _TRIAL_ROWS:
            inputs = [torch.linspace(-1, 1, rows * weight.shape[1]).view(1, rows, -1) for _, weight in products]
            times = []
            for _ in range(3):
                start = time.perf_counter()
                outputs = [product(given) for (product, _), given in zip(products, inputs, strict=True)]
                times.append(time.perf_counter() - start)
            total += min(times)
        expected = inputs[0] @ products[0][1].T
        return total if (outputs[0] - expected).norm() <= 1e-4 * expected.norm() else math.inf
    except Exception:
        return math.inf
