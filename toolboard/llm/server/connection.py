"""Sends a request until there is a reply, an outcome that is the model's own, or an outage."""

from dataclasses import replace
from threading import Event
from typing import Any

import httpx2
import openai

from toolboard.errors import Cancelled, InputError, ModelError
from toolboard.llm.chat import Completion, Request
from toolboard.llm.keys import Keys, same_server
from toolboard.llm.server import faults, stream
from toolboard.llm.server.throttle import Throttle
from toolboard.text import duration
from toolboard.threads import EventLoop

RETRY_SECONDS = (0.5, 1, 2, 4)
BUSY_TRIES = 30
LONGEST_WAIT = 600
"""Seconds. A server that asks for more has run out of a quota."""

_LIMITS = ("max_tokens", "max_completion_tokens")
# OpenAI's word for a reply whose reasoning used up the limit.
_OUT_OF_TOKENS = "Could not finish the message because max_tokens"


class Rejected(ModelError):
    """The server understood the request and refused it, so asking again is no use."""

    def __init__(self, message: str, said: str, status: int | None) -> None:
        super().__init__(message)
        self.said, self.status = said, status


class Outage(ModelError):
    def __init__(self, message: str, status: int | None) -> None:
        super().__init__(message)
        self.status = status


class Connection:
    def __init__(self, url: str, keys: Keys) -> None:
        self._url, self._keys = url, keys
        hooks: dict[str, list[Any]] = {"request": [self._withhold_account], "response": [stream.bound]}
        self._client = openai.AsyncOpenAI(
            base_url=url,
            api_key="none",
            timeout=openai.Timeout(None, connect=10),
            max_retries=0,
            http_client=openai.DefaultAsyncHttpxClient(event_hooks=hooks),
        )
        self._loop, self._throttle, self._closed = EventLoop(), Throttle(), Event()
        self.fingerprint = ""
        """What the server last called itself."""

    def close(self) -> None:
        if not self._closed.is_set():
            self._closed.set()
            self._loop.run(self._client.close(), Event())
            self._loop.close()

    def send(self, body: dict[str, Any], request: Request) -> Completion:
        outages = busy = 0
        while True:
            with self._throttle.turn(request.cancel) as turn:
                key, reading = self._keys.current, stream.Reading(request)
                try:
                    return self._ask(body, key, reading, request.cancel)
                except stream.Endless:
                    raise
                except Exception as raised:
                    error = raised
                said, status = _said(error), getattr(error, "status_code", None)
                kind, asked = faults.kind_of(said, status), _wait_asked(error)
                if kind == "busy" or (kind == "outage" and asked is not None):
                    self._throttle.busy(turn, self._pause(error, asked, busy := busy + 1))
                    continue
            if self._demands_key(error) and self._keys.after_401(key):
                continue
            if kind == "malformed":
                text = reading.text + faults.quoted_reply(self._keys.hide(said))
                return Completion(text, reasoning=reading.reasoning.strip(), malformed=True)
            if _OUT_OF_TOKENS in said:
                return Completion("", "length", reasoning_tokens=request.max_tokens)
            if kind == "overflow":
                if not (faults.counts_the_limit(said) and body.keys() & _LIMITS):
                    return Completion("", "context_full")
                # With no limit it gives the reply what room is left, as our engine does.
                body = {name: value for name, value in body.items() if name not in _LIMITS}
            elif kind == "setup":
                advice = "start it with those flags, or use the react strategy"
                raise InputError(f"The server is not set up for tools ({self._describe(error)}); {advice}.") from error
            elif kind == "refused":
                raise Rejected(f"The server refused the request ({self._describe(error)}).", said, status) from error
            elif (outages := outages + 1) > len(RETRY_SECONDS):
                tried = f"No reply from {self._url} in {outages} tries ({self._describe(error)})"
                raise Outage(f"{tried}; check that the server is running.", status) from error
            elif request.cancel.wait(RETRY_SECONDS[outages - 1]):
                raise Cancelled

    def _ask(self, body: dict[str, Any], key: str | None, reading: stream.Reading, cancel: Event) -> Completion:
        async def ask() -> Completion:
            response = self._client.chat.completions.create(
                model=body["model"],
                messages=[],
                stream=True,
                extra_body=body,  # which passes on any name, and has the last word
                extra_headers={"Authorization": f"Bearer {key or 'none'}"},
            )
            return await reading.read(response)

        if self._closed.is_set():
            raise Cancelled
        reply = self._loop.run(ask(), cancel)
        self._throttle.replied()
        self.fingerprint = reading.fingerprint or self.fingerprint
        return (
            replace(reply, finish="context_full") if reply.finish == "length" and not body.keys() & _LIMITS else reply
        )

    def _pause(self, error: Exception, asked: float | None, tries: int) -> float:
        """Before a busy server is asked again."""
        if asked and asked > LONGEST_WAIT:
            wait = duration(min(asked, 10**9))
            raise ModelError(f"The server asks for a wait of {wait} ({self._describe(error)}); resume the run then.")
        if tries >= BUSY_TRIES:
            advice = "resume the run later, or give the server more room"
            raise ModelError(f"The server was still busy after {tries} tries ({self._describe(error)}); {advice}.")
        return asked or RETRY_SECONDS[min(tries, len(RETRY_SECONDS)) - 1]

    def _demands_key(self, error: Exception) -> bool:
        """After a redirect, it is another host that does."""
        return isinstance(error, openai.AuthenticationError) and same_server(str(error.response.url), self._url)

    async def _withhold_account(self, request: httpx2.Request) -> None:
        """The client adds these from the environment for any host, and keeps them on a redirect."""
        withheld = self._keys.withheld_from(str(request.url))
        request.headers = httpx2.Headers([each for each in request.headers.multi_items() if each not in withheld])

    def _describe(self, error: Exception) -> str:
        return " ".join(self._keys.hide(_said(error) or str(error)).split())[:300] or type(error).__name__


def _said(error: Exception) -> str:
    """The server's own words, with its message last. Its `error` may be an object or a plain string."""
    if not isinstance(error, openai.APIError) or not error.body:
        return ""
    body = error.body
    if isinstance(body, dict) and isinstance(body.get("message"), str):
        labels = [getattr(error, "status_code", None), body.get("type"), body.get("code"), body.get("param")]
        return " ".join(dict.fromkeys(str(label) for label in labels if label)) + f": {body['message']}"
    return f"{getattr(error, 'status_code', 'error')}: {body}"


def _wait_asked(error: Exception) -> float | None:
    if not isinstance(error, openai.APIStatusError):
        return None
    return faults.seconds_asked(error.response.headers.get("retry-after", ""))
