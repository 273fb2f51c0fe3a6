"""A pass packs many sequences' tokens into one row. This is what the model's layers need to know of it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import ref

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from toolboard.errors import Cancelled
from toolboard.llm.engine.scheduler import Chunk

Layout = TypeVar("Layout")


class Unsupported(Exception):
    """The model needs something that the engine lacks."""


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
class Batch:
    """Chunks of like size, which are padded to one size and computed together."""

    members: list[int]
    """Their places among the pass's chunks."""
    offsets: NDArray[np.int64]
    """(chunks, tokens): where each token is in its chunk. A short chunk repeats its last one."""
    rows: Tensor
    """Where each of those is in the packed row."""


class PackedPass:
    def __init__(self, chunks: list[Chunk], pool: KeyValuePool, is_probe: bool = False) -> None:
        self.chunks, self.pool, self.is_probe = chunks, pool, is_probe
        pool.reserve(1 + max(max(chunk.sequence.slots[chunk.start :]) for chunk in chunks))
        self.first_rows = np.cumsum([0, *(len(chunk.tokens) for chunk in chunks)])
        self.windows: list[int | None] = []
        """For each layer that has run, how far back it looked, if it has a limit."""
        self.written: list[tuple[ref[Tensor], ref[Tensor], Tensor, Tensor]] = []
        """For each layer that has stored keys and values: those, while they live, and the pools that hold them."""
        self.images: Tensor | None = None
        """The encodings of its tokens that stand for images."""
        self._layouts: dict[Hashable, Any] = {}

    def begin_layer(self, window: int | None = None) -> None:
        if all(chunk.sequence.cancel.is_set() for chunk in self.chunks):
            raise Cancelled
        self.windows.append(window)

    def layout(self, lay_out: Callable[..., Layout], *shape: Hashable) -> Layout:
        """`lay_out(self, *shape)`, which is worked out once, and used by every layer of that shape."""
        if (lay_out, shape) not in self._layouts:
            self._layouts[lay_out, shape] = lay_out(self, *shape)
        layout: Layout = self._layouts[lay_out, shape]
        return layout

    def batches(self, kinds: Iterable[Hashable], device: torch.device) -> tuple[list[Batch], Tensor]:
        """A batch for each kind of chunk, and where each packed token is when the batches are laid end to end."""
        members_by_kind = defaultdict(list)
        for member, kind in enumerate(kinds):
            members_by_kind[kind].append(member)
        batches, order, padded = [], np.empty(self.first_rows[-1], dtype=np.int64), 0
        for members in members_by_kind.values():
            sizes = np.diff(self.first_rows)[members]
            for member, size in zip(members, sizes, strict=True):
                order[self.first_rows[member] : self.first_rows[member + 1]] = padded + np.arange(size)
                padded += sizes.max()
            offsets = np.minimum(np.arange(sizes.max()), sizes[:, None] - 1)
            rows = torch.as_tensor(offsets + self.first_rows[members, None], device=device).flatten()
            batches.append(Batch(members, offsets, rows))
        return batches, torch.as_tensor(order, device=device)


CURRENT_PASS: ContextVar[PackedPass] = ContextVar("pass")
"""Set while the engine runs the model, which hands no argument down to all of its layers."""


def replace_in_passes(module: torch.nn.Module, forward: Callable[..., Any]) -> None:
    """In a pass, `forward(module, the pass, *inputs)` stands in for the module. Outside one, it is as it was."""
    stock = module.forward

    def either(*inputs: Any, **named: Any) -> Any:
        packed = CURRENT_PASS.get(None)
        return forward(module, packed, *inputs, **named) if packed else stock(*inputs, **named)

    module.forward = either
