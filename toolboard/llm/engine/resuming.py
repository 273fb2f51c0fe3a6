"""Scheduling for models with recurrent layers, which can resume only where their state was kept. Touches no tensors.

A state is as large as the keys and values of hundreds of tokens, so it is kept only where another request is likely to
begin: where a prompt parts from another, just before a prompt's end, and at the reply's end. A request resumes from
the last state on its path, and computes the tokens after it again.
"""

import numpy as np

from toolboard.llm.engine.scheduler import Chunk, Scheduler
from toolboard.llm.engine.sequence import Sequence

TOKENS_PER_STATE = 512
"""The cache's budget holds one state for this many tokens."""
_FEWEST_STATES, _MOST_STATES = 4, 128
# Fewer tokens than this are not worth a state, or a wait for one.
_LEAST_GAIN = 8
# Templates often write the opening of a reply differently once it is in the past, as without its `<think>`.
_OPENING = 8


class ResumingScheduler(Scheduler):
    # A recurrence's work grows with the square of a chunk.
    max_chunk_tokens = 256

    def __init__(self, capacity: int, max_pass_tokens: int, longest_short: int | None = None) -> None:
        super().__init__(capacity, max_pass_tokens, longest_short)
        self._most_states = min(max(capacity // TOKENS_PER_STATE, _FEWEST_STATES), _MOST_STATES)
        self.max_running = self._most_states // 2

    def settle(self, chunk: Chunk) -> None:
        super().settle(chunk)
        sequence, end = chunk.sequence, len(chunk.sequence.slots)
        if sequence.error is not None:
            return
        if chunk.start < sequence.prompt_length:
            forks = [_common_length(sequence, other) for other in self.waiting]
            for stop in sorted({*forks, sequence.known, sequence.prompt_length - _OPENING}):
                if chunk.start < stop <= end and not self._has_state_near(sequence, stop):
                    self._keep(sequence, stop, chunk.state_after(stop - chunk.start))
        sequence.state, sequence.settled = chunk.state_after(end - chunk.start), end
        if sequence.over:
            self._keep(sequence, end, sequence.state)

    def _resume(self, sequence: Sequence) -> bool:
        super()._resume(sequence)
        sequence.known = len(sequence.slots)
        sequence.settled, state = self.cache.last_state(sequence.slots)
        self._release_from(sequence, sequence.settled)
        # It waits for a state that another is on its way to.
        for other in self.running:
            if other.settled < other.prompt_length:
                common = _common_length(other, sequence)
                if other.settled < common and common - sequence.settled >= _LEAST_GAIN:
                    return False
        sequence.state = state
        return True

    def _admit(self) -> bool:
        if admitted := super()._admit():
            self.cache.use_states(self.running[-1].slots)
            self.cache.trim_states(self._most_states - len(self.running))
        return admitted

    def _has_state_near(self, sequence: Sequence, stop: int) -> bool:
        return stop < _LEAST_GAIN or any(
            slot in self.cache.states for slot in sequence.slots[stop - _LEAST_GAIN : stop]
        )

    def _keep(self, sequence: Sequence, length: int, state: list[object]) -> None:
        self.cache.keep_state(sequence.slots[length - 1], state)
        self.cache.trim_states(self._most_states - len(self.running))


def _common_length(running: Sequence, waiting: Sequence) -> int:
    """How many of a prompt's tokens another sequence could skip. Its last is always computed, for its logits."""
    length = min(running.prompt_length, len(waiting.tokens) - 1)
    differences = np.flatnonzero(np.asarray(running.tokens[:length]) != np.asarray(waiting.tokens[:length]))
    return int(differences[0]) if len(differences) else length
