"""How many requests go to a server side by side: half as many after it was busy, and slowly more while it copes."""

import contextlib
import threading
import time
from collections.abc import Iterator

from toolboard.errors import Cancelled

REPLIES_BEFORE_WIDENING = 20


class Throttle:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._width: int | None = None
        self._running = self._round = self._replies = 0
        self._resume_at = 0.0

    @contextlib.contextmanager
    def turn(self, cancel: threading.Event) -> Iterator[int]:
        """Waits until a request may go. Gives what `busy` takes."""
        with self._changed:
            while time.monotonic() < self._resume_at or (self._width and self._running >= self._width):
                if cancel.is_set():
                    raise Cancelled
                self._changed.wait(0.05)
            self._running += 1
            began_in = self._round
        try:
            yield began_in
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify()

    def busy(self, began_in: int, pause: float) -> None:
        """Holds back every request. Those that were turned away together narrow it once."""
        with self._changed:
            self._resume_at = max(self._resume_at, time.monotonic() + pause)
            if began_in == self._round:
                self._width, self._round, self._replies = max(1, self._running // 2), self._round + 1, 0

    def replied(self) -> None:
        with self._changed:
            self._replies += 1
            if self._width and self._replies >= REPLIES_BEFORE_WIDENING:
                self._width, self._replies = self._width + 1, 0
