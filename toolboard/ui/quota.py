"""Bounds the disk that visitors can fill. Their uploads, their downloads and their own runs share one folder."""

import contextlib
import json
import shutil
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from toolboard.records.image_paths import UPLOADS

MOST_REQUEST_BYTES = 25_000_000
FULL_BYTES = 200_000_000
"""Uploads are refused from here on. At twice this, downloads and runs push out whatever is oldest."""
KEPT_SECONDS = 3600

RUNS = "runs"
_BLOCK_BYTES = 4096
_UNUSED_ROUTES_THAT_WRITE = ("/deep_link", "/process_recording")


class Scratch:
    def __init__(self, folder: Path, in_use: Callable[[], Iterable[Path]]) -> None:
        self._folder, self._in_use = folder, in_use
        self._lock = threading.Lock()

    def tidy(self) -> int:
        """Clears what is old or too much, unless a run that has not ended needs it. Returns the bytes that are left."""
        with self._lock:
            needed = {folder for path in self._in_use() for folder in (path, *path.parents)}
            entries = [path for path in self._folder.glob("*") if path.name not in (UPLOADS, RUNS)]
            entries += [*self._folder.glob(f"{UPLOADS}/*"), *self._folder.glob(f"{RUNS}/*")]
            measured = sorted((*_age_and_size(path), path) for path in entries)
            used = sum(size for _, size, _ in measured)
            for age, size, path in reversed(measured):
                if (age > KEPT_SECONDS or used > 2 * FULL_BYTES) and path not in needed:
                    with contextlib.suppress(OSError):
                        (shutil.rmtree if path.is_dir() else Path.unlink)(path)
                        used -= size
            return used


def _age_and_size(entry: Path) -> tuple[float, int]:
    changed, size = 0.0, 0
    with contextlib.suppress(OSError):  # an upload is renamed when it is whole
        for path in (entry, *entry.rglob("*")):
            status = path.stat()
            changed, size = max(changed, status.st_mtime), size + max(status.st_size, _BLOCK_BYTES)
    return (time.time() - changed if changed else 0), size


class _Refused(Exception):
    pass


class Quota:
    """Reads each request whole before Gradio does, which would write it to the disk as it comes."""

    def __init__(self, app: ASGIApp, scratch: Scratch) -> None:
        self._app, self._scratch = app, scratch
        self._used = self._arriving = self._uploaded = 0
        self._tidied = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        route = scope["path"].rstrip("/")
        if route.endswith(_UNUSED_ROUTES_THAT_WRITE):
            return await PlainTextResponse("Not found.", 404)(scope, receive, send)
        if route.endswith("/upload") or time.monotonic() - self._tidied > 2:
            self._tidied, before = time.monotonic(), self._uploaded
            measured = await run_in_threadpool(self._scratch.tidy)
            self._used = measured + self._uploaded - before  # an upload that ended meanwhile may have been missed
        if scope["method"] != "POST":
            return await self._app(scope, receive, send)
        body = bytearray()
        try:
            await self._read(Request(scope, receive), body, route.endswith("/upload"))
            unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

            async def replay() -> Message:
                return unread.pop() if unread else await receive()

            await self._app(scope, replay, send)
        except _Refused as refusal:
            await PlainTextResponse(str(refusal), 413)(scope, receive, send)
        except ClientDisconnect:
            pass
        finally:
            self._arriving -= len(body)
            if route.endswith("/upload"):  # in case the next one has measured the folder already
                self._used += len(body)
                self._uploaded += len(body)
        return None

    async def _read(self, request: Request, body: bytearray, is_upload: bool) -> None:
        refusal = None
        async for piece in request.stream():  # to its end, or the sender would never see the refusal
            if refusal:
                continue
            if len(body) + len(piece) > MOST_REQUEST_BYTES:
                refusal = f"A visitor may send at most {MOST_REQUEST_BYTES // 10**6} MB at a time."
            elif (self._used if is_upload else 0) + self._arriving + len(piece) > FULL_BYTES:
                refusal = "The room for visitors' files is full; old ones are cleared after an hour."
            else:
                body += piece
                self._arriving += len(piece)
        if refusal:
            raise _Refused(refusal)
        with contextlib.suppress(ValueError, RecursionError):
            json.loads(body, object_hook=_refuse_remote_file)


def _refuse_remote_file(data: dict[str, Any]) -> None:
    """Gradio would download it, whatever its size."""
    if str(data.get("path")).lower().startswith(("http://", "https://")):
        raise _Refused("A visitor's file must be uploaded, and cannot be given as a URL.")
