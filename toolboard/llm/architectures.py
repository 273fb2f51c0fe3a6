"""Which of transformers' classes runs a checkpoint, and how large that model is."""

import math
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText
from transformers.models.auto.modeling_auto import (
    MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES,
)

from toolboard.llm.engine.resuming import TOKENS_PER_STATE
from toolboard.llm.hub import Checkpoint
from toolboard.llm.memory import Size

_WITHOUT_KEYS = {"linear_attention", "mamba", "conv", "recurrent", "mlp", "moe"}
"""Layers that keep nothing for each token."""
_STATE_SHAPES = (
    ("linear_num_value_heads", "linear_key_head_dim", "linear_value_head_dim"),
    ("mamba_n_heads", "mamba_d_head", "mamba_d_state"),
)


def read_config(checkpoint: Checkpoint, trust: bool) -> Any:
    """Of Gemma 3n only the language model, because its vision tower needs timm."""
    stored = checkpoint.read_json("config.json") or {}
    if stored.get("model_type") != "gemma3n" or trust:
        return AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=trust)
    shared = {name: stored[name] for name in ("quantization_config", "eos_token_id") if stored.get(name)}
    return AutoConfig.for_model(**stored["text_config"] | shared | {"model_type": "gemma3n_text"})


def can_see(config: Any) -> bool:
    return config.model_type in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES and hasattr(config, "image_token_id")


def auto_class(config: Any, with_images: bool = False) -> Any:
    """Ministral 3 and Qwen3-VL are known only as models that see. Given no image, they are language models.

    Qwen3.5 is known as both, and its image encoder takes memory only in a run `with_images`.
    """
    kind = config.model_type
    is_causal = kind in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES or "AutoModelForCausalLM" in getattr(config, "auto_map", ())
    sees = kind in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
    return AutoModelForImageTextToText if sees and (with_images or not is_causal) else AutoModelForCausalLM


def allow_every_token(model: Any) -> None:
    """Gemma 3n's second table of embeddings has no rows for its image and audio tokens, which it can still write.

    The whole model looks up row 0 for them. The language model alone would fail, and the rest of its batch with it.
    """
    if model.config.model_type == "gemma3n_text":
        table = model.model.embed_tokens_per_layer
        table.register_forward_pre_hook(lambda table, ids: ids[0].where(ids[0] < table.num_embeddings, 0))


def measure(config: Any, trust: bool, stored_bytes: int | None = None, with_images: bool = False) -> Size:
    """`stored_bytes` is for weights that are quantised already, and stay so."""
    with torch.device("meta"):
        skeleton = auto_class(config, with_images).from_config(config, trust_remote_code=trust)
    head, parameters = skeleton.get_output_embeddings(), skeleton.num_parameters()
    if stored_bytes is None:
        linear = [each for each in skeleton.modules() if isinstance(each, torch.nn.Linear) and each is not head]
        unquantised = parameters - sum(layer.weight.numel() for layer in linear)
    else:
        tables = {each.weight for each in skeleton.modules() if isinstance(each, torch.nn.Embedding) or each is head}
        unquantised = sum(table.numel() for table in tables)
    text = config.get_text_config()
    context = getattr(text, "max_position_embeddings", None)
    return Size(parameters, unquantised, _cached_values(text), context, stored_bytes)


def _cached_values(config: Any) -> int:
    """A token's keys and values, and its share of the recurrent states. A sliding layer counts as a full one."""
    values, kinds = 0, getattr(config, "layer_types", None)
    for index in range(getattr(config, "num_hidden_layers", 0)):
        layer = config.per_layer_config[index] if config.is_heterogeneous else config
        heads = getattr(layer, "num_attention_heads", None)
        if heads and not (kinds and kinds[index] in _WITHOUT_KEYS):
            width = getattr(layer, "head_dim", None) or layer.hidden_size // heads
            key_heads = getattr(layer, "num_key_value_heads", None) or heads
            values += 2 * key_heads * width
        elif kinds and kinds[index] in ("linear_attention", "mamba"):
            values += _state_values(layer) // TOKENS_PER_STATE
    return values


def _state_values(config: Any) -> int:
    """Of one recurrent layer. Each counts twice, as a state is kept in fp32 whatever the weights are in."""
    return 2 * max(math.prod(getattr(config, name, 0) or 0 for name in shape) for shape in _STATE_SHAPES)
