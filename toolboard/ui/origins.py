"""Lets only the app's own page drive it. A browser says where a request comes from, and a page cannot lie about that.

A script sends no such header and is let through: whoever can run one needs no browser's help.
"""

import os
from collections.abc import Callable
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class OwnPageOnly:
    """With no password, `address` is the loopback address, and other names for it are refused: a site can rebind its
    own name to it. Behind a password it is None, as a proxy may have any name. The checks hold while `has_secrets()`.
    """

    def __init__(self, app: ASGIApp, address: str | None, has_secrets: Callable[[], bool]) -> None:
        self._app, self._behind_password, self._has_secrets = app, address is None, has_secrets
        names = ["*"] if address is None else ["localhost", "*.localhost", "127.0.0.1", "[::1]", address]
        self._by_own_name = TrustedHostMiddleware(app, names, www_redirect=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or not await run_in_threadpool(self._has_secrets):
            await self._app(scope, receive, send)
        elif self._is_from_own_page(scope):
            await self._by_own_name(scope, receive, send)
        else:
            await PlainTextResponse("Only Toolboard's own page may ask this.", 403)(scope, receive, send)

    def _is_from_own_page(self, scope: Scope) -> bool:
        headers = Headers(scope=scope)
        origin, site = headers.get("origin"), headers.get("sec-fetch-site")
        if site in ("cross-site", "same-site"):  # another port of localhost is the same site
            return origin is None and scope.get("method") == "GET" and headers.get("sec-fetch-mode") == "navigate"
        if origin is None:
            return True
        scheme, _, host = origin.lower().partition("://")
        if not self._behind_password:
            return scheme in ("http", "https") and host == headers.get("host", "").lower()
        return site == "same-origin" or (host != "" and host in _public_names(headers))


def _public_names(headers: Headers) -> list[str]:
    """What the browser's address bar may show, when a proxy has rewritten `Host`."""
    names = [headers.get("host", ""), *headers.get("x-forwarded-host", "").split(",")]
    names += [f"{name.strip()}:{headers['x-forwarded-port']}" for name in names if "x-forwarded-port" in headers]
    names += [*os.environ.get("SPACE_HOST", "").split(","), urlsplit(os.environ.get("GRADIO_ROOT_PATH", "")).netloc]
    return [name.strip().lower() for name in names]


class NoFraming:
    """A page that framed the app could steer the owner's clicks. A Space is always framed by the Hub."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._headers = {"Content-Security-Policy": "frame-ancestors 'none'", "X-Frame-Options": "DENY"}
        if "SPACE_ID" in os.environ:
            self._headers = {"Content-Security-Policy": "frame-ancestors https://huggingface.co"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in self._headers.items():
                    MutableHeaders(scope=message).append(name, value)
            await send(message)

        await self._app(scope, receive, send_with_headers)
