"""The world of one episode: tools, and a way to read what they did."""

import inspect
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from toolboard.records import ToolSpec

Tool = BaseTool | Callable[..., Any]

# Making a schema takes milliseconds, and every episode makes its tools anew.
_SCHEMAS: dict[object, Any] = {}


class Environment:
    """`tools` are LangChain tools or plain typed functions, whose docstrings describe them to the model.

    `close` runs once when the episode is over, however it ended. Tools, `read_state` and `close` may be async.
    """

    def __init__(
        self,
        tools: Iterable[Tool] = (),
        read_state: Callable[[], Any] = lambda: None,
        close: Callable[[], Any] | None = None,
    ) -> None:
        self.tools = [as_tool(tool) for tool in tools]
        self.read_state = read_state
        if close:
            self.close = close  # type: ignore[method-assign]

    def close(self) -> Any:
        """A subclass may define this, in place of the argument."""

    def next_turn(self) -> Any:
        """A subclass may define this. It runs before each later turn of a conversation, and may change `tools`."""


def as_tool(tool: Tool) -> BaseTool:
    if isinstance(tool, BaseTool):
        return tool
    key = (tool.__name__, tool.__doc__, getattr(tool, "__code__", tool), str(inspect.signature(tool)))
    is_async = inspect.iscoroutinefunction(tool)
    made = StructuredTool.from_function(
        func=None if is_async else tool,
        coroutine=tool if is_async else None,
        description=inspect.getdoc(tool) or tool.__name__.replace("_", " "),
        args_schema=_SCHEMAS.get(key),
    )
    _SCHEMAS[key] = made.args_schema
    return made


def spec_of(tool: Tool | ToolSpec | dict[str, Any]) -> ToolSpec:
    if isinstance(tool, ToolSpec):
        return tool
    if not isinstance(tool, dict):
        tool = as_tool(tool)
        if isinstance(tool.args_schema, type):
            return _spec_of_schema(tool.name, tool.description, tool.args_schema)
    return ToolSpec.model_validate(convert_to_openai_tool(tool)["function"])


@lru_cache(maxsize=1024)
def _spec_of_schema(name: str, description: str, schema: Any) -> ToolSpec:
    tool = StructuredTool(name=name, description=description, args_schema=schema)
    return ToolSpec.model_validate(convert_to_openai_tool(tool)["function"])
