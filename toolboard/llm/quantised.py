"""Quantised weights: those that a checkpoint comes with, and those that bitsandbytes makes as it loads."""

import copy
import logging
from dataclasses import dataclass
from typing import Any

import torch
from transformers import BitsAndBytesConfig
from transformers.quantizers import AutoHfQuantizer

from toolboard.errors import InputError, describe
from toolboard.records import Precision

_PACKED_ROWS = 32


@dataclass(frozen=True)
class Quantisation:
    method: str
    is_expanded: bool
    """This machine has no kernel for it, so transformers turns it into plain weights, of their full size."""

    def describe(self, precision: Precision) -> str:
        if self.is_expanded:
            return f"The checkpoint is quantised already ({self.method}), and is expanded to {precision} to run here."
        return f"The checkpoint is quantised already ({self.method}), and runs as it is."


def quantisation_of(name: str, config: Any, trust: bool) -> Quantisation | None:
    """Asks transformers what it would do with the checkpoint, and refuses one that it cannot run."""
    stored = getattr(config, "quantization_config", None) or getattr(
        config.get_text_config(), "quantization_config", None
    )
    if not stored:
        return None
    stored = copy.deepcopy(dict(stored))
    method, advice = stored.get("quant_method") or "unnamed", "use the original checkpoint or a GGUF file"
    try:
        if not AutoHfQuantizer.supports_quant_method(stored):
            if trust:  # its own code may know the form
                return Quantisation(method, is_expanded=False)
            raise ValueError("transformers does not know the method")  # and would read the numbers without their scales
        quantizer = AutoHfQuantizer.from_config(stored, pre_quantized=True)
        quantizer.validate_environment(device_map=None, weights_only=True)
    except (ImportError, RuntimeError, ValueError) as error:
        raise InputError(
            f"{name} is quantised ({method}), and cannot run here ({describe(error)}); {advice}."
        ) from error
    return Quantisation(method, bool(getattr(quantizer.quantization_config, "dequantize", False)))


def options_for(precision: Precision, dtype: torch.dtype) -> dict[str, Any]:
    """For `from_pretrained`."""
    if precision == "int8":
        return {"quantization_config": BitsAndBytesConfig(load_in_8bit=True)}
    if precision == "nf4":
        config = BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True, bnb_4bit_compute_dtype=dtype
        )
        return {"quantization_config": config}
    return {}


def settle_bitsandbytes(model: torch.nn.Module) -> None:
    """Before the first pass, in which a CPU with AVX512-BF16 repacks every 4-bit layer.

    That fails unless a layer has whole blocks of rows and of columns, so any other keeps the general kernel.
    """
    for layer in model.modules():
        if getattr(layer, "support_avx512bf16_for_cpu", False):
            weight: Any = layer.weight
            rows, columns = weight.quant_state.shape
            if rows % _PACKED_ROWS or columns % weight.quant_state.blocksize:
                layer.support_avx512bf16_for_cpu = False  # type: ignore[assignment]
    logging.getLogger("bitsandbytes.autograd._functions").addFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    """int8 warns at every product that it casts its input, which is how it is meant to work."""
    return "inputs will be cast" not in str(record.msg)
