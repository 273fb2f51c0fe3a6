"""The servers of one episode. All that they say passes through here, and loses its secrets and the scratch path."""

import contextlib
import json
import os
import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.tools import ToolException

from toolboard.errors import Cancelled
from toolboard.tasks.mcp.config import Server, scripts_of
from toolboard.tasks.mcp.connection import Connection, ServerFault
from toolboard.tasks.mcp.scratch import Files, Scratch
from toolboard.tasks.mcp.secrets import HIDDEN, Mask
from toolboard.tasks.mcp.tools import Listed
from toolboard.tasks.tool_images import WithImages

_starting = threading.Semaphore(min(os.cpu_count() or 1, 8))
"""Starting is what costs. Too many at once would all be slow enough to pass for silent."""

_NEEDS_A_CLIENT = re.compile(
    r"no back-channel|(?:Sampling|Elicitation|List roots) not supported"
    r"|Client does not support (?:\w+ )?(?:sampling|elicitation|roots)"
)
"""How the official SDKs say that a tool wanted the user's answer, a model's, or the editor's folders."""


@dataclass(frozen=True)
class Listing:
    version: list[str]
    """What the server calls itself, and the versions of its scripts."""
    tools: list[Listed]


class Running:
    def __init__(self, servers: Sequence[Server], alias: str, files: Files | None, cancel: threading.Event) -> None:
        self._mask = Mask(secret for server in servers for secret in server.secrets)
        self._with_scratch = {server.name for server in servers if server.uses_scratch}
        self._connections: dict[str, Connection] = {}
        self.scratch = Scratch(alias, files)
        self.listings: dict[str, Listing] = {}
        try:
            for server in servers:
                self._start(server, cancel)
        except BaseException:
            self.close()
            raise

    def observe(self, tool: Listed, arguments: dict[str, Any]) -> str | WithImages:
        """Raises `ToolException` for the tool's own error, which the model is shown."""
        if tool.server in self._with_scratch:
            arguments = _each_text(arguments, self.scratch.to_server)
        result = self._connections[tool.server].call(tool.own_name, arguments)
        text = self.shown(_text_of(result))
        if not result.get("isError"):
            return WithImages(text, images) if (images := _images_of(result)) else text or "(no output)"
        if HIDDEN in str(arguments):
            raise ServerFault(
                f"{tool.name} failed when the model passed it {HIDDEN}, which the model sees in place of a secret "
                "from the MCP config."
            )
        if _NEEDS_A_CLIENT.search(text):
            raise ServerFault(f"{tool.name} asks its client for something, which Toolboard cannot give ({text[:300]}).")
        raise ToolException(text.removeprefix("Error: ") or "The tool failed.")

    def state_from(self, tool: Listed) -> Any:
        result = self._connections[tool.server].call(tool.own_name, {})
        if result.get("isError"):
            raise ServerFault(f"{tool.own_name} could not read the state: {self.shown(_text_of(result))[:400]}")
        state: Any = result.get("structuredContent")
        if state is None:
            if len(result.get("content") or ()) != 1:  # a list in parts, where one of one item would pass for the item
                raise ServerFault(f"{tool.own_name} must give the state as one JSON text, or declare its return type.")
            state = _text_of(result)
        elif isinstance(state, dict) and state.keys() == {"result"} and _read(_text_of(result)) != state:
            state = state["result"]  # Python's SDK wraps whatever is not an object
        return self.shown(_read(state) if isinstance(state, str) else state)

    def shown(self, value: Any) -> Any:
        return _each_text(value, lambda text: self._mask(self.scratch.to_model(text)))

    def close(self) -> None:
        for connection in self._connections.values():
            connection.start_closing()
        for connection in self._connections.values():
            connection.close()
        self.scratch.remove()

    def _start(self, server: Server, cancel: threading.Event) -> None:
        while not _starting.acquire(timeout=0.1):
            if cancel.is_set():
                raise Cancelled
        try:
            scripts = scripts_of(server)
            connection = self._connections[server.name] = Connection(server, self.scratch)
            offer = connection.offer(cancel)
        finally:
            _starting.release()
        tools = [Listed.of(server.name, tool, self.shown) for tool in offer.tools]
        self.listings[server.name] = Listing([self.shown(offer.version), *scripts], tools)


def _text_of(result: dict[str, Any]) -> str:
    parts = [_text_of_part(part) for part in result.get("content") or ()]
    if not parts and result.get("structuredContent") is not None:
        return json.dumps(result["structuredContent"], ensure_ascii=False)
    return "\n".join(parts)


def _text_of_part(part: dict[str, Any]) -> str:
    content = part.get("resource") or part
    if content.get("text") is not None:
        return str(content["text"])
    about = ", ".join(str(content[key]) for key in ("uri", "mimeType") if content.get(key))
    return f"[{part['type'].replace('_', ' ')}: {about}]"


def _images_of(result: dict[str, Any]) -> list[str]:
    """As data URLs. Any other kind, such as SVG, reaches the model only as its type."""
    parts = [part.get("resource") or part for part in result.get("content") or ()]
    shown = [part for part in parts if re.fullmatch(r"image/(png|jpe?g|webp)", str(part.get("mimeType")).lower())]
    return [f"data:;base64,{data}" for part in shown if (data := part.get("data") or part.get("blob"))]


def _read(text: str) -> Any:
    with contextlib.suppress(ValueError):
        return json.loads(text)
    return text


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {_each_text(key, change): _each_text(each, change) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_each_text(each, change) for each in value]
    return change(value) if isinstance(value, str) else value
