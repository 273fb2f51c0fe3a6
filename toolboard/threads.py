"""Waiting for work that may never return. Its threads are daemons, so they hold up neither Stop nor exit."""

import asyncio
import atexit
import contextlib
import ctypes
import math
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future, wait
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from toolboard.errors import Cancelled

A = TypeVar("A")
T = TypeVar("T")

Report = Callable[[str], None]
"""Says what is going on. It may raise `Cancelled`."""

WINDING_DOWN_SECONDS = 1.2
"""How long Stop waits for work to clean up after itself."""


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
    workers = [threading.Thread(target=serve, daemon=True) for _ in range(min(threads, left))]
    for worker in workers:
        worker.start()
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
        if cancel.is_set():
            _join(workers)


def fulfil(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


def finishes(future: Future[T], cancel: threading.Event, seconds: float = math.inf) -> bool:
    """Whether it does in time. Raises `Cancelled`."""
    deadline = time.monotonic() + seconds
    while not (future.done() or wait([future], timeout=0.1).done):
        if cancel.is_set():
            raise Cancelled
        if time.monotonic() > deadline:
            return False
    return True


def on_brief_thread(work: Callable[[], T]) -> T:
    """For any use of torch outside the engine's own thread.

    A thread that has used torch keeps a team of OpenMP threads for as long as it lives. With more of those than cores,
    idle or not, they all sleep between operations where they would spin, and the engine takes half as long again.
    """
    future: Future[T] = Future()
    thread = threading.Thread(target=fulfil, args=[future, work], name="brief", daemon=True)
    thread.start()
    thread.join()
    return future.result()


def abandonable(
    work: Callable[[Report], T], report: Report, cancel: threading.Event | None, discard: Callable[[T], object] = id
) -> T:
    """Does `work` on another thread, so that Stop need not wait for a socket, an import or a disk.

    Stop shows in `cancel`; with none, the last message is repeated, and `report` raises `Cancelled`. Abandoned work
    gets `Cancelled` from its own next report. If it finishes all the same, its result goes to `discard`.
    """
    future: Future[T] = Future()
    messages: deque[str] = deque()
    abandoned, latest = threading.Event(), None

    def relay(message: str) -> None:
        if abandoned.is_set():
            raise Cancelled
        messages.append(message)

    def clean_up(done: Future[T]) -> None:
        if error := done.exception():
            traceback.clear_frames(error.__traceback__)  # they may hold half a model
        else:
            discard(done.result())

    threading.Thread(target=fulfil, args=[future, lambda: work(relay)], name="abandonable", daemon=True).start()
    try:
        while True:
            done = wait([future], timeout=0.1).done
            if cancel and cancel.is_set():
                raise Cancelled
            if not (cancel or messages) and latest is not None:
                report(latest)
            while messages:
                report(latest := messages.popleft())
            if done:
                break
    except BaseException:
        abandoned.set()
        future.add_done_callback(clean_up)
        raise
    return future.result()


@atexit.register
def _end_abandoned_work() -> None:
    """The process aborts if it ends while a daemon thread is inside torch. One that waits on a socket does no harm."""
    abandoned = [thread for thread in threading.enumerate() if thread.name == "abandonable"]
    for thread in abandoned:
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), ctypes.py_object(Cancelled))
    _join(abandoned)


def _join(threads: list[threading.Thread]) -> None:
    deadline = time.monotonic() + WINDING_DOWN_SECONDS
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))


class EventLoop:
    """Runs coroutines for blocking callers. Unlike a thread, a coroutine can be ended while it waits on a socket."""

    def __init__(self) -> None:
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = self._runner.get_loop()
        threading.Thread(target=self._serve, name="event loop", daemon=True).start()

    def run(self, work: Coroutine[Any, Any, T], cancel: threading.Event) -> T:
        """Raises what `work` raises, or `Cancelled`."""
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            finishes(future, cancel)
            if future.cancelled():  # the loop was closed
                raise Cancelled
            return future.result()
        finally:
            future.cancel()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _serve(self) -> None:
        with contextlib.closing(self._runner):
            self._loop.run_forever()
