"""Attention for a pass that packs many sequences' tokens into one row.

Keys and values live in one pool per layer, indexed by slot. Chunks of like size form a group, which attends in one
batched product: to a single copy of the prefix that its members share, and to each member's own tokens after it.
"""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AttentionInterface

from toolboard.errors import Cancelled
from toolboard.llm.engine.scheduler import Chunk

ATTENTION = "toolboard"
# The public attention function keeps the softmax's denominator to itself. This private one is optional.
_FUSED = getattr(torch.ops.aten, "_scaled_dot_product_flash_attention_for_cpu", None)
_HARMLESS_OPTIONS = {"position_ids", "use_cache", "cache_position", "output_attentions", "output_router_logits"}


class Unsupported(Exception):
    """The model needs something that the engine lacks."""


def avoid_cudnn_attention() -> None:
    """cuDNN plans each new shape afresh, and nearly every pass has one. torch's switch is for the whole process."""
    torch.backends.cuda.enable_cudnn_sdp(False)


class KeyValuePool:
    """Made on first use, so that each layer's part has that layer's shape, type and device.

    A CPU pays only for the pages that are written. A GPU pays for all that is allocated, so there the pool `grows`.
    """

    def __init__(self, capacity: int, grows: bool = False) -> None:
        self.capacity, self.size = capacity, 0 if grows else capacity
        self.tensors: dict[tuple[int, str], Tensor] = {}

    def reserve(self, slots: int) -> None:
        if slots > self.size:
            self.size = min(self.capacity, slots * 5 // 4)

    def write(self, name: tuple[int, str], slots: Tensor, states: Tensor) -> Tensor:
        """Stores `states` (heads, tokens, width), and returns the pool as (heads × size, width)."""
        heads, _, width = states.shape
        old = self.tensors.get(name, states[:, :0])
        if old.shape[1] < self.size:
            self.tensors[name] = states.new_empty(heads, self.size, width)
            self.tensors[name][:, : old.shape[1]] = old
        return self.tensors[name].index_copy_(1, slots, states).view(-1, width)

    @property
    def bytes_per_slot(self) -> int:
        return sum(tensor.nbytes for tensor in self.tensors.values()) // self.size


@dataclass(frozen=True)
class _Group:
    rows: Tensor
    """(chunks, queries): where each query is in the packed row. A short chunk repeats its last one."""
    shared: Tensor
    own: Tensor
    """Rows of the pool, for each head: the common prefix, and each chunk's tokens after it."""
    mask: Tensor
    """(chunks, queries × heads per key head, own tokens), added to the scores."""


class PackedPass:
    """The layout of one pass. It is worked out once, and used by every layer."""

    def __init__(self, chunks: list[Chunk], pool: KeyValuePool) -> None:
        self.chunks, self.pool = chunks, pool
        pool.reserve(1 + max(max(chunk.sequence.slots[chunk.start :]) for chunk in chunks))
        self.layers_run = 0
        self._layouts: dict[tuple[Any, ...], tuple[Tensor, list[_Group], Tensor]] = {}

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """From scaled queries (heads, tokens, width) to (tokens, heads, width)."""
        if all(chunk.sequence.cancel.is_set() for chunk in self.chunks):
            raise Cancelled
        (heads, tokens, width), key_heads = query.shape, len(key)
        shape = (key_heads, heads // key_heads, query.dtype, query.device)
        if shape not in self._layouts:
            self._layouts[shape] = self._lay_out(*shape)
        slots, groups, order = self._layouts[shape]
        keys = self.pool.write((self.layers_run, "keys"), slots, key)
        values = self.pool.write((self.layers_run, "values"), slots, value)
        self.layers_run += 1
        query = query.reshape(key_heads, -1, tokens, width).transpose(1, 2)
        outputs = torch.cat([_attend(group, query, keys, values) for group in groups], dim=1)
        return outputs.transpose(0, 1).index_select(0, order).view(tokens, heads, -1)

    def _lay_out(
        self, key_heads: int, repeats: int, dtype: torch.dtype, device: torch.device
    ) -> tuple[Tensor, list[_Group], Tensor]:
        def pool_rows(slots: Any) -> Tensor:
            return torch.as_tensor(np.add.outer(np.arange(key_heads) * self.pool.size, slots), device=device)

        first_rows = np.cumsum([0, *(len(chunk.tokens) for chunk in self.chunks)])
        order = np.empty(first_rows[-1], dtype=np.int64)
        groups, outputs = [], 0
        for members in _alike(self.chunks):
            chunks = [self.chunks[member] for member in members]
            shared = _shared_length(chunks)
            queries = max(len(chunk.tokens) for chunk in chunks)
            # Padding points at a slot that has been written, because an unwritten one may hold NaN.
            own = np.full(
                (len(chunks), max(len(c.sequence.slots) for c in chunks) - shared), chunks[0].sequence.slots[0]
            )
            for row, member, chunk in zip(own, members, chunks, strict=True):
                row[: len(chunk.sequence.slots) - shared] = chunk.sequence.slots[shared:]
                order[first_rows[member] : first_rows[member + 1]] = outputs + np.arange(len(chunk.tokens))
                outputs += queries
            offsets = np.minimum(np.arange(queries), [[len(chunk.tokens) - 1] for chunk in chunks])
            positions = (offsets + [[chunk.start - shared] for chunk in chunks]).repeat(repeats, axis=1)
            mask = np.where(np.arange(own.shape[1]) <= positions[:, :, None], np.float32(0), np.float32("-inf"))
            groups.append(
                _Group(
                    rows=torch.as_tensor(offsets + first_rows[members, None], device=device),
                    shared=pool_rows(np.array(chunks[0].sequence.slots[:shared])).flatten(),
                    own=pool_rows(own).flatten(),
                    mask=torch.as_tensor(mask, dtype=dtype, device=device),
                )
            )
        slots = np.concatenate([chunk.sequence.slots[chunk.start :] for chunk in self.chunks])
        return torch.as_tensor(slots, device=device), groups, torch.as_tensor(order, device=device)


def _alike(chunks: list[Chunk]) -> list[list[int]]:
    """Sorts chunks by their size and their length of history, so that little of a group is padding."""
    shared, groups = _shared_length(chunks), defaultdict(list)
    for index, chunk in enumerate(chunks):
        groups[len(chunk.tokens).bit_length() // 3, ((chunk.start - shared) // 512).bit_length()].append(index)
    return list(groups.values())


def _shared_length(chunks: list[Chunk]) -> int:
    """Paths in a tree never meet again once they part, so bisection finds where they do."""
    if len(chunks) == 1:
        return 0
    limit = min(chunk.start for chunk in chunks)
    return bisect_left(range(limit), True, key=lambda at: len({chunk.sequence.slots[at] for chunk in chunks}) > 1)


def _attend(group: _Group, query: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """From (key heads, tokens, repeats, width) to (key heads, the group's padded queries, repeats, width)."""
    key_heads, _, repeats, width = query.shape
    chunks, rows, own = group.mask.shape
    query = query.index_select(1, group.rows.flatten()).view(key_heads, chunks, rows, width)
    own_keys = keys.index_select(0, group.own).view(key_heads, chunks, own, -1)
    own_values = values.index_select(0, group.own).view(key_heads, chunks, own, -1)
    if not len(group.shared):
        output = torch.nn.functional.scaled_dot_product_attention(
            query, own_keys, own_values, attn_mask=group.mask[None], scale=1.0
        )
    else:
        shared = len(group.shared) // key_heads
        shared_keys = keys.index_select(0, group.shared).view(key_heads, 1, shared, -1)
        shared_values = values.index_select(0, group.shared).view(key_heads, 1, shared, -1)
        output, mass = _attend_to_part(query, own_keys, own_values, group.mask[None])
        common, common_mass = _attend_to_part(query.view(key_heads, 1, -1, width), shared_keys, shared_values)
        share = (common_mass.reshape(mass.shape) - mass).sigmoid()[..., None]
        output = output.lerp(common.reshape(output.shape), share.to(output.dtype))
    return output.reshape(key_heads, group.rows.numel(), repeats, -1)


def _attend_to_part(query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Attention over some of the keys, and the log of its softmax's denominator, by which parts are weighed."""
    if _FUSED and query.is_cpu and keys.shape == values.shape:
        output, mass = _FUSED(query, keys, values, attn_mask=mask, scale=1.0)
        return output, mass
    # Cast before the product: large keys, as Qwen2.5 has, give scores whose differences 16 bits cannot hold.
    scores = query.float() @ keys.float().mT
    if mask is not None:
        scores += mask
    mass = scores.logsumexp(-1)
    return scores.sub_(mass[..., None]).exp_().to(values.dtype) @ values, mass


def _attention(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    packed: PackedPass,
    scaling: float | None = None,
    dropout: float = 0.0,
    **options: Any,
) -> tuple[Tensor, None]:
    options["attention_mask"] = attention_mask
    if unknown := [name for name, option in options.items() if option is not None and name not in _HARMLESS_OPTIONS]:
        raise Unsupported(f"its attention uses {', '.join(unknown)}")
    scale = query.shape[-1] ** -0.5 if scaling is None else scaling
    return packed.attend(query[0] * scale, key[0], value[0])[None], None


AttentionInterface.register(ATTENTION, _attention)
