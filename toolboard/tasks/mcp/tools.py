"""What the servers offer, and the user's choice among it."""

import difflib
import json
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from langchain_core.tools import BaseTool

from toolboard.errors import InputError
from toolboard.tasks.environment import spec_of
from toolboard.tasks.mcp.schemas import parameters_of

READ_ONLY = "read-only"
"""Among the names of tools, it stands for every tool that says it only reads."""

_CHARACTERS_A_TOKEN = 4


@dataclass(frozen=True)
class Listed:
    server: str
    own_name: str
    name: str
    """As the model and the cases know it."""
    description: str
    parameters: dict[str, Any]
    read_only: bool | None
    """As its server claims. None where it does not say."""

    @classmethod
    def of(cls, server: str, tool: dict[str, Any], shown: Callable[[Any], Any]) -> "Listed":
        """`shown` hides secrets."""
        parameters = parameters_of(tool["inputSchema"], shown)
        read_only = (tool.get("annotations") or {}).get("readOnlyHint")
        description = shown(tool.get("description") or tool.get("title") or "").strip()
        return cls(server, tool["name"], tool["name"], description, parameters, read_only)

    @property
    def address(self) -> str:
        return f"{self.server}/{self.own_name}"

    @property
    def access(self) -> str:
        return {True: "only reads", False: "can write", None: "may write"}[self.read_only]

    @property
    def summary(self) -> str:
        return textwrap.shorten(self.description, 70, placeholder="…")

    @cached_property
    def tokens(self) -> int:
        """About what it adds to a prompt in the native strategy. No tokenizer is at hand before a model is chosen."""
        return len(json.dumps(spec_of(self.as_tool()).as_function(), ensure_ascii=False)) // _CHARACTERS_A_TOKEN

    def as_tool(self, call: Callable[[dict[str, Any]], Any] | None = None) -> BaseTool:
        """With no `call`, it serves only to be described."""
        return _McpTool(name=self.name, description=self.description, args_schema=self.parameters, call=call)

    def matches(self, pattern: str) -> bool:
        if pattern == READ_ONLY:
            return bool(self.read_only)
        return pattern == self.address or fnmatchcase(self.address if "/" in pattern else self.own_name, pattern)


class _McpTool(BaseTool):
    call: Callable[[dict[str, Any]], Any] | None

    def invoke(self, input: Any, config: Any = None, **kwargs: Any) -> Any:
        """Not by keyword, where LangChain would take an argument called `config` for its own."""
        return self._run(input)

    def _run(self, arguments: dict[str, Any]) -> Any:
        if self.call is None:
            raise InputError(f"No server is running for {self.name}.")
        return self.call(arguments)


def servers_named(patterns: Sequence[str], servers: Collection[str]) -> list[str]:
    """Those that must be asked: all, unless every pattern names its server."""
    if not patterns or not all("/" in pattern for pattern in patterns):
        return list(servers)
    named = [pattern.rpartition("/")[0] for pattern in patterns]
    for name in named:
        if not any(name == server or fnmatchcase(server, name) for server in servers):
            raise InputError(f"There is no MCP server called {name!r}; choose from {', '.join(servers)}.")
    return [server for server in servers if any(name == server or fnmatchcase(server, name) for name in named)]


def choose(tools: Sequence[Listed], patterns: Sequence[str], reserved: Listed | None = None) -> list[Listed]:
    """In the servers' order. `reserved` reads the state, so the model gets it only if it is asked for by name."""
    for pattern in patterns:
        if not any(tool.matches(pattern) for tool in tools):
            raise _no_such_tool(pattern, tools)
    chosen = [tool for tool in tools if not patterns or any(map(tool.matches, patterns))]
    if reserved and not {reserved.own_name, reserved.address} & set(patterns):
        chosen = [tool for tool in chosen if tool != reserved]
    if not chosen:
        raise InputError("The MCP servers offer no tools for the model.")
    return _named_apart(chosen)


def find_state_tool(tools: Sequence[Listed], name: str) -> Listed:
    found = [tool for tool in tools if name in (tool.own_name, tool.address)]
    if not found:
        raise _no_such_tool(name, tools)
    if len(found) > 1:
        raise InputError(f"Several servers have {name}; name one, as in {found[0].address}.")
    if required := found[0].parameters.get("required"):
        raise InputError(
            f"{name} cannot read the state, as it needs {', '.join(required)}; choose a tool that does not."
        )
    return found[0]


def _named_apart(tools: Sequence[Listed]) -> list[Listed]:
    counts = Counter(tool.name for tool in tools)
    named = [
        replace(tool, name=re.sub(r"[^\w-]+", "_", tool.address, flags=re.ASCII)) if counts[tool.name] > 1 else tool
        for tool in tools
    ]
    [(name, count)] = Counter(tool.name for tool in named).most_common(1)
    if count > 1:
        raise InputError(f"Two MCP tools would both be called {name}; choose only one, or rename a server.")
    return named


def _no_such_tool(pattern: str, tools: Sequence[Listed]) -> InputError:
    if pattern == READ_ONLY:
        return InputError("No MCP tool says that it only reads; choose tools by name.")
    names = list(dict.fromkeys(tool.address if "/" in pattern else tool.own_name for tool in tools))
    near = difflib.get_close_matches(pattern, names)
    hint = f"did you mean {' or '.join(near)}?" if near else f"choose from {', '.join(names[:30]) or 'none'}."
    return InputError(f"There is no MCP tool called {pattern!r}; {hint}")
