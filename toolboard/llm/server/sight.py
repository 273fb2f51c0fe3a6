"""Finds out whether a server passes images on to its model. Some drop them without a word, or keep only one."""

import secrets
import threading
from collections.abc import Callable
from threading import Event

import PIL.Image

from toolboard.llm.chat import Completion, Message, Request
from toolboard.llm.server.connection import Rejected
from toolboard.llm.vision.viewing import blind
from toolboard.records.images import Image

_EDGE = 448
_FEWEST_TOKENS = 24
"""An image of that size takes more in any model. A server's note that one was left out takes fewer."""


class Sight:
    def __init__(
        self, model: str, ask: Callable[[Request], Completion], count: Callable[[Request], int | None]
    ) -> None:
        self._model, self._ask, self._count = model, ask, count
        self._lock = threading.Lock()
        self._found: dict[bool, str] = {}
        """Why it does not see, for one image in the last turn and for any other arrangement."""

    def check(self, several: bool, cancel: Event) -> None:
        """Raises `InputError`. The server is asked only once."""
        with self._lock:
            for kind in (False, True) if several else (False,):
                if kind not in self._found:
                    self._found[kind] = self._loses_some(cancel) if kind else self._loses_one(cancel)
                if why := self._found[kind]:
                    raise blind(self._model, why, "serve a vision model, with its projector if it has one")

    def _loses_one(self, cancel: Event) -> str:
        try:
            if (self._added_by([1], cancel) or 0) >= _FEWEST_TOKENS:
                return ""
            # Not every server counts tokens, or those of an image.
            for colour in ("red", "blue"):
                asked = {"role": "user", "content": "Name this image's colour.", "images": [_square(colour)]}
                if colour not in self._ask(Request([asked], max_tokens=32, cancel=cancel)).text.lower():
                    return "its server counts no tokens for a test image, and the model cannot name that image's colour"
        except Rejected as error:
            return f"its server refuses them ({error.said[:200]})"
        return ""

    def _loses_some(self, cancel: Event) -> str:
        try:
            one, three = self._added_by([1], cancel), self._added_by([2, 1], cancel)
        except Rejected:  # a limit that is refused aloud will be so for a case too
            return ""
        is_short = one and three is not None and one >= _FEWEST_TOKENS and three < 2.5 * one
        return "its server drops some when there are several, or when they are in earlier turns" if is_short else ""

    def _added_by(self, images_a_turn: list[int], cancel: Event) -> int | None:
        def count(with_images: bool) -> int | None:
            turns: list[Message] = []
            for images in images_a_turn:
                # Both are random, as some servers count only what is not in their cache.
                text = f"{secrets.randbelow(10**9):09d}"
                squares = [_square(f"#{secrets.token_hex(3)}") for _ in range(images if with_images else 0)]
                turns += [
                    {"role": "user", "content": text, "images": squares},
                    {"role": "assistant", "content": "OK."},
                ]
            return self._count(Request(turns[:-1], cancel=cancel))

        without, shown = count(False), count(True)
        return None if without is None or shown is None else shown - without


def _square(colour: str) -> Image:
    return Image.of(PIL.Image.new("RGB", (_EDGE, _EDGE), colour))
