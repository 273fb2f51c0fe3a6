"""Which keys each query of a pass reads.

Chunks that begin alike read one copy of their common prefix together. What comes after it is each chunk's own, and is
read in batches of like size. A layer with a window stores every token as the others do, so that any prefix can be
reused, and reads only its window.
"""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from toolboard.llm.engine.packing import Batch, PackedPass
from toolboard.llm.engine.scheduler import Chunk

# Reading a prefix apart is not worth it for a shorter one, or for a chunk that has many queries of its own.
# The probe at load does so however short its prefix is, to try it.
SHORTEST_PREFIX = 64
_LARGEST_SHARER = 255


@dataclass(frozen=True)
class Part:
    """One batched product: for each member, some queries and the keys that they read."""

    members: int
    rows: Tensor
    """Where each query is in the packed row."""
    keys: Tensor
    """Rows of the pool, for each head and member."""
    mask: Tensor | None
    """(1, members, queries × heads per key head, keys), added to the scores."""
    is_whole: bool = False
    """Whether its queries read nothing else."""


@dataclass(frozen=True)
class Layout:
    slots: Tensor
    """Those that the pass writes."""
    prefixes: list[Part]
    own: list[Part]
    order: Tensor
    """Where each packed token is, when the outputs of `own` are laid end to end."""


def lay_out(
    packed: PackedPass, key_heads: int, repeats: int, window: int, dtype: torch.dtype, device: torch.device
) -> Layout:
    def pool_rows(slots: Any) -> Tensor:
        rows = np.add.outer(np.arange(key_heads) * packed.pool.size, np.asarray(slots, dtype=np.int64))
        return torch.as_tensor(rows, device=device).flatten()

    def mask(distances: Any, hidden: float, ahead: Any = 0) -> Tensor:
        scores = np.where((distances >= -ahead) & (distances < window), np.float32(0), np.float32(hidden))
        return torch.as_tensor(scores, dtype=dtype, device=device)[None]

    def prefix(members: list[int], length: int) -> Part:
        rows = np.concatenate([np.arange(*packed.first_rows[member : member + 2]) for member in members])
        keys, seen_from = np.arange(oldest[members].min(), length), positions[rows].repeat(repeats)
        hidden = None
        if seen_from.max() - keys[0] >= window:
            # Finite, because a query may see none of the prefix, and its softmax there must still be a number.
            hidden = mask(seen_from[None, :, None] - keys, torch.finfo(dtype).min / 2)
        slots = chunks[members[0]].sequence.slots[keys[0] : length]
        return Part(1, torch.as_tensor(rows, device=device), pool_rows(slots), hidden)

    def own(batch: Batch) -> Part:
        paths = [chunks[member].sequence.slots[first_own[member] :] for member in batch.members]
        # Padding points at a slot that has been written, because an unwritten one may hold NaN.
        slots = np.full((len(paths), max(map(len, paths))), paths[0][0])
        for row, path in zip(slots, paths, strict=True):
            row[: len(path)] = path
        seen_from = ((starts - first_own)[batch.members, None] + batch.offsets).repeat(repeats, axis=1)
        ahead: Any = 0
        if reach is not None:
            ahead = reach[packed.first_rows[batch.members, None] + batch.offsets].repeat(repeats, axis=1)[:, :, None]
        hidden = mask(seen_from[:, :, None] - np.arange(slots.shape[1]), -np.inf, ahead)
        return Part(len(paths), batch.rows, pool_rows(slots), hidden, is_whole=bool(is_whole[batch.members[0]]))

    chunks, sizes = packed.chunks, np.diff(packed.first_rows)
    starts = np.array([chunk.start for chunk in chunks])
    positions = np.concatenate([chunk.start + np.arange(len(chunk.tokens)) for chunk in chunks])
    reach = _reach(chunks) if any(chunk.sequence.both_ways for chunk in chunks) else None
    oldest = np.maximum(starts - window + 1, 0)
    first_own, prefixes = oldest.copy(), []
    for members in _beginning_alike(chunks, 1 if packed.is_probe else SHORTEST_PREFIX):
        length = _shared_length([chunks[member] for member in members])
        if len(members := [member for member in members if oldest[member] < length]) > 1:
            prefixes.append(prefix(members, length))
            first_own[members] = length
    is_whole = first_own == oldest
    # By size and by length of history, so that little of a batch is padding.
    size_classes = [int(size).bit_length() // 3 for size in sizes]
    length_classes = [int(length // 512).bit_length() for length in starts - first_own]
    batches, order = packed.batches(zip(size_classes, length_classes, is_whole, strict=True), device)
    slots = np.concatenate([chunk.sequence.slots[chunk.start :] for chunk in chunks])
    return Layout(torch.as_tensor(slots, device=device), prefixes, [own(batch) for batch in batches], order)


def _reach(chunks: list[Chunk]) -> Any:
    """For each packed token, how many later ones it reads."""
    return np.array([each.sequence.reads_ahead(each.start + at) for each in chunks for at in range(len(each.tokens))])


def _beginning_alike(chunks: list[Chunk], shortest: int) -> list[list[int]]:
    by_slot = defaultdict(list)
    for member, chunk in enumerate(chunks):
        if chunk.start >= shortest and len(chunk.tokens) <= _LARGEST_SHARER:
            by_slot[chunk.sequence.slots[shortest - 1]].append(member)
    return [members for members in by_slot.values() if len(members) > 1]


def _shared_length(chunks: list[Chunk]) -> int:
    """Paths in a tree never meet again once they part, so bisection finds where they do."""
    limit = min(chunk.start for chunk in chunks)
    return bisect_left(range(limit), True, key=lambda at: len({chunk.sequence.slots[at] for chunk in chunks}) > 1)
