"""A tree of token ids over a fixed number of cache slots.

A slot holds the keys and values of one token after one exact prefix, so sequences that start alike share slots.
A slot that nobody holds stays findable until its space is needed, oldest first. Paths are released from the end,
so a slot is always evicted before its parent. A few slots also have the state of a model's recurrent layers.
"""

from collections import Counter, OrderedDict
from collections.abc import Iterable, Reversible, Sequence
from typing import Any

ROOT = -1
LONG_ROOT = -2
"""A second tree, for a model that encodes the same tokens differently in a long sequence."""


class PrefixCache:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._slots: dict[tuple[int, int], int] = {}
        self._edges: list[tuple[int, int]] = []
        self._holders: list[int] = []
        self._idle: OrderedDict[int, None] = OrderedDict()
        self.states: OrderedDict[int, list[Any]] = OrderedDict()
        self._uses: Counter[int] = Counter()

    @property
    def available(self) -> int:
        return self.capacity - len(self._edges) + len(self._idle)

    @property
    def used(self) -> int:
        """How many slots have ever been written."""
        return len(self._edges)

    def hold_path(self, tokens: Iterable[int], only_cached: bool = False, root: int = ROOT) -> list[int]:
        """The slots of a sequence's start, or of as much of it as is cached."""
        path = [root]
        for token in tokens:
            if only_cached and not self.has(path[-1], token):
                break
            path.append(self.hold(path[-1], token))
        return path[1:]

    def has(self, parent: int, token: int) -> bool:
        return (parent, token) in self._slots

    def hold(self, parent: int, token: int) -> int:
        """The slot for `token` after `parent`. If it is new, the caller must have it computed in the next pass."""
        edge = (parent, token)
        slot = self._slots.get(edge)
        if slot is not None:
            self._idle.pop(slot, None)
        elif len(self._edges) < self.capacity:
            slot = len(self._edges)
            self._edges.append(edge)
            self._holders.append(0)
        else:
            slot, _ = self._idle.popitem(last=False)
            del self._slots[self._edges[slot]]
            self._edges[slot] = edge
            self._drop_state(slot)
        self._slots[edge] = slot
        self._holders[slot] += 1
        return slot

    def release(self, path: Reversible[int]) -> None:
        for slot in reversed(path):
            self._holders[slot] -= 1
            if not self._holders[slot]:
                self._idle[slot] = None

    def keep_state(self, slot: int, state: list[Any]) -> None:
        self.states[slot] = state
        self.states.move_to_end(slot)

    def last_state(self, path: Sequence[int]) -> tuple[int, list[Any]]:
        """How far along a path the last state is, and that state."""
        for length in range(len(path), 0, -1):
            if path[length - 1] in self.states:
                return length, self.states[path[length - 1]]
        return 0, []

    def use_states(self, path: Sequence[int]) -> None:
        """Renews the state at a path's end, and those before it that many have begun from, as after instructions."""
        if path:
            self._uses[path[-1]] += 1
            for slot in [path[-1], *(slot for slot in reversed(path) if self._uses.get(slot, 0) > 2)]:
                self.states.move_to_end(slot)

    def trim_states(self, most: int) -> None:
        while len(self.states) > most:
            self._drop_state(next(iter(self.states)))

    def _drop_state(self, slot: int) -> None:
        self.states.pop(slot, None)
        self._uses.pop(slot, None)
