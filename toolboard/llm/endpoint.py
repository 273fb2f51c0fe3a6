"""A model behind an OpenAI-compatible server: vLLM, llama.cpp, Ollama, SGLang, `transformers serve`."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from threading import Event
from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai

from toolboard.errors import Cancelled, InputError, ModelError
from toolboard.llm import adaptation
from toolboard.llm.chat import UNBUDGETED_THINKING_TOKENS, Completion, Message, ModelInfo, Request, cut_at_stop
from toolboard.llm.dialects.reasoning import closing_tags, split_reasoning
from toolboard.llm.keys import Keys, is_openai, same_server
from toolboard.llm.presets import check_url
from toolboard.records import ToolSpec
from toolboard.threads import EventLoop

RETRY_SECONDS = (0.5, 1, 2, 4)
SILENCE_SECONDS = 300
"""How long a server may add nothing to its reply. Reading a long prompt on a CPU takes minutes."""
SPARE_EMPTY_PIECES = 300
"""A server may hold back each token and send an empty piece for it. This many more in a row are signs of life."""
MOST_RESPONSE_BYTES = 100_000_000

_MOST_CHARACTERS_PER_TOKEN = 50
_OVERFLOW = re.compile(r"exceed_context_size|context[ _](length|size|window)|the model takes at most", re.IGNORECASE)


class _Rejected(ModelError):
    """The server understood the request and refused it, so asking again is no use."""


class _CutShort(Exception):
    pass


class _Endless(ModelError):
    """The server will never finish, so asking again is no use."""


class _Bounded(httpx2.AsyncByteStream):
    """A response's body. The client would gather an endless line, or an endless error, until memory ran out."""

    def __init__(self, body: Any) -> None:
        self._body = body

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for piece in self._body:
            if (size := size + len(piece)) > MOST_RESPONSE_BYTES:
                raise _Endless(f"The server sent over {MOST_RESPONSE_BYTES // 10**6} MB for one reply; check it.")
            yield piece

    async def aclose(self) -> None:
        await self._body.aclose()


