"""Runs an episode's tools on a thread of their own, so that one that hangs blocks neither Stop nor exit.

One thread makes the environment and runs all its calls, so a tool may hold something like a SQLite connection.
"""

import asyncio
import json
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, Self, TypeVar

from langchain_core.tools import BaseTool, ToolException
from langsmith import tracing_context
from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from toolboard.errors import ToolboardError, describe
from toolboard.records import Case, PlayedCall, ToolCall, ToolSpec
from toolboard.tasks.environment import spec_of
from toolboard.tasks.task import Task
from toolboard.threads import finishes, fulfil

REFUSALS = (ToolException, ValueError, LookupError, ArithmeticError)
"""How a tool says that its arguments will not do. Anything else that it raises is a bug in the tool."""

T = TypeVar("T")


class ToolFault(ToolboardError):
    """A tool's own fault, which is not scored against the model."""


class Toolbox:
    specs: list[ToolSpec]

    def __init__(self, task: Task, case: Case, cancel: threading.Event) -> None:
        self._task, self._case, self._cancel = task, case, cancel
        self._work: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()

    def __enter__(self) -> Self:
        threading.Thread(target=self._serve, name="tools", daemon=True).start()
        try:
            self._environment = self._run("The environment", lambda: self._task.create_environment(self._case))
        except BaseException:
            self._work.put(None)
            raise
        own = self._case.tools
        self.specs = [spec_of(tool) for tool in self._environment.tools] if own is None else own
        return self

    def __exit__(self, *_: object) -> None:
        self._work.put(None)

    def call(self, call: ToolCall) -> PlayedCall:
        if self._case.tools is not None:
            return PlayedCall(name=call.name, arguments=call.arguments)
        tool = next(tool for tool in self._environment.tools if tool.name == call.name)
        text, ok = self._run(f"The tool {call.name}", lambda: _invoke(tool, call.arguments))
        if (extra := len(text) - self._task.max_observation) > 0:
            text = f"{text[: self._task.max_observation]}… [{extra:,} more characters left out]"
        return PlayedCall(
            name=call.name, arguments=call.arguments, observation=text.encode(errors="replace").decode(), ok=ok
        )

    def read_state(self) -> JsonValue:
        return self._run("read_state", lambda: _plain(self._environment.read_state()))

    def _run(self, what: str, work: Callable[[], T]) -> T:
        future: Future[T] = Future()
        self._work.put((future, work))
        if not finishes(future, self._cancel, self._task.tool_timeout):
            raise ToolFault(f"{what} did not return in {self._task.tool_timeout:g} s; see Task(tool_timeout=...).")
        if error := future.exception():
            raise ToolFault(f"{what} raised {describe(error)}") from error
        return future.result()

    def _serve(self) -> None:
        with tracing_context(enabled=False):
            while item := self._work.get():
                fulfil(*item)


def _invoke(tool: BaseTool, arguments: dict[str, Any]) -> tuple[str, bool]:
    only_async = getattr(tool, "coroutine", None) and not getattr(tool, "func", None)
    try:
        result = asyncio.run(tool.ainvoke(dict(arguments))) if only_async else tool.invoke(dict(arguments))
    except REFUSALS as error:
        return f"Error: {describe(error) if type(error) not in (ToolException, ValueError) else error}", False
    return (result if isinstance(result, str) else json.dumps(_plain(result), ensure_ascii=False)), True


def _plain(value: Any) -> JsonValue:
    """As JSON data. A set is sorted, or the prompt would differ from one process to the next."""
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=repr)
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):  # numpy's numbers and arrays
        return _plain(value.tolist())
    plain: JsonValue = repr(value) if isinstance(value, bytes) else to_jsonable_python(value, fallback=str)
    return plain
