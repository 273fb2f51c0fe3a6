"""One live MCP server, for blocking callers. This is the only module that uses the SDK.

What the server answers, errors included, is returned. A crash, silence or a broken connection raises `ServerFault`.
"""

import asyncio
import contextlib
import logging
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import AsyncIterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from toolboard.errors import ToolboardError
from toolboard.tasks.mcp.config import Server
from toolboard.tasks.mcp.scratch import Scratch
from toolboard.tasks.mcp.secrets import Mask
from toolboard.threads import finishes

START_SECONDS = 120
"""npx and uvx may first have to download the server."""

_CLOSE_SECONDS = 10
_MOST_TOOLS = 2000
_LOG_BYTES = 100_000
_PROTOCOL_FAULTS = (-32700, -32601)
"""JSON-RPC's codes for a message that was not understood, which no choice of arguments brings about."""
_REFUSALS = (-32600, -32602)
"""Its codes for an invalid request and invalid arguments, with which tools refuse a call."""


class ServerFault(ToolboardError):
    """Never the model's mistake, so never scored."""


@dataclass(frozen=True)
class Offer:
    version: str
    tools: list[dict[str, Any]]
    """As the protocol spells them."""


class Connection:
    """The SDK's client must be entered and left by one task, so a thread holds it open until `close`."""

    def __init__(self, server: Server, scratch: Scratch) -> None:
        self._server, self._scratch = server, scratch
        self._log = tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace")  # noqa: SIM115
        self._offer: Future[Offer] = Future()
        self._ended: Future[BaseException | None] = Future()
        self._closing = asyncio.Event()
        self._http_fault = ""
        self._may_be_a_refusal = False
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = self._runner.get_loop()
        threading.Thread(target=self._serve, name="mcp", daemon=True).start()

    def offer(self, cancel: threading.Event) -> Offer:
        """Waits for the server to start."""
        if not finishes(self._offer, cancel, START_SECONDS):
            raise self._fault(f"did not answer in {START_SECONDS:g} s")
        if error := self._offer.exception():
            raise self._fault("did not start" if self._server.transport == "stdio" else "could not be reached", error)
        return self._offer.result()

    def call(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """The result as the protocol spells it."""
        from mcp import MCPError

        if self._ended.done():
            raise self._fault(f"was gone before {name} was called", self._ended.result())
        self._http_fault = ""
        answer = asyncio.run_coroutine_threadsafe(self._client.call_tool(name, arguments), self._loop)
        awaited: list[Future[Any]] = [answer, self._ended]
        wait(awaited, return_when=FIRST_COMPLETED)
        if not answer.done() or answer.cancelled():
            raise self._fault(f"failed during {name}", self._ended.result())
        error = answer.exception()
        if error is None:
            return dict(answer.result().model_dump(mode="json", by_alias=True))
        # Its subclasses are the SDK's own: a closed connection, a lost session.
        if type(error) is MCPError and self._is_the_tool_s(error.code):
            return {"isError": True, "content": [{"type": "text", "text": error.message}]}
        raise self._fault(f"failed during {name}", error)

    def start_closing(self) -> None:
        with contextlib.suppress(RuntimeError):  # it has ended by itself
            self._loop.call_soon_threadsafe(self._closing.set)

    def close(self) -> None:
        self.start_closing()
        wait([self._ended], _CLOSE_SECONDS)
        self._log.close()

    def _is_the_tool_s(self, code: int) -> bool:
        if self._http_fault:
            return self._may_be_a_refusal and code in _REFUSALS
        return code not in _PROTOCOL_FAULTS

    def _serve(self) -> None:
        error = None
        try:
            with contextlib.closing(self._runner):
                self._loop.run_until_complete(self._hold())
        except BaseException as raised:
            error = raised
        if not self._offer.done():
            self._offer.set_exception(error or ServerFault("it was closed"))
        self._ended.set_result(error)

    async def _hold(self) -> None:
        import anyio
        from mcp import Client

        async def connect() -> None:
            async with Client(self._transport(), cache=None, validate_tool_results=False) as self._client:
                self._offer.set_result(await self._list())
                await anyio.sleep_forever()

        _silence_the_sdk()
        async with anyio.create_task_group() as group:
            group.start_soon(connect)
            await self._closing.wait()
            group.cancel_scope.cancel()

    async def _list(self) -> Offer:
        tools: list[dict[str, Any]] = []
        cursor = None
        while self._client.server_capabilities.tools is not None:
            page = await self._client.list_tools(cursor=cursor)
            tools += [tool.model_dump(mode="json", by_alias=True) for tool in page.tools]
            if not (cursor := page.next_cursor):
                break
            if len(tools) > _MOST_TOOLS:
                raise ServerFault(f"it lists over {_MOST_TOOLS:,} tools")
        info = self._client.server_info
        return Offer(f"{info.name} {info.version}".strip() if info else "", tools)

    def _transport(self) -> Any:
        from mcp.client.sse import sse_client

        server = self._server
        if server.transport == "sse":
            return sse_client(server.words[0], headers=server.values, sse_read_timeout=3600)
        return self._over_stdio() if server.transport == "stdio" else self._over_http()

    def _over_stdio(self) -> Any:
        from mcp import StdioServerParameters, stdio_client

        fill = self._scratch.fill
        command, *arguments = map(fill, self._server.words)
        variables = {name: fill(value) for name, value in self._server.values.items()}
        cwd = Path(fill(self._server.cwd))
        if not cwd.is_dir():
            raise ServerFault(f"its folder {cwd} does not exist")
        program = str(cwd / Path(command).expanduser()) if Path(command).name != command else command
        if not (found := shutil.which(program, path=variables.get("PATH"))):
            raise ServerFault(f"there is no program {command!r}; install it, or give its whole path")
        words = [found, *arguments]
        if sys.platform != "win32":  # where the SDK's job object does the same
            keeper = [sys.executable, "-IS", str(Path(__file__).with_name("keeper.py"))]
            words = [*keeper, str(os.getpid()), str(self._scratch.path.parent), *words]
        return stdio_client(StdioServerParameters(command=words[0], args=words[1:], env=variables, cwd=cwd), self._log)

    @contextlib.asynccontextmanager
    async def _over_http(self) -> AsyncIterator[Any]:
        import httpx2
        from mcp.client.streamable_http import streamable_http_client

        async def note(response: httpx2.Response) -> None:
            """The SDK reports a gateway's refusal as it does a tool's own error."""
            request, status, form = response.request, response.status_code, response.headers.get("content-type", "")
            if request.method != "POST" or (status == 202 and not self._offer.done()):
                return
            is_answer = status == 200 and ("json" in form or "event-stream" in form)
            advice = '; give its key under "headers", as a sign-in in a browser cannot be done here'
            self._http_fault = "" if is_answer else f"HTTP {status}{advice if status == 401 else ''}"
            # Only the protocol without sessions sends a tool's refusal as a 400. In the other, the session is lost.
            self._may_be_a_refusal = status == 400 and "json" in form and "mcp-session-id" not in request.headers

        [url] = self._server.words
        async with (
            httpx2.AsyncClient(
                headers=self._server.values,
                timeout=httpx2.Timeout(30, read=None),
                event_hooks={"response": [note]},
                trust_env=urlsplit(url).hostname not in ("localhost", "127.0.0.1", "::1"),
            ) as client,
            streamable_http_client(url, http_client=client) as streams,
        ):
            yield streams

    def _fault(self, what: str, error: BaseException | None = None) -> ServerFault:
        """It carries no cause, as the SDK's exceptions may quote a secret. Text is cut only after they are hidden."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        mask = Mask([*self._server.secrets, *self._server.values.values()])

        def shown(text: str) -> str:
            return " ".join(self._scratch.to_model(mask(text)).split())

        raised = shown(str(error))[:300] or type(error).__name__ if error else ""
        reason = "; ".join(filter(None, [raised, self._http_fault]))
        said = shown(self._last_words())[-400:]
        message = f"The MCP server {self._server.name} {what}" + (f" ({reason})." if reason else ".")
        return ServerFault(f"{message} Its log ends: {said}" if said else message)

    def _last_words(self) -> str:
        with contextlib.suppress(OSError, ValueError):  # it is closed
            self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_BYTES))
            return self._log.read()
        return ""


def _silence_the_sdk() -> None:
    """It logs what a server wrote, secrets and all."""
    for name in ("mcp.client", "mcp.shared", "client"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