class EndpointModel:
    def __init__(
        self, name: str, url: str, cancel: Event | None = None, key_env: str | None = None, borrows_key: bool = False
    ) -> None:
        url = self._url = check_url(url)
        self.info = ModelInfo(name=name, engine="endpoint", hardware="server", concurrency=8, endpoint=url)
        self._keys = Keys(url, key_env, borrows_key)
        self._client = openai.AsyncOpenAI(
            base_url=url,
            api_key="none",
            timeout=openai.Timeout(None, connect=10),
            max_retries=0,
            http_client=openai.DefaultAsyncHttpxClient(event_hooks={"response": [_bound]}),
        )
        if not is_openai(url):
            self._client.organization = self._client.project = None
        self._loop = EventLoop()
        self._closed = Event()
        self.cancel = cancel or Event()
        """Stops the greeting and `prepare`."""
        self._adaptations = adaptation.Adaptations()
        self._is_ollama = urlsplit(url).port == 11434
        self._reasons = False
        try:
            self._greeting_tokens = self._greet(self.cancel).prompt_tokens
        except BaseException:
            self.close()
            raise

    def prepare(self, uses_tools: bool) -> list[str]:
        counts = self._greeting_tokens != self._measure([{"role": "user", "content": "Say hello. " * 10}], ())
        self._adaptations = adaptation.probe(self._measure, uses_tools) if counts else adaptation.Adaptations()
        notes = self._adaptations.notes() + self._keys.warnings
        if not counts:
            notes.append("The server does not count prompt tokens, so its chat template could not be checked.")
        if self._is_ollama:
            notes.append(
                "Ollama silently drops the start of a conversation that outgrows its context, often 4,096 tokens; "
                "start it with a larger OLLAMA_CONTEXT_LENGTH."
            )
        return notes

    def peak_memory(self) -> None:
        return None

    def close(self) -> None:
        if not self._closed.is_set():
            self._closed.set()
            self._loop.run(self._client.close(), Event())
            self._loop.close()

    def chat(self, request: Request) -> Completion:
        messages, tools = self._adaptations.apply(request.messages, request.tools)
        # A server may apply stop strings and the token limit to reasoning as well, so allow for that.
        reasons = self._reasons and request.thinking != 0
        limit = request.max_tokens + (UNBUDGETED_THINKING_TOKENS if reasons else 0)
        sent = replace(request, messages=messages, tools=tools, stop=() if self._reasons else request.stop)
        reply = self._send(replace(sent, max_tokens=limit))
        if reply.finish == "context_full" and reasons:  # vLLM counts the unused allowance against the context
            reply = self._send(sent)
        if _shows_reasoning(reply) and not self._reasons:
            self._reasons = True
            return self.chat(request)
        return reply if closing_tags(reply.text) else replace(reply, text=cut_at_stop(reply.text, request.stop))

    def _greet(self, cancel: Event) -> Completion:
        """Shows that the server is there and knows the model, and whether the model reasons."""
        try:
            reply = self._send(Request([{"role": "user", "content": "Say hello."}], max_tokens=48, cancel=cancel))
        except _Rejected as error:
            advice = f"Check the model's name, the URL and {self._keys.variable}."
            raise InputError(" ".join([str(error), advice, *self._keys.warnings])) from error
        self._reasons = _shows_reasoning(reply)
        return reply

    def _measure(self, messages: list[Message], tools: Sequence[ToolSpec]) -> int | None:
        try:
            return self._send(Request(messages, tools, max_tokens=1, cancel=self.cancel)).prompt_tokens
        except ModelError as error:
            # Some servers report a template's refusal as their own fault. A server that is down proves nothing.
            if isinstance(error, _Rejected) or getattr(error.__cause__, "status_code", None) == 500:
                return None
            raise

    def _send(self, request: Request) -> Completion:
        body = self._body(request)
        prompt = "\n".join(json.dumps(part, ensure_ascii=False) for part in [*body.get("tools", ()), *body["messages"]])
        pauses = iter(RETRY_SECONDS)
        while True:
            key = self._keys.current
            try:
                if self._closed.is_set():
                    raise Cancelled
                return replace(self._loop.run(self._ask(body, request, key), request.cancel), prompt=prompt)
            except _Endless:
                raise
            except Exception as error:
                status = getattr(error, "status_code", None)
                # After a redirect, it is another host that demands a key.
                demanded = isinstance(error, openai.AuthenticationError) and same_server(
                    str(error.response.url), self._url
                )
                if demanded and self._keys.after_401(key):
                    continue
                if isinstance(error, openai.APIError) and _OVERFLOW.search(f"{error.message} {error.body}"):
                    return Completion("", "context_full", prompt=prompt)
                if status and status < 500 and status not in (408, 409, 429):
                    raise _Rejected(f"The server refused the request ({self._describe(error)}).") from error
                if (pause := next(pauses, None)) is None:
                    raise ModelError(
                        f"No reply from {self.info.endpoint} in {len(RETRY_SECONDS) + 1} tries "
                        f"({self._describe(error)}); check that the server is running."
                    ) from error
                asked = (
                    error.response.headers.get("retry-after", "") if isinstance(error, openai.APIStatusError) else ""
                )
                if request.cancel.wait(min(int(asked), 60) if asked.isdecimal() else pause):
                    raise Cancelled from None

    def _body(self, request: Request) -> dict[str, Any]:
        body: dict[str, Any] = {
            "model": self.info.name,
            "messages": [_for_server(message) for message in request.messages],
            "max_tokens": request.max_tokens,
            "top_p": 1,
            "seed": request.seed % 2**31,
            "extra_body": request.sampling.model_dump(
                exclude_none=True
            ),  # which passes on any name, and has the last word
        }
        if request.tools:
            body["tools"] = [
                tool.model_copy(update={"name": _undot(tool.name)}).as_function() for tool in request.tools
            ]
        if request.stop:
            body["stop"] = list(request.stop)[:4]
        if request.thinking == 0:
            switch = {"chat_template_kwargs": {"enable_thinking": False}}
            body["extra_body"] |= {"reasoning_effort": "none"} if self._is_ollama else switch
        return body

    async def _ask(self, body: dict[str, Any], request: Request, key: str | None) -> Completion:
        try:
            async with asyncio.timeout(SILENCE_SECONDS) as silence:
                return await self._stream(body, request, key, silence)
        except TimeoutError:
            raise _CutShort(f"it added nothing to its reply for {SILENCE_SECONDS:g} s") from None

    async def _stream(
        self, body: dict[str, Any], request: Request, key: str | None, silence: asyncio.Timeout
    ) -> Completion:
        written = empty_pieces = 0
        text, reasoning, finish, usage = "", "", None, None
        calls: dict[tuple[int | None, str | None], list[str]] = {}
        headers = {"Authorization": f"Bearer {key or 'none'}"}
        async with await self._client.chat.completions.create(
            **body, stream=True, stream_options={"include_usage": True}, extra_headers=headers
        ) as stream:
            async for chunk in stream:
                usage = chunk.usage or usage
                self._is_ollama |= chunk.system_fingerprint == "fp_ollama"
                for choice in chunk.choices or ():
                    finish = choice.finish_reason or finish
                    delta = choice.delta.to_dict(warnings=False) if choice.delta else {}
                    if piece := delta.get("reasoning_content") or delta.get("reasoning"):
                        reasoning += piece
                        request.on_text("reasoning", piece)
                    if piece := delta.get("content"):
                        text += piece
                        request.on_text("text", piece)
                    _add_call_pieces(calls, delta.get("tool_calls") or ())
                before = written
                written = len(text) + len(reasoning) + sum(len(name + given) for name, given in calls.values())
                empty_pieces = 0 if written > before else empty_pieces + 1
                if not empty_pieces:
                    silence.reschedule(asyncio.get_running_loop().time() + SILENCE_SECONDS)
                elif empty_pieces > request.max_tokens + SPARE_EMPTY_PIECES:
                    raise _Endless(f"The server streamed {empty_pieces:,} empty pieces in a row; check it.")
                if written > _MOST_CHARACTERS_PER_TOKEN * (request.max_tokens + UNBUDGETED_THINKING_TOKENS):
                    finish = "length"  # a server that ignores the limit
                    break
        if finish not in ("stop", "length", "tool_calls", "function_call", "eos", "eos_token", "content_filter"):
            raise _CutShort("the stream ended before the reply did")
        return Completion(
            text=text,
            finish="length" if finish == "length" else "stop",
            reasoning=reasoning.strip(),
            calls=[(name, arguments) for name, arguments in calls.values()],
            prompt_tokens=getattr(usage, "prompt_tokens", None),
            cached_tokens=getattr(getattr(usage, "prompt_tokens_details", None), "cached_tokens", None),
            completion_tokens=getattr(usage, "completion_tokens", None),
            reasoning_tokens=getattr(getattr(usage, "completion_tokens_details", None), "reasoning_tokens", None),
        )

    def _describe(self, error: Exception) -> str:
        return " ".join(self._keys.hide(str(error)).split())[:300] or type(error).__name__


async def _bound(response: httpx2.Response) -> None:
    response.stream = _Bounded(response.stream)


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


def _shows_reasoning(reply: Completion) -> bool:
    reasoning, text = split_reasoning(reply.text, opened_by_prompt=True)
    return bool(reply.reasoning or reasoning or text is None)


def _for_server(message: Message) -> Message:
    if not message.get("tool_calls"):
        return message
    calls = [
        {**call, "function": {**call["function"], "name": _undot(call["function"]["name"])}}
        for call in message["tool_calls"]
    ]
    return adaptation.encode_arguments({**message, "tool_calls": calls})


def _undot(name: str) -> str:
    """Servers may refuse a dot in a tool's name. Either form is accepted on the way back."""
    return name.replace(".", "_")
