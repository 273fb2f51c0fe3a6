"""Faster matrix products on the CPU, from weights that are packed once.

Both kernels are private to torch, and CPUs differ, so each is tried and timed at load, and the default stays if
neither wins. All of them multiply the same values, and add them up in 32 bits.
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
# Packing makes several copies, and the layer that gives the logits may be a third of a model.
_MOST_WEIGHTS_AT_ONCE = 2**24


def _default(weight: Tensor, bias: Tensor | None) -> Product:
    return lambda rows: nn.functional.linear(rows, weight, bias)


def _onednn(weight: Tensor, bias: Tensor | None) -> Product:
    """Computes in the weight's own type, which makes it the fastest for bf16 on a CPU that has such arithmetic."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, 16)
    return lambda rows: torch.ops.mkldnn._linear_pointwise(rows, packed, bias, "none", [], "")


def _half_storage(weight: Tensor, bias: Tensor | None) -> Product | None:
    """Stores 16 bits a weight and computes in 32, which halves the memory traffic. None if a bit would be lost.

    Checkpoints mostly hold 16-bit weights to begin with. Scaling by a power of two, which is exact, brings
    bfloat16's range into float16's.
    """
    scale = 2.0 ** (15 - math.frexp(float(weight.abs().max()))[1])
    scaled = weight.float() * scale
    if not torch.equal(scaled.half().float(), scaled):
        return None
    packed = torch.ops.quantized.linear_prepack_fp16(scaled, None if bias is None else bias.float() * scale)
    multiply, unscale = torch.ops.quantized.linear_dynamic_fp16.default, torch.tensor(1 / scale)
    if weight.dtype == torch.float32:
        return lambda rows: multiply(rows, packed).mul_(unscale)
    return lambda rows: multiply(rows.float(), packed).mul_(unscale).to(rows.dtype)


def pack_linear_layers(model: nn.Module, exercise: Callable[[], object]) -> None:
    """Packs the layers that `exercise` calls. Any other may have its weight read directly, so it is left alone."""
    called: dict[nn.Linear, None] = {}
    hooks = [
        module.register_forward_hook(lambda layer, inputs, output: called.setdefault(layer))
        for module in model.modules()
        if type(module) is nn.Linear and module.weight.is_floating_point() and module.weight.is_cpu
    ]
    exercise()
    for hook in hooks:
        hook.remove()
    if not called or _weights_are_read(list(called), exercise):
        return
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        # An adapter's layers may be of another type than the model's.
        for dtype in {layer.weight.dtype for layer in called}:
            layers = [layer for layer in called if layer.weight.dtype == dtype]
            if packers := _faster_than_default(layers):
                for layer in layers:
                    _pack(layer, packers)
    if any(not layer.weight.numel() for layer in called):
        _let_go_of_the_checkpoint(model)


def _weights_are_read(layers: list[nn.Linear], exercise: Callable[[], object]) -> bool:
    """Whether the model fails without them, which packing cannot undo. DoRA both calls a layer and reads its weight."""
    weights = {layer: layer.weight for layer in layers}
    for layer, weight in weights.items():
        _replace(layer, _default(weight, layer.bias))
    try:
        exercise()
    except Exception:
        return True
    finally:
        for layer, weight in weights.items():
            del layer.forward
            layer.weight = weight
    return False


def _faster_than_default(layers: list[nn.Linear]) -> list[Packer]:
    sample, size = [], 0
    for layer in layers:
        if size < _TRIAL_BYTES:
            sample.append(layer.weight.data[: _rows_at_once(layer)])
            size += sample[-1].nbytes
    packers: list[Packer] = [_default, _onednn, _half_storage]
    packers.sort(key=lambda packer: _seconds(packer, sample))
    return packers[: packers.index(_default)]


def _pack(layer: nn.Linear, packers: list[Packer]) -> None:
    """Each block of the layer takes the first kernel that accepts it."""
    products, step = [], _rows_at_once(layer)
    for first in range(0, len(layer.weight), step):
        weight = layer.weight.data[first : first + step]
        bias = None if layer.bias is None else layer.bias.data[first : first + step].clone()
        accepted = (product for packer in packers if (product := packer(weight, bias)))
        products.append(next(accepted, None) or _default(weight.clone(), bias))

    def joined(rows: Tensor) -> Tensor:
        return torch.cat([product(rows) for product in products], dim=-1)

    _replace(layer, products[0] if len(products) == 1 else joined)


def _replace(layer: nn.Linear, product: Product) -> None:
    layer.forward = product  # type: ignore[assignment]
    layer.weight = nn.Parameter(layer.weight.new_empty(0), requires_grad=False)


def _rows_at_once(layer: nn.Linear) -> int:
    return max(1, _MOST_WEIGHTS_AT_ONCE // layer.in_features // 64) * 64


def _let_go_of_the_checkpoint(model: nn.Module) -> None:
    """Weights that kept their type are views of a mapped file, all of which counts as memory while one lives."""
    for weight in (*model.parameters(), *model.buffers()):
        if weight.is_cpu and type(weight) in (nn.Parameter, Tensor) and not weight.untyped_storage().resizable():
            weight.data = weight.data.clone()


def _seconds(packer: Packer, weights: list[Tensor]) -> float:
    """Infinite for a kernel that is missing or wrong."""
    try:
        # Rounded, so that every kernel is timed even where a few of the layers would refuse one.
        rounded = (weight.half().to(weight.dtype) if packer is _half_storage else weight for weight in weights)
        products = [(product, weight) for weight in rounded if (product := packer(weight, None))]
        total, dtype = 0.0, weights[0].dtype
        for rows in _TRIAL_ROWS:
            inputs = [torch.linspace(-1, 1, rows * each.shape[1]).view(1, rows, -1).to(dtype) for _, each in products]
            times = []
            for _ in range(3):
                start = time.perf_counter()
                outputs = [product(given) for (product, _), given in zip(products, inputs, strict=True)]
                times.append(time.perf_counter() - start)
            total += min(times)
        expected = inputs[0].float() @ products[0][1].T.float()
        tolerance = max(1e-4, torch.finfo(dtype).eps)
        return total if (outputs[0] - expected).norm() <= tolerance * expected.norm() else math.inf
    except Exception:
        return math.inf
