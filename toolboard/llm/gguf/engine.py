"""Continues sequences through llama-server, which is given only as much room as they turn out to need.

The server sets aside its whole cache as it starts. So it starts with one slot of 4,096 tokens, and is started again
with more slots when requests come side by side, or with longer ones when a conversation would not fit.
"""

import contextlib
import os
import threading
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any

import torch

from toolboard.errors import Cancelled, ModelError
from toolboard.llm import hardware
from toolboard.llm.gguf.header import Header
from toolboard.llm.gguf.server import Server
from toolboard.llm.gguf.sources import stamp_of
from toolboard.text import gigabytes

MOST_SLOTS = 4
FIRST_CONTEXT = 4096
_WORKING_BYTES = 500_000_000


def free_memory() -> int:
    """The server keeps in RAM whatever a GPU has no room for."""
    device = hardware.find_device()
    return hardware.free_ram() + (device.free_bytes if device.kind == "cuda" else 0)


def needs(size: int, cache: int = 0) -> int:
    return size + cache + _WORKING_BYTES


def _reusable(cached: list[int], prompt: list[int]) -> int:
    return len(os.path.commonprefix([cached, prompt]))  # noqa: RUF071  (tokens, not paths)


class ServerEngine:
    def __init__(
        self,
        program: str,
        parts: list[Path],
        stamp: str,
        header: Header,
        waiting: Callable[[], None],
        projector: Path | None = None,
    ) -> None:
        """`stamp` is that of the parts and then the projector."""
        self._projector = projector
        self._program, self._parts, self._header, self._stamp = program, parts, header, stamp
        self._state = threading.Condition()
        """Held while the server is replaced, and over every short request."""
        self._busy = self._on_gpu = 0
        self._wanted = 1, min(header.context, FIRST_CONTEXT)
        self._most_slots = MOST_SLOTS
        self._closed = False
        self._fault: ModelError | None = None
        """Why it could not be started again."""
        self.peak = self.peak_alone = 0
        """The most bytes that the server has used: in all, and with one slot."""
        self._start(*self._wanted, waiting)

    def ask(self, path: str, body: dict[str, Any] | None = None) -> Any:
        with self._state:
            return self._server.ask(path, body)

    def complete(
        self, body: dict[str, Any], cancel: threading.Event, with_images: Callable[[str], Any] | None = None
    ) -> Generator[dict[str, Any], None, None]:
        """Waits for a slot that has room for the prompt and the longest reply.

        `with_images` gives what is sent in place of the prompt's tokens, from the server's marker for an image.
        """
        with self._slot(body["prompt"], body["n_predict"], cancel) as (server, slot):
            if with_images:
                body = {**body, "prompt": with_images(server.ask("/props").get("media_marker", "<__media__>"))}
            yield from server.stream("/completion", {**body, "id_slot": slot})

    def start_alone(self, cancel: threading.Event) -> None:
        """Empties the cache, and leaves one slot."""
        with self._state:
            self._state.wait_for(lambda: not self._busy)
            self._wanted = 1, self._server.context
            self._restart(cancel)

    def check_alive(self) -> None:
        with self._state:
            if self._fault:
                raise self._fault
            self._server.check_alive()

    def close(self) -> None:
        self._closed = True
        self._server.stop()

    @contextlib.contextmanager
    def _slot(self, prompt: list[int], reply: int, cancel: threading.Event) -> Iterator[tuple[Server, int]]:
        """Chosen here, because the server would pass over one whose reply has only just been cut short."""
        with self._state:
            while True:
                if cancel.is_set():
                    raise Cancelled
                self._server.check_alive()
                slots, context = self._wanted
                while context <= len(prompt) + reply and context < self._header.context:
                    context = min(2 * context, self._header.context)
                self._wanted = min(self._most_slots, MOST_SLOTS if self._busy else slots), context
                if self._wanted == (self._server.slots, self._server.context):
                    if self._idle:
                        break
                elif not self._busy:
                    self._restart(cancel)
                    continue
                self._state.wait(0.1)
            self._busy += 1
            server, slot = self._server, max(self._idle, key=lambda each: _reusable(self._idle[each], prompt))
            del self._idle[slot]
        try:
            yield server, slot
        finally:
            with self._state:
                self._busy -= 1
                self._idle[slot] = prompt
                self._measure()
                self._state.notify_all()

    def _restart(self, cancel: threading.Event) -> None:
        slots, context = self._wanted
        room = free_memory() + self._server.memory() + self._on_gpu - needs(self._header.size)
        room -= self._projector.stat().st_size if self._projector else 0
        slot_bytes = max(1, context * self._header.bytes_per_token)
        if context > self._server.context and slot_bytes > room:
            self._wanted = slots, self._server.context
            raise ModelError(
                f"A context of {context:,} tokens needs {gigabytes(slot_bytes)} of memory, which is not free; "
                "close other programs and resume the run, or choose a smaller quantisation."
            )
        self._most_slots = max(1, min(MOST_SLOTS, room // 2 // slot_bytes))
        self._wanted = min(slots, self._most_slots), context
        self._server.stop()
        try:
            self._start(*self._wanted, lambda: self._check_wanted(cancel))
        except ModelError as error:
            self._fault = error
            raise

    def _start(self, slots: int, context: int, waiting: Callable[[], None]) -> None:
        before = hardware.find_device()
        self._idle: dict[int, list[int]] = {slot: [] for slot in range(slots)}
        """The last prompt of each free slot, the longest idle first."""
        self._server = Server(self._program, self._parts[0], slots, context, torch.get_num_threads(), self._projector)
        try:
            self._server.wait_until_ready(waiting)
            if stamp_of([*self._parts, *filter(None, [self._projector])]) != self._stamp:
                raise ModelError(f"{self._parts[0].name} has changed while it was in use; start a new run.")
        except BaseException:
            self._server.stop()
            raise
        self._on_gpu = max(0, before.free_bytes - hardware.find_device().free_bytes) if before.kind == "cuda" else 0
        self._measure()

    def _measure(self) -> None:
        used = max(self._server.memory(), self._on_gpu)
        self.peak = max(self.peak, used)
        if self._server.slots == 1:
            self.peak_alone = max(self.peak_alone, used)

    def _check_wanted(self, cancel: threading.Event) -> None:
        if self._closed or cancel.is_set():
            raise Cancelled
