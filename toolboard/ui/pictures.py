"""Serves the images that pages show. Only someone who was shown a page has their addresses.

This comes before Gradio's routes, so it checks the password itself.
"""

import asyncio
from functools import lru_cache

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from toolboard.errors import InputError
from toolboard.views.pictures import LARGE, ROUTE, SMALL, drawn, for_screen

_HEADERS = {"Cache-Control": "private, max-age=86400, immutable", "X-Content-Type-Options": "nosniff"}
_for_screen = lru_cache(maxsize=256)(for_screen)


class Pictures:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._turn = asyncio.Lock()
        """One at a time: a large image takes hundreds of megabytes to decode, and time from the model."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        folder, _, key = scope.get("path", "").rpartition("/")
        if scope["type"] != "http" or not folder.endswith(f"/{ROUTE}"):
            return await self._app(scope, receive, send)
        if not await scope["app"].is_authenticated(Request(scope)):
            return await PlainTextResponse("Sign in first.", 401)(scope, receive, send)
        response = await self._response(key, LARGE if scope["query_string"] == b"large" else SMALL)
        return await response(scope, receive, send)

    async def _response(self, key: str, side: int) -> Response:
        if image := drawn.find(key):
            try:
                async with self._turn:
                    content = await asyncio.to_thread(_for_screen, image, side)
                return Response(content, headers=_HEADERS, media_type="image/webp")
            except InputError:
                pass
        return PlainTextResponse("There is no such image; open its page again.", 404)
