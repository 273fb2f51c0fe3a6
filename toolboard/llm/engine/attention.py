"""Attention for a packed pass, with sliding windows, sinks and soft caps.

Keys and values live in one pool per layer, indexed by slot. Chunks of like size form a group, which attends in one
batched product: to a single copy of the prefix that its members share, and to each member's own tokens after it.
A layer with a window stores every token as the others do, so that any prefix can be reused, and reads only its window.
"""

import sys
from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AttentionInterface

from toolboard.llm.engine.packing import CURRENT_PASS, Batch, PackedPass
from toolboard.llm.engine.packing import KeyValuePool as KeyValuePool
from toolboard.llm.engine.packing import Unsupported as Unsupported
from toolboard.llm.engine.scheduler import Chunk

ATTENTION = "toolboard"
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


@dataclass(frozen=True)
class _Group:
    rows: Tensor
    """Where each query is in the packed row."""
    shared: Tensor
    own: Tensor
    """Rows of the pool, for each head: the common prefix, and each chunk's tokens after it."""
    mask: Tensor
    """(chunks, queries × heads per key head, own tokens), added to the scores."""
    shared_mask: Tensor | None
    """Only where a window begins inside the common prefix."""


def _lay_out(
    packed: PackedPass, key_heads: int, repeats: int, window: int, dtype: torch.dtype, device: torch.device
) -> tuple[Tensor, list[_Group], Tensor]:
    """The slots that the pass writes, its groups, and where each token is in their outputs."""

    def pool_rows(slots: Any) -> Tensor:
        rows = np.add.outer(np.arange(key_heads) * packed.pool.size, np.asarray(slots, dtype=np.int64))
        return torch.as_tensor(rows, device=device).flatten()

    def mask(distances: Any, hidden: float) -> Tensor:
        scores = np.where((distances >= 0) & (distances < window), np.float32(0), np.float32(hidden))
        return torch.as_tensor(scores, dtype=dtype, device=device)

    def group(batch: Batch) -> _Group:
        chunks, shared = batch.chunks, _shared_length(batch.chunks)
        starts = np.array([chunk.start for chunk in chunks])
        oldest = np.maximum(starts - window + 1, 0)
        first_shared, first_own = min(oldest.min(), shared), np.maximum(oldest, shared)
        paths = [chunk.sequence.slots[first:] for chunk, first in zip(chunks, first_own, strict=True)]
        # Padding points at a slot that has been written, because an unwritten one may hold NaN.
        own = np.full((len(chunks), max(map(len, paths))), paths[0][0])
        for row, path in zip(own, paths, strict=True):
            row[: len(path)] = path
        positions = (starts[:, None] + batch.offsets).repeat(repeats, axis=1)
        shared_mask = None
        if first_shared < shared and positions.max() - first_shared >= window:
            # Finite, because a query may see none of the prefix, and its softmax there must still be a number.
            shared_mask = mask(positions.reshape(-1, 1) - np.arange(first_shared, shared), torch.finfo(dtype).min / 2)
        return _Group(
            rows=batch.rows,
            shared=pool_rows(chunks[0].sequence.slots[first_shared:shared]),
            own=pool_rows(own),
            mask=mask((positions - first_own[:, None])[:, :, None] - np.arange(own.shape[1]), -np.inf),
            shared_mask=shared_mask,
        )

    # By size and by length of history, so that little of a group is padding.
    common = _shared_length(packed.chunks)
    kinds = [
        (len(each.tokens).bit_length() // 3, ((each.start - common) // 512).bit_length()) for each in packed.chunks
    ]
    batches, order = packed.batches(kinds, device)
    slots = np.concatenate([chunk.sequence.slots[chunk.start :] for chunk in packed.chunks])
    return torch.as_tensor(slots, device=device), [group(batch) for batch in batches], order


def _shared_length(chunks: list[Chunk]) -> int:
    """Paths in a tree never meet again once they part, so bisection finds where they do."""
    if len(chunks) == 1:
        return 0
    limit = min(chunk.start for chunk in chunks)
    return bisect_left(range(limit), True, key=lambda at: len({chunk.sequence.slots[at] for chunk in chunks}) > 1)


def _store(packed: PackedPass, slots: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
    """The layer's pools. Gemma's later layers are handed an earlier layer's keys and values, and share its pools."""
    for earlier_key, earlier_value, keys, values in packed.written:
        if earlier_key is key and earlier_value is value:
            return keys, values
    keys = packed.pool.write((len(packed.written), "keys"), slots, key[0])
    values = packed.pool.write((len(packed.written), "values"), slots, value[0])
    packed.written.append((key, value, keys, values))
    return keys, values


def _attend(
    group: _Group, query: Tensor, keys: Tensor, values: Tensor, cap: float | None, sinks: Tensor | None
) -> Tensor:
    """From (key heads, tokens, repeats, width) to (key heads, the group's padded queries, repeats, width)."""
    key_heads, _, repeats, width = query.shape
    chunks, rows, own = group.mask.shape
    shape = (key_heads, len(group.rows), repeats, -1)
    query = query.index_select(1, group.rows).view(key_heads, chunks, rows, width)
    own_keys = keys.index_select(0, group.own).view(key_heads, chunks, own, -1)
    own_values = values.index_select(0, group.own).view(key_heads, chunks, own, -1)
    shared = len(group.shared) // key_heads
    if not shared and cap is None and sinks is None:
        attend = torch.nn.functional.scaled_dot_product_attention
        return attend(query, own_keys, own_values, attn_mask=group.mask[None], scale=1.0).reshape(shape)

    output, mass = _attend_to_part(query, own_keys, own_values, group.mask[None], cap)
    output, mass = output.reshape(shape), mass.reshape(shape)
    if shared:
        shared_keys = keys.index_select(0, group.shared).view(key_heads, 1, shared, -1)
        shared_values = values.index_select(0, group.shared).view(key_heads, 1, shared, -1)
        query = query.view(key_heads, 1, -1, width)
        common, common_mass = _attend_to_part(query, shared_keys, shared_values, group.shared_mask, cap)
        common_mass = common_mass.reshape(shape)
        output = output.lerp(common.reshape(shape), (common_mass - mass).sigmoid().to(output.dtype))
        if sinks is not None:
            mass = mass.logaddexp(common_mass)
    if sinks is not None:  # a sink is one more key, with a fixed score and a value of zero
        output = output * (mass - sinks.view(key_heads, 1, repeats, 1)).sigmoid().to(output.dtype)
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
    slots, groups, order = packed.layout(_lay_out, key_heads, heads // key_heads, window, query.dtype, query.device)
    keys, values = _store(packed, slots, key, value)
    query = query * (width**-0.5 if scaling is None else scaling)
    query = query.reshape(key_heads, -1, tokens, width).transpose(1, 2)
    outputs = torch.cat([_attend(group, query, keys, values, softcap, s_aux) for group in groups], dim=1)
    return outputs.transpose(0, 1).index_select(0, order).view(1, tokens, heads, -1), None


AttentionInterface.register(ATTENTION, _attention)
