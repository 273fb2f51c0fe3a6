"""Runs an episode's tools on a thread of their own, so that one that hangs blocks neither Stop nor exit.

One thread makes the environment and runs all its calls, so a tool may hold something like a SQLite connection.
"""

import atexit
import json
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, Self

from langchain_core.tools import BaseTool, ToolException
from pydantic import JsonValue

from toolboard.errors import Cancelled, ToolboardError, describe
from toolboard.records import Case, Image, PlayedCall, ToolCall, ToolSpec
from toolboard.tasks.environment import Environment, as_tool, spec_of
from toolboard.tasks.mcp.connection import ServerFault
from toolboard.tasks.mcp.servers import servers_of
from toolboard.tasks.task import Task
from toolboard.tasks.tool_images import take_images
from toolboard.tasks.tool_thread import ToolThread
from toolboard.tasks.values import UnfitValue, plain_value
from toolboard.threads import WINDING_DOWN_SECONDS, finishes

REFUSALS = (ToolException, ValueError, LookupError, ArithmeticError)
"""How a tool says that its arguments will not do. Anything else that it raises is a bug in the tool."""

MOST_RESULT_CHARACTERS = 10_000_000
"""Of a result that is not text. It is cut to `max_observation` afterwards."""

_PATIENCE_SECONDS = 0.4
_open: set["Toolbox"] = set()


class ToolFault(ToolboardError):
    """A tool's own fault, which is not scored against the model."""


class Toolbox:
    tools: list[BaseTool]
    specs: list[ToolSpec]

    def __init__(self, task: Task, case: Case | None, cancel: threading.Event) -> None:
        self._task, self._case, self._cancel = task, case, cancel
        self._own_specs = case.tools if case else None
        self._unclosed: list[Environment] = []
        self._servers = servers_of(task)
        self.server_seconds = 0.0
        """Spent on starting and ending MCP servers, which no user of the agent would wait for."""

    @property
    def has_servers(self) -> bool:
        return bool(self._servers)

    def __enter__(self) -> Self:
        self._thread = ToolThread()
        _open.add(self)
        try:
            # MCP servers wait for their turn to start, and have a limit of their own.
            self._environment: Environment = self._run("The environment", self._create, bool(self._servers))
            self._take_tools()
        except BaseException as error:
            self.__exit__(type(error))
            raise
        return self

    def __exit__(self, earlier_fault: object, *_: object) -> None:
        started, closed = time.monotonic(), self._start_closing()
        try:
            self._result("close", closed)
        except ToolFault:
            if not earlier_fault:
                raise
        except Cancelled:
            wait([closed], WINDING_DOWN_SECONDS)
            raise
        finally:
            self.server_seconds += time.monotonic() - started if self._servers else 0
            _open.discard(self)

    def call(self, call: ToolCall) -> PlayedCall:
        if self._own_specs is not None:
            return PlayedCall(name=call.name, arguments=call.arguments)
        tool = next(tool for tool in self.tools if tool.name == call.name)
        text, ok, images = self._run(f"The tool {call.name}", lambda: self._invoke(tool, call.arguments))
        if (extra := len(text) - self._task.max_observation) > 0:
            text = f"{text[: self._task.max_observation]}… [{extra:,} more characters left out]"
        return PlayedCall(
            name=call.name,
            arguments=call.arguments,
            observation=text.encode(errors="replace").decode(),
            ok=ok,
            images=images,
        )

    def read_state(self) -> JsonValue:
        state: JsonValue = self._run(
            "read_state", lambda: plain_value(self._thread.settle(self._environment.read_state()), "The state")
        )
        return state

    def hand_to(self, cancel: threading.Event) -> None:
        """For an environment that outlasts the job that made it."""
        self._cancel = cancel

    def next_turn(self) -> None:
        self._run("next_turn", lambda: self._thread.settle(self._environment.next_turn()))
        self._take_tools()

    def _take_tools(self) -> None:
        self.tools = [as_tool(tool) for tool in self._environment.tools]
        self.specs = [spec_of(tool) for tool in self.tools] if self._own_specs is None else self._own_specs

    def _create(self) -> Environment:
        if self._servers:
            started, made = time.monotonic(), self._servers.open(self._cancel)
            self.server_seconds += time.monotonic() - started
        else:
            made = self._thread.settle(self._task.create_environment(self._case))
        self._unclosed.append(made)
        return made

    def _invoke(self, tool: BaseTool, arguments: dict[str, Any]) -> tuple[str, bool, list[Image]]:
        only_async = getattr(tool, "coroutine", None) and not getattr(tool, "func", None)
        try:
            result = self._thread.settle((tool.ainvoke if only_async else tool.invoke)(dict(arguments)))
        except REFUSALS as error:
            return f"Error: {describe(error) if type(error) not in (ToolException, ValueError) else error}", False, []
        result, images = take_images(result, tool.name)
        if isinstance(result, str):
            return result, True, images
        # The model sees it as text, in which NaN does no harm.
        plain = plain_value(result, f"The result of {tool.name}", MOST_RESULT_CHARACTERS, allow_nan=True)
        return json.dumps(plain, ensure_ascii=False), True, images

    def _start_closing(self) -> Future[Any]:
        """On the environment's own thread, unless a call that will not return is in the way."""
        if self._latest.done():
            return self._close_on(self._thread)
        self._thread.interrupt()
        closed = self._close_on(self._thread)
        return closed if wait([self._latest], _PATIENCE_SECONDS).done else self._close_on(ToolThread())

    def _close_on(self, thread: ToolThread) -> Future[Any]:
        def close() -> None:
            try:
                environment = self._unclosed.pop()
            except IndexError:  # the other thread came first, or none was made
                return
            thread.settle(environment.close())

        closed = thread.submit(close)
        thread.end()
        return closed

    def _run(self, what: str, work: Callable[[], Any], untimed: bool = False) -> Any:
        self._latest = self._thread.submit(work)
        return self._result(what, self._latest, untimed)

    def _result(self, what: str, future: Future[Any], untimed: bool = False) -> Any:
        if not finishes(future, self._cancel, math.inf if untimed else self._task.tool_timeout):
            raise ToolFault(f"{what} did not return in {self._task.tool_timeout:g} s; see Task(tool_timeout=...).")
        if isinstance(error := future.exception(), Cancelled):
            raise error
        if error:
            raise ToolFault(
                str(error) if isinstance(error, UnfitValue | ServerFault) else f"{what} raised {describe(error)}"
            ) from error
        return future.result()


def tools_of(task: Task, case: Case | None = None) -> list[BaseTool]:
    """For describing them: their environment is closed again."""
    if servers := servers_of(task):
        return [tool.as_tool() for tool in servers.setup.tools]
    with Toolbox(task, case, threading.Event()) as toolbox:
        return toolbox.tools


@atexit.register
def _close_what_is_open() -> None:
    """Episodes run on daemon threads, which the end of the process would cut off."""
    wait([toolbox._start_closing() for toolbox in list(_open) if toolbox._unclosed], WINDING_DOWN_SECONDS)
