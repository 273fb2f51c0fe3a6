"""Attention for a packed pass, with sliding windows, sinks and soft caps.

Keys and values live in one pool per layer, indexed by slot. A query attends to its own tokens and to a shared prefix
apart, and the two results are weighed by their softmaxes' denominators.
"""

import sys
from typing import Any
from weakref import ref

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from toolboard.llm.engine.layout import Layout, Part, lay_out
from toolboard.llm.engine.packing import CURRENT_PASS, PackedPass, Unsupported

ATTENTION = "toolboard"
ATTENTION_IN_PASSES = "toolboard_in_passes"
"""For a model that sees. Its image encoder runs outside a pass, as may its `generate`, with the usual attention."""
# The public attention function keeps the softmax's denominator to itself. This private one is optional.
_FUSED = getattr(torch.ops.aten, "_scaled_dot_product_flash_attention_for_cpu", None)
_HARMLESS_OPTIONS = {
    "position_ids",
    "use_cache",
    "cache_position",
    "logits_to_keep",
    "return_dict",
    "output_attentions",
    "output_hidden_states",
    "output_router_logits",
}


def avoid_cudnn_attention() -> None:
    """cuDNN plans each new shape afresh, and nearly every pass has one. torch's switch is for the whole process."""
    torch.backends.cuda.enable_cudnn_sdp(False)


def _store(packed: PackedPass, slots: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
    """The layer's pools. Gemma's later layers are handed an earlier layer's keys and values, and share its pools."""
    for earlier_key, earlier_value, keys, values in packed.written:
        if earlier_key() is key and earlier_value() is value:
            return keys, values
    keys = packed.pool.write((len(packed.written), "keys"), slots, key[0])
    values = packed.pool.write((len(packed.written), "values"), slots, value[0])
    packed.written.append((ref(key), ref(value), keys, values))
    return keys, values


def _attend(
    layout: Layout, query: Tensor, keys: Tensor, values: Tensor, cap: float | None, sinks: Tensor | None
) -> Tensor:
    """Queries and outputs are (key heads, tokens, heads per key head, width)."""
    key_heads, _, repeats, width = query.shape

    def attend_to(part: Part) -> tuple[Tensor, Tensor]:
        queries = query.index_select(1, part.rows).view(key_heads, part.members, -1, width)
        pools = [pool.index_select(0, part.keys).view(*queries.shape[:2], -1, pool.shape[1]) for pool in (keys, values)]
        if part.is_whole and cap is None and sinks is None:
            output = scaled_dot_product_attention(queries, pools[0], pools[1], attn_mask=part.mask, scale=1.0)
            mass = output.new_zeros(output.shape[:-1], dtype=torch.float32)  # nothing is weighed against it
        else:
            output, mass = _attend_to_part(queries, pools[0], pools[1], part.mask, cap)
        shape = (key_heads, len(part.rows), repeats, -1)
        return output.reshape(shape), mass.reshape(shape)

    by_part = [attend_to(part) for part in layout.own]
    output, mass = (torch.cat(each, dim=1).index_select(1, layout.order) for each in zip(*by_part, strict=True))
    for part in layout.prefixes:
        common, common_mass = attend_to(part)
        own, own_mass = output.index_select(1, part.rows), mass.index_select(1, part.rows)
        output.index_copy_(1, part.rows, own.lerp_(common, (common_mass - own_mass).sigmoid().to(own.dtype)))
        if sinks is not None:
            mass.index_copy_(1, part.rows, own_mass.logaddexp(common_mass))
    if sinks is not None:  # a sink is one more key, with a fixed score and a value of zero
        output *= (mass - sinks.view(key_heads, 1, repeats, 1)).sigmoid()
    return output


def _attend_to_part(
    query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None, cap: float | None = None
) -> tuple[Tensor, Tensor]:
    """Attention over some of the keys, and the log of its softmax's denominator, by which parts are weighed."""
    if _FUSED and query.is_cpu and keys.shape == values.shape and cap is None:
        output, mass = _FUSED(query, keys, values, attn_mask=mask, scale=1.0)
        return output, mass
    # Cast before the product: large keys, as Qwen2.5 has, give scores whose differences 16 bits cannot hold.
    scores = query.float() @ keys.float().mT
    if cap is not None:
        scores.div_(cap).tanh_().mul_(cap)
    if mask is not None:
        scores += mask
    return scores.softmax(-1).to(values.dtype) @ values, scores.logsumexp(-1)


def _attention(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    scaling: float | None = None,
    dropout: float = 0.0,
    sliding_window: int | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    """From (1, heads, tokens, width) to (1, tokens, heads, width), as transformers asks."""
    options["attention_mask"] = attention_mask
    if unknown := [name for name, option in options.items() if option is not None and name not in _HARMLESS_OPTIONS]:
        raise Unsupported(f"its attention uses {', '.join(unknown)}")
    packed = CURRENT_PASS.get()
    packed.begin_layer(sliding_window)
    (_, heads, tokens, width), key_heads = query.shape, key.shape[1]
    window = sliding_window or sys.maxsize
    layout = packed.layout(lay_out, key_heads, heads // key_heads, window, query.dtype, query.device)
    keys, values = _store(packed, layout.slots, key, value)
    query = query * (width**-0.5 if scaling is None else scaling)
    query = query.reshape(key_heads, -1, tokens, width).transpose(1, 2)
    return _attend(layout, query, keys, values, softcap, s_aux).transpose(0, 1).reshape(1, tokens, heads, -1), None


def _attention_in_passes(*inputs: Any, **options: Any) -> Any:
    return (_attention if CURRENT_PASS.get(None) else sdpa_attention_forward)(*inputs, **options)


def _mask_outside_passes(*inputs: Any, **options: Any) -> Any:
    return None if CURRENT_PASS.get(None) else sdpa_mask(*inputs, **options)


AttentionInterface.register(ATTENTION, _attention)
AttentionInterface.register(ATTENTION_IN_PASSES, _attention_in_passes)
AttentionMaskInterface.register(ATTENTION_IN_PASSES, _mask_outside_passes)
