"""A user's HTTP service as a target. It gets a POST of the question, and answers as a function does."""

import json
import os
import re
import time
from collections.abc import Sequence
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from urllib.parse import urlsplit

import httpx

from toolboard.errors import Cancelled, InputError, ModelError, describe
from toolboard.llm.chat import Message, ModelInfo
from toolboard.records.image_marks import has_own_images
from toolboard.records.images import images_in
from toolboard.targets.outputs import own_inputs, request_of, take_result
from toolboard.targets.session import Ended, Session, Stage
from toolboard.text import is_token

KEY = "TOOLBOARD_TARGET_KEY"
MOST_SECONDS = 300
MOST_BYTES = 2_000_000
RETRY_SECONDS = (0.5, 2)
_BUSY = (408, 429, 502, 503, 504)
_MISDIRECTED = (401, 403, 404, 405)


def is_url(target: object) -> bool:
    return isinstance(target, str) and target.strip().lower().startswith(("http://", "https://"))


def check_service(url: str) -> str:
    try:
        parts = urlsplit(url := url.strip())
        valid = parts.hostname and parts.port != 0 and httpx.URL(url)
    except (ValueError, httpx.InvalidURL):
        valid = False
    if not valid:
        raise InputError("The target is not a URL; give one like http://localhost:8000/ask.")
    if parts.username or parts.password or parts.query:
        raise InputError(
            f"The target's URL is stored with the results, so it can have no query or password; put a key in {KEY}."
        )
    return url


class Service:
    def __init__(self, url: str) -> None:
        last = urlsplit(url).path.rstrip("/").rpartition("/")[2]
        name = "service" if not last or is_token(last) else last
        self.info = ModelInfo(name=name, engine="service", hardware="server", concurrency=4, endpoint=url)

    def open(self, stage: Stage) -> Session:
        return _Request(stage, str(self.info.endpoint))

    def peak_memory(self) -> None:
        return None


class _Request(Session):
    """An error or a silence of the service's own fails the case. Not reaching it does not, and is tried again."""

    def __init__(self, stage: Stage, url: str) -> None:
        super().__init__(stage)
        self._url, self._key = url, os.environ.get(KEY, "").strip()

    def respond(self, messages: Sequence[Message]) -> str | None:
        body = {**own_inputs(self.case), **request_of(self, messages)}
        if any(images_in(messages)) and not has_own_images(self.case.example_part("inputs")):
            body["images"] = [image.data_url() for image in images_in(messages)]
        status, text = self._post_until_heard(body)
        if status in _MISDIRECTED or 300 <= status < 400:
            raise ModelError(f"{self._url} answered a POST with HTTP {status}; check the URL, and {KEY}.")
        if status >= 400:
            raise Ended("raised", f"The service answered with HTTP {status}.", text[-20_000:])
        try:
            result = json.loads(text)
        except (ValueError, RecursionError):
            result = text
        return take_result(self, result)

    def _post_until_heard(self, body: object) -> tuple[int, str]:
        for pause in (*RETRY_SECONDS, 0):
            try:
                status, text = self._post(body)
                if status not in _BUSY:
                    return status, text
                cause = f"HTTP {status}"
            except httpx.ReadTimeout:
                raise Ended("raised", f"The service did not finish its answer in {MOST_SECONDS} s.") from None
            except httpx.HTTPError as error:
                cause = self._without_key(describe(error))
            if self.cancel.wait(pause):
                raise Cancelled
        raise ModelError(f"No reply from {self._url} ({cause}); check that the service is running.")

    def _post(self, body: object) -> tuple[int, str]:
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        deadline, content = time.monotonic() + MOST_SECONDS, bytearray()
        timeout = httpx.Timeout(MOST_SECONDS, connect=10)
        with _client().stream("POST", self._url, json=body, headers=headers, timeout=timeout) as response:
            for piece in response.iter_bytes():
                content += piece
                if self.cancel.is_set():
                    raise Cancelled
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("too slow")
                if len(content) > MOST_BYTES:
                    raise Ended("raised", f"The service's answer is over the limit of {MOST_BYTES // 10**6} MB.")
            return response.status_code, self._without_key(content.decode(response.encoding or "utf-8", "replace"))

    def _without_key(self, text: str) -> str:
        """As it is, or as any writer of JSON escapes it."""
        spelt = (rf"(?:\\*{re.escape(sign)}|(?i:\\+u{ord(sign):04x}))" for sign in self._key)
        return re.sub(r"(?<!\\)" + "".join(spelt), "[key]", text) if self._key else text


@cache
def _client() -> httpx.Client:
    """It keeps no cookie, so that one case cannot affect the next."""
    return httpx.Client(
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])), limits=httpx.Limits(max_keepalive_connections=0)
    )
