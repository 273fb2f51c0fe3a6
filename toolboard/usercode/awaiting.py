"""Runs users' async functions on one event loop that lasts, so that a client which they share keeps working."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable
from functools import cache
from typing import Any

_starting = threading.Lock()


def settled(result: Any) -> Any:
    """The result itself, or what it gives when it is awaited."""

    async def outcome(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
        try:
            return await awaitable, None
        except BaseException as error:  # `sys.exit()` would otherwise end the loop for everyone
            return None, error

    if not inspect.isawaitable(result):
        return result
    with _starting:
        loop = _loop()
    value, error = asyncio.run_coroutine_threadsafe(outcome(result), loop).result()
    if error:
        raise error
    return value


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="async", daemon=True).start()
    return loop
