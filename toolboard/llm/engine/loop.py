"""The one thread that owns the weights, and batches whoever is waiting."""

import threading
from collections.abc import Collection
from queue import SimpleQueue
from typing import Any

import torch

from toolboard.errors import Cancelled, ModelError, describe
from toolboard.llm.engine.forward import make_scheduler, run_pass
from toolboard.llm.engine.images import ImageEncoder, Inputs, can_pack
from toolboard.llm.engine.packing import KeyValuePool
from toolboard.llm.engine.plain import PlainEngine
from toolboard.llm.engine.prefixes import LONG_ROOT, ROOT
from toolboard.llm.engine.resuming import ResumingScheduler
from toolboard.llm.engine.scheduler import Chunk
from toolboard.llm.engine.sequence import Sequence


class Engine:
    """For a model that has been switched to packed attention. The cache holds `capacity` tokens.

    `inputs` gives the pixel values of images. Those that cannot be packed go through `generate`, beside the engine.
    """

    def __init__(self, model: Any, capacity: int, inputs: Inputs | None = None) -> None:
        self._model, self._capacity = model, capacity
        packs = inputs and can_pack(model.config)
        self.images = ImageEncoder(model, inputs) if inputs and packs else None
        self._plain = PlainEngine(model, inputs) if inputs and not packs else None
        self._arrivals: SimpleQueue[Sequence | None] = SimpleQueue()
        self._start()

    def reset(self, keep: Collection[int] = ()) -> None:
        """Cancels whatever is going on, and empties the cache of all but the start of a prompt."""
        self._stop()
        if self.images:
            self.images.forget()
        paths = {root: self.scheduler.cache.hold_path(keep, only_cached=True, root=root) for root in (ROOT, LONG_ROOT)}
        root, slots = max(paths.items(), key=lambda path: len(path[1]))
        settled, state = self.scheduler.cache.last_state(slots)
        kept = {name: tensor[:, slots] for name, tensor in self.pool.tensors.items() if slots}
        self.pool.tensors.clear()
        self._start()
        cache, start = self.scheduler.cache, list(keep)[: len(slots)]
        cache.release(slots := cache.hold_path(start, root=root))
        self.pool.reserve(len(slots))
        with torch.inference_mode():
            for name, states in kept.items():
                self.pool.write(name, torch.tensor(slots, device=states.device), states)
        if state:
            cache.keep_state(slots[settled - 1], state)
        if isinstance(self.scheduler, ResumingScheduler) and settled < len(start) < self._capacity:
            self.generate(Sequence(start, 1, (), choose=lambda logits: 0))  # which leaves a state at its end

    def cache_bytes(self) -> tuple[int, int]:
        """What the cache takes now, and what it takes for each token. One recurrent state counts as the model's."""
        per_token = self.pool.bytes_per_slot if self.pool.tensors else 0
        tokens = self.scheduler.cache.used if self._model.device.type == "cpu" else self.pool.size
        states = list(self.scheduler.cache.states.values())[1:]
        return per_token * tokens + sum(part.nbytes for state in states for part in state), per_token

    def generate(self, sequence: Sequence) -> None:
        if sequence.images and self._plain:
            self._plain.generate(sequence)
            return
        if sequence.max_length > self.pool.capacity:
            raise ModelError(
                f"A prompt and its reply need {sequence.max_length:,} tokens of cache, and there is room for "
                f"{self.pool.capacity:,}; raise TOOLBOARD_CACHE_MB or use a lower precision."
            )
        sequence.both_ways = bool(sequence.images and self.images and self.images.both_ways)
        self._arrivals.put(sequence)
        sequence.wait()

    def close(self) -> None:
        self._stop()
        self.pool.tensors.clear()
        self.scheduler.cache.trim_states(0)
        if self._plain:
            self._plain.close()
        self._model = self.images = None

    def _start(self) -> None:
        on_cpu = self._model.device.type == "cpu"
        self.pool = KeyValuePool(self._capacity, grows=not on_cpu)
        self.scheduler = make_scheduler(self._model, self._capacity, max_pass_tokens=256 if on_cpu else 2048)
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
        for chunk, rows in zip(chunks, run_pass(self._model, self.pool, chunks, self.images), strict=True):
            sequence = chunk.sequence
            guesses = chunk.tokens[len(chunk.tokens) - chunk.outputs + 1 :]
            for index in range(chunk.outputs):
                sequence.advance(rows[index])
                if sequence.over or index == len(guesses) or sequence.tokens[-1] != guesses[index]:
                    break
            self.scheduler.settle(chunk)
            chunk.updates.clear()  # or the pass's tensors would live until the next one has run

    def _fail(self, sequences: list[Sequence], error: BaseException) -> None:
        for sequence in sequences:
            sequence.error = error
        self.scheduler.retire()


def is_out_of_memory(error: BaseException) -> bool:
    text = str(error)
    return (
        isinstance(error, torch.OutOfMemoryError | MemoryError) or "out of memory" in text or "can't allocate" in text
    )
