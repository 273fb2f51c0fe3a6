"""Decides which tokens the next forward pass computes. Touches no tensors.

A sequence is admitted only when the cache has room for all that it may still write, so it is never preempted.
It may share slots that an earlier chunk of the same pass is about to fill: every layer writes before it reads.
"""

import sys
from array import array
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from toolboard.llm.engine.drafts import draft
from toolboard.llm.engine.prefixes import LONG_ROOT, ROOT, PrefixCache
from toolboard.llm.engine.sequence import Sequence

# The fixed cost of a pass, in units of the cost of one more token. A wrong draft token wastes one unit; a right
# one saves this sequence's share of a pass.
PASS_COST = 16


@dataclass(frozen=True)
class Chunk:
    """Consecutive tokens of one sequence. The last `outputs` of them need logits."""

    sequence: Sequence
    start: int
    tokens: "array[int]"
    outputs: int
    updates: list[Callable[[int], Any]] = field(default_factory=list)
    """Left by the pass. Each gives its part of the recurrent state after a number of the chunk's tokens."""

    def state_after(self, count: int) -> list[Any]:
        return [update(count) for update in self.updates]


class Scheduler:
    """A sequence of more than `longest_short` tokens shares nothing with shorter ones, its earlier self included."""

    max_chunk_tokens = sys.maxsize

    def __init__(self, capacity: int, max_pass_tokens: int, longest_short: int | None = None) -> None:
        self.cache = PrefixCache(capacity)
        self.max_pass_tokens = max_pass_tokens
        self.max_running = 256
        self._longest_short = longest_short or sys.maxsize
        self.waiting: deque[Sequence] = deque()
        self.running: list[Sequence] = []

    def schedule(self) -> list[Chunk]:
        chunks: list[Chunk] = []
        room = self.max_pass_tokens
        while len(chunks) < len(self.running) or (room > 0 and self._admit()):
            chunks.append(self._next_chunk(self.running[len(chunks)], min(max(room, 1), self.max_chunk_tokens)))
            room -= len(chunks[-1].tokens)
        return chunks

    def settle(self, chunk: Chunk) -> None:
        """Drops the wrong drafts, once a chunk has been computed and its tokens chosen."""
        sequence = chunk.sequence
        self._release_from(sequence, len(sequence.tokens) - 1)
        if sequence.root != self._root(sequence) and not sequence.over:
            self._release_from(sequence, 0)
            self.running.remove(sequence)
            self.waiting.appendleft(sequence)

    def retire(self) -> None:
        """Lets go of every sequence that has finished, failed or been cancelled."""
        for sequence in [sequence for sequence in (*self.running, *self.waiting) if sequence.over]:
            (self.running if sequence in self.running else self.waiting).remove(sequence)
            self._release_from(sequence, 0)
            sequence.state = []
            sequence.done.set()

    def restart(self) -> None:
        """Forgets the cache, after a pass that did not finish. Sequences keep their tokens and wait again."""
        self.cache = PrefixCache(self.cache.capacity)
        for sequence in self.running:
            del sequence.slots[:]
            sequence.state = []
        self.waiting.extendleft(reversed(self.running))
        self.running = []

    def shrink(self) -> bool:
        """Halves the size of a pass, unless it is as small as it can be."""
        if self.max_pass_tokens == 1 and len(self.running) <= 1:
            return False
        self.max_pass_tokens = max(1, self.max_pass_tokens // 2)
        self.max_running = max(1, len(self.running) // 2)
        return True

    def _admit(self) -> bool:
        if not self.waiting or len(self.running) >= self.max_running:
            return False
        sequence = self.waiting[0]
        ready = self._resume(sequence)
        needed = sum(each.max_length - len(each.slots) for each in (*self.running, sequence))
        if not ready or needed > self.cache.available:
            self._release_from(sequence, 0)
            return False
        sequence.cached_tokens = min(len(sequence.slots), sequence.prompt_length)
        self.running.append(self.waiting.popleft())
        return True

    def _resume(self, sequence: Sequence) -> bool:
        """Holds the slots that a sequence need not compute. False if it had better wait."""
        sequence.root = self._root(sequence)
        # The last token is computed even when it is cached, for its logits.
        sequence.slots.extend(self.cache.hold_path(sequence.tokens[:-1], only_cached=True, root=sequence.root))
        return True

    def _root(self, sequence: Sequence) -> int:
        return LONG_ROOT if len(sequence.tokens) > self._longest_short else ROOT

    def _next_chunk(self, sequence: Sequence, room: int) -> Chunk:
        start = len(sequence.slots)
        room += sequence.reads_ahead(start + room - 1)
        tokens = sequence.tokens[start : start + room]
        outputs = 0
        if start + len(tokens) == len(sequence.tokens):
            crowd = len(self.running) + len(self.waiting)
            longest = min(sequence.max_length - 1, self._longest_short if sequence.root == ROOT else sys.maxsize)
            spare = min(room - len(tokens), longest - len(sequence.tokens))
            guess = draft(sequence.tokens, min_chance=crowd / (crowd + PASS_COST))[:spare]
            tokens.extend(guess)
            outputs = 1 + len(guess)
        for token in tokens:
            sequence.slots.append(self.cache.hold(_tip(sequence), token))
        return Chunk(sequence, start, tokens, outputs)

    def _release_from(self, sequence: Sequence, position: int) -> None:
        self.cache.release(sequence.slots[position:])
        del sequence.slots[position:]


def work_alone(sequence: Sequence) -> tuple[int, int]:
    """The passes and drafted tokens that a finished sequence would have needed with the engine to itself."""
    tokens, written, passes, drafted = sequence.tokens, sequence.prompt_length, 0, 0
    while written < len(tokens):
        guess = draft(tokens[:written], min_chance=1 / (1 + PASS_COST))[: sequence.max_length - written - 1]
        passes, drafted = passes + 1, drafted + len(guess)
        for token in guess:
            if written == len(tokens) or tokens[written] != token:
                break
            written += 1
        written += 1
    return passes, drafted


def _tip(sequence: Sequence) -> int:
    return sequence.slots[-1] if sequence.slots else sequence.root
