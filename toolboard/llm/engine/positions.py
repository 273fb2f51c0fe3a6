"""Position encodings that depend on the length of the input.

Phi's LongRoPE turns at one set of rates up to a certain length, and at another beyond it, for every token of the
sequence. So a token is cached apart for short and for long sequences, and one that outgrows the length is computed
again, as in `generate`. Dynamic RoPE needs nothing: it changes only beyond the context, which no request passes.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from toolboard.llm.engine.packing import PackedPass, Unsupported, replace_in_passes


def longest_short(model: Any) -> int | None:
    """The most tokens that are encoded as a short sequence, or None if length makes no difference."""
    config = model.config.get_text_config()
    rope: Any = getattr(config, "rope_parameters", None)
    if "longrope" not in str(rope) and not getattr(config, "attn_temperature_tuning", False):
        return None
    # Other models that use it keep their short keys when they grow long, or scale them in ways of their own.
    if (
        config.model_type != "phi3"
        or rope["original_max_position_embeddings"] != config.original_max_position_embeddings
    ):
        raise Unsupported("its position encoding depends on the length of the input")
    return int(config.original_max_position_embeddings)


def replace_rotary(model: Any) -> None:
    if limit := longest_short(model):
        rotary = model.model.rotary_emb
        replace_in_passes(rotary, partial(_by_own_length, rotary.forward, limit))


def _by_own_length(
    stock: Any, limit: int, rotary: Any, packed: PackedPass, states: Tensor, position_ids: Tensor
) -> tuple[Tensor, ...]:
    """The stock layer goes by the highest position that it is given, so it is asked once for each length."""
    short = stock(states, position_ids.clamp(max=limit - 1))
    long = stock(states, torch.nn.functional.pad(position_ids, (0, 1), value=limit))
    is_long = [[len(chunk.sequence.tokens) > limit] for chunk in packed.chunks for _ in chunk.tokens]
    chosen = torch.tensor(is_long, device=short[0].device)
    return tuple(torch.where(chosen, far[:, :-1], near) for far, near in zip(long, short, strict=True))
