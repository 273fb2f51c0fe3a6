"""The one thread that owns the weights, and batches whoever is waiting."""

import threading
from collections.abc import Collection
from queue import SimpleQueue
from typing import Any

import torch

from toolboard.errors import Cancelled, ModelError, describe
from toolboard.llm.engine.attention import KeyValuePool
from toolboard.llm.engine.forward import run_pass
from toolboard.llm.engine.scheduler import Chunk, Scheduler
from toolboard.llm.engine.sequence import Sequence


class Engine:
    """For a model that has been switched to packed attention. The cache holds `capacity` tokens."""

    def __init__(self, model: Any, capacity: int) -> None:
        self._model, self._capacity = model, capacity
        self._arrivals: SimpleQueue[Sequence | None] = SimpleQueue()
        self._start()

    def reset(self, keep: Collection[int] = ()) -> None:
        """Cancels whatever is going on, and empties the cache of all but the start of a prompt."""
        self._stop()
        slots = self.scheduler.cache.hold_path(keep, only_cached=True)
        kept = {name: tensor[:, slots] for name, tensor in self.pool.tensors.items() if slots}
        self.pool.tensors.clear()
        self._start()
        cache = self.scheduler.cache
        cache.release(slots := cache.hold_path(list(keep)[: len(slots)]))
        self.pool.reserve(len(slots))
        with torch.inference_mode():
            for name, states in kept.items():
                self.pool.write(name, torch.tensor(slots, device=states.device), states)

    def cache_bytes(self) -> tuple[int, int]:
        """What the cache takes now, and what it takes for each token."""
        per_token = self.pool.bytes_per_slot if self.pool.tensors else 0
        return per_token * (
            self.scheduler.cache.used if self._model.device.type == "cpu" else self.pool.size
        ), per_token

    def generate(self, sequence: Sequence) -> None:
        if sequence.max_length > self.pool.capacity:
            raise ModelError(
                f"A request needs {sequence.max_length:,} tokens of cache, and the budget holds "
                f"{self.pool.capacity:,}; raise TOOLBOARD_CACHE_MB or use a lower precision."
            )
        self._arrivals.put(sequence)
        sequence.wait()

    def close(self) -> None:
        self._stop()
        self.pool.tensors.clear()
        self._model = None

    def _start(self) -> None:
        on_cpu = self._model.device.type == "cpu"
        self.pool = KeyValuePool(self._capacity, grows=not on_cpu)
        self.scheduler = Scheduler(self._capacity, max_pass_tokens=256 if on_cpu else 2048)
        self._thread = threading.Thread(target=self._serve, name="engine", daemon=True)
        self._thread.start()

    def _stop(self) -> None:
        self._arrivals.put(None)
        self._thread.join()

    def _serve(self) -> None:
        scheduler = self.scheduler
        while True:
            while not self._arrivals.empty() or not (scheduler.running or scheduler.waiting):
                if (sequence := self._arrivals.get()) is None:
                    self._fail([*scheduler.running, *scheduler.waiting], Cancelled())
                    return
                scheduler.waiting.append(sequence)
            try:
                scheduler.retire()
                if chunks := scheduler.schedule():
                    self._step(chunks)
            except Cancelled:
                scheduler.restart()
            except Exception as error:
                if not (is_out_of_memory(error) and scheduler.shrink()):
                    self._fail(scheduler.running, ModelError(f"The model could not be run: {describe(error)}"))
                scheduler.restart()
                self.pool = KeyValuePool(self._capacity, grows=self._model.device.type != "cpu")
            scheduler.retire()

    def _step(self, chunks: list[Chunk]) -> None:
        for chunk, rows in zip(chunks, run_pass(self._model, self.pool, chunks), strict=True):
            sequence = chunk.sequence
            guesses = chunk.tokens[len(chunk.tokens) - chunk.outputs + 1 :]
            for index in range(chunk.outputs):
                sequence.advance(rows[index])
                if sequence.over or index == len(guesses) or sequence.tokens[-1] != guesses[index]:
                    break
            self.scheduler.drop_wrong_drafts(sequence)

    def _fail(self, sequences: list[Sequence], error: BaseException) -> None:
        for sequence in sequences:
            sequence.error = error
        self.scheduler.retire()


def is_out_of_memory(error: BaseException) -> bool:
    text = str(error)
    return (
        isinstance(error, torch.OutOfMemoryError | MemoryError) or "out of memory" in text or "can't allocate" in text
    )
