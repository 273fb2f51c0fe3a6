"""From the pieces of a server's response to a reply. A response that would never end is given up."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Sequence
from typing import Any

import httpx2

from toolboard.errors import ModelError
from toolboard.llm.chat import UNBUDGETED_THINKING_TOKENS, Completion, Request

SILENCE_SECONDS = 300
"""How long a server may add nothing to its reply. Reading a long prompt on a CPU takes minutes."""
SPARE_EMPTY_PIECES = 300
"""A server may hold back each token and send an empty piece for it. This many more in a row are signs of life."""
MOST_RESPONSE_BYTES = 100_000_000

_MOST_CHARACTERS_PER_TOKEN = 50
_ENDINGS = ("stop", "length", "tool_calls", "function_call", "eos", "eos_token", "content_filter")


class CutShort(Exception):
    pass


class Endless(ModelError):
    """The server will never finish, so asking again is no use."""


class _Bounded(httpx2.AsyncByteStream):
    """A response's body. The client would gather an endless line, or an endless error, until memory ran out."""

    def __init__(self, body: Any) -> None:
        self._body = body

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for piece in self._body:
            if (size := size + len(piece)) > MOST_RESPONSE_BYTES:
                raise Endless(f"The server sent over {MOST_RESPONSE_BYTES // 10**6} MB for one reply; check it.")
            yield piece

    async def aclose(self) -> None:
        await self._body.aclose()


async def bound(response: httpx2.Response) -> None:
    response.stream = _Bounded(response.stream)


class Reading:
    """One reply, as far as it has come."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self.text = self.reasoning = self.fingerprint = ""
        self._calls: dict[tuple[int | None, str | None], list[str]] = {}
        self._finish: str | None = None
        self._usage: Any = None

    async def read(self, response: Awaitable[Any]) -> Completion:
        try:
            async with asyncio.timeout(SILENCE_SECONDS) as silence, await response as chunks:
                await self._follow(chunks, silence)
        except TimeoutError:
            raise CutShort(f"it added nothing to its reply for {SILENCE_SECONDS:g} s") from None
        if self._finish not in _ENDINGS:
            raise CutShort("the stream ended before the reply did")
        usage = self._usage
        return Completion(
            text=self.text,
            finish="length" if self._finish == "length" else "stop",
            reasoning=self.reasoning.strip(),
            calls=[(name, arguments) for name, arguments in self._calls.values()],
            prompt_tokens=getattr(usage, "prompt_tokens", None),
            cached_tokens=getattr(getattr(usage, "prompt_tokens_details", None), "cached_tokens", None),
            completion_tokens=getattr(usage, "completion_tokens", None),
            reasoning_tokens=getattr(getattr(usage, "completion_tokens_details", None), "reasoning_tokens", None),
        )

    async def _follow(self, chunks: AsyncIterator[Any], silence: asyncio.Timeout) -> None:
        written = empty_pieces = 0
        async for chunk in chunks:
            self._add(chunk)
            in_calls = sum(len(name + given) for name, given in self._calls.values())
            before, written = written, len(self.text) + len(self.reasoning) + in_calls
            empty_pieces = 0 if written > before else empty_pieces + 1
            if not empty_pieces:
                silence.reschedule(asyncio.get_running_loop().time() + SILENCE_SECONDS)
            elif empty_pieces > self._request.max_tokens + SPARE_EMPTY_PIECES:
                raise Endless(f"The server streamed {empty_pieces:,} empty pieces in a row; check it.")
            if written > _MOST_CHARACTERS_PER_TOKEN * (self._request.max_tokens + UNBUDGETED_THINKING_TOKENS):
                self._finish = "length"  # a server that ignores the limit
                return

    def _add(self, chunk: Any) -> None:
        self._usage = chunk.usage or self._usage
        self.fingerprint = chunk.system_fingerprint or self.fingerprint
        for choice in chunk.choices or ():
            self._finish = choice.finish_reason or self._finish
            delta = choice.delta.to_dict(warnings=False) if choice.delta else {}
            if piece := delta.get("reasoning_content") or delta.get("reasoning"):
                self.reasoning += piece
                self._request.on_text("reasoning", piece)
            if piece := delta.get("content"):
                self.text += piece
                self._request.on_text("text", piece)
            if pieces := delta.get("tool_calls"):
                _add_call_pieces(self._calls, pieces)
                self._request.on_text("text", "")  # for the time to the first token


def _add_call_pieces(calls: dict[tuple[int | None, str | None], list[str]], pieces: Sequence[dict[str, Any]]) -> None:
    for piece in pieces:
        function = piece.get("function") or {}
        index, name = piece.get("index"), function.get("name") or ""
        # Some servers give every call the same index, and only a new id tells them apart.
        earlier = [key for key in calls if key[0] == index]
        key = earlier[-1] if earlier and not (piece.get("id") and name) else (index, piece.get("id"))
        call = calls.setdefault(key, ["", ""])
        call[0] = call[0] or name
        arguments = function.get("arguments") or ""
        call[1] += arguments if isinstance(arguments, str) else json.dumps(arguments)
