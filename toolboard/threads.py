"""Waiting for work that may never return. Its threads are daemons, so they hold up neither Stop nor exit."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from queue import Empty, SimpleQueue
from typing import TypeVar

from toolboard.errors import Cancelled

A = TypeVar("A")
T = TypeVar("T")


def side_by_side(work: Callable[[A], T], items: Iterable[A], threads: int, cancel: threading.Event) -> Iterator[T]:
    """The results in the order in which they finish. Raises what `work` raises, or `Cancelled`."""
    waiting = deque(items)
    finished: SimpleQueue[Future[T]] = SimpleQueue()

    def serve() -> None:
        with contextlib.suppress(IndexError):
            while not cancel.is_set():
                item, future = waiting.popleft(), Future[T]()
                fulfil(future, lambda: work(item))  # noqa: B023
                finished.put(future)

    left = len(waiting)
    for _ in range(min(threads, left)):
        threading.Thread(target=serve, daemon=True).start()
    try:
        while left:
            try:
                future = finished.get(timeout=0.1)
            except Empty:
                if cancel.is_set():
                    raise Cancelled from None
                continue
            left -= 1
            yield future.result()
    finally:
        waiting.clear()


def fulfil(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


def finishes(future: Future[T], cancel: threading.Event, seconds: float) -> bool:
    """Whether it does in time. Raises `Cancelled`."""
    deadline = time.monotonic() + seconds
    while not wait([future], timeout=0.1).done:
        if cancel.is_set():
            raise Cancelled
        if time.monotonic() > deadline:
            return False
    return True
