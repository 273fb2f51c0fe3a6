"""The thread on which an episode's environment lives, with the one event loop for whatever in it is async.

The loop runs only while something is awaited, so a plain function may still call `asyncio.run`. Everything is awaited
in one task, because many clients must be closed by the task that opened them.
"""

import asyncio
import contextlib
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any

from langsmith import tracing_context

from toolboard.threads import fulfil


class ToolThread:
    def __init__(self) -> None:
        self._work: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._runner = asyncio.Runner()
        self._awaited: asyncio.Queue[tuple[Awaitable[Any], asyncio.Future[Any]]] = asyncio.Queue()
        self._task: asyncio.Task[None] | None = None
        self._outcome: asyncio.Future[Any] | None = None
        threading.Thread(target=self._serve, name="tools", daemon=True).start()

    def submit(self, work: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        self._work.put((future, work))
        return future

    def settle(self, value: Any) -> Any:
        """The value, awaited if it needs that. Only for work that was submitted."""
        if not inspect.isawaitable(value):
            return value
        loop = self._runner.get_loop()
        self._task = self._task or loop.create_task(self._await_each())
        outcome = self._outcome = loop.create_future()
        self._awaited.put_nowait((value, outcome))
        result, error = loop.run_until_complete(outcome)
        if error:
            raise error
        return result

    def interrupt(self) -> None:
        """Cancels what is being awaited. Nothing can interrupt a plain function."""
        if (task := self._task) and (outcome := self._outcome):
            task.get_loop().call_soon_threadsafe(lambda: outcome.done() or task.cancel())

    def end(self) -> None:
        """After what has been submitted."""
        self._work.put(None)

    def _serve(self) -> None:
        with tracing_context(enabled=False), contextlib.closing(self._runner):
            while item := self._work.get():
                fulfil(*item)

    async def _await_each(self) -> None:
        while True:
            value, outcome = await self._awaited.get()
            try:
                outcome.set_result((await value, None))
            except BaseException as error:
                if self._task:
                    self._task.uncancel()
                outcome.set_result((None, error))
