"""Images in a page. The markup holds only an address, so a log that is drawn again and again stays small.

The app serves what an address stands for. The exported page collects the images that it draws, and holds each once.
"""

import contextlib
import hmac
import io
import secrets
import threading
from collections.abc import Iterator, Sequence
from contextvars import ContextVar

from toolboard.records import Image
from toolboard.views.markup import Html, join, tag

ROUTE = "toolboard-images"
SMALL, LARGE = 720, 2400
"""Pixels along the longer side."""

_MOST_SHOWN = 24
_MOST_HELD_BYTES = 200_000_000
_SECRET = secrets.token_bytes(16)
_collected: ContextVar[dict[str, Image] | None] = ContextVar("collected", default=None)


class _Drawn:
    """The images that pages have shown of late. An address cannot be guessed, even by someone who has the file."""

    def __init__(self) -> None:
        self._images: dict[str, tuple[Image, int]] = {}
        """Each with the memory that it takes."""
        self._held, self._lock = 0, threading.Lock()

    def add(self, image: Image) -> str:
        key = hmac.digest(_SECRET, image.id.encode(), "sha256").hex()[:24]
        weight = 10_000 + (0 if image.path else image.size)
        with self._lock:
            self._drop(key)
            self._images[key] = image, weight
            self._held += weight
            while self._held > _MOST_HELD_BYTES:
                self._drop(next(iter(self._images)))
        return key

    def find(self, key: str) -> Image | None:
        return self._images.get(key, (None, 0))[0]

    def _drop(self, key: str) -> None:
        self._held -= self._images.pop(key, (None, 0))[1]


drawn = _Drawn()


def pictures(images: Sequence[Image], kind: str = "") -> Html:
    if not images:
        return Html()
    more = len(images) > _MOST_SHOWN and tag("small", f"and {len(images) - _MOST_SHOWN} more")
    return tag(f"div.tb-pictures.{kind}", map(_picture, images[:_MOST_SHOWN]), more)


def thumbnail(images: Sequence[Image]) -> Html:
    """For a button in a list, where many cases may have the same question."""
    return join(_picture(image, "tb-thumbnail") for image in images[:1])


def _picture(image: Image, kind: str = "") -> Html:
    about = {"alt": image.name or "An image", "title": image.name or None}
    if (collected := _collected.get()) is not None:
        collected[image.id] = image
        return tag(f"img.{kind}", data_image=image.id, **about)
    address = f"{ROUTE}/{drawn.add(image)}"
    shown = tag(f"img.{kind}", src=address, loading="lazy", **about)
    return shown if kind else tag("a", shown, href=f"{address}?large", target="_blank")


@contextlib.contextmanager
def collecting() -> Iterator[dict[str, Image]]:
    """Meanwhile an image is drawn with its id and no address, and is added to the dict."""
    token = _collected.set(collected := dict[str, Image]())
    try:
        yield collected
    finally:
        _collected.reset(token)


def for_screen(image: Image, side: int) -> bytes:
    """A WebP file, with no metadata. Raises `InputError`."""
    picture, file = image.pixels(), io.BytesIO()
    picture.thumbnail((side, side))
    picture.save(file, "WEBP", quality=85, method=2)
    return file.getvalue()
