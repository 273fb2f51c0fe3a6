"""An entrant's resolution and tiling, and the picture that a model is given under them."""

import base64
import functools
import hashlib
from dataclasses import dataclass

import PIL.Image

from toolboard.errors import InputError
from toolboard.records import Entrant, Settings, image_files
from toolboard.records.images import Image
from toolboard.records.options import Tiles

LONGEST_EDGE = 1024
"""Unless a size is chosen, a larger image is shrunk to this, and a smaller one is left as it is."""


@dataclass(frozen=True)
class Viewing:
    size: int | None = None
    """Of the longest edge, in pixels."""
    tiles: Tiles = "auto"

    @classmethod
    def of(cls, chosen: Entrant | Settings) -> "Viewing":
        return cls(chosen.image_size, chosen.image_tiles)

    def picture(self, image: Image) -> PIL.Image.Image:
        pixels = image.pixels()
        longest = max(pixels.size)
        scale = (self.size or min(longest, LONGEST_EDGE)) / longest
        width, height = (max(1, round(edge * scale)) for edge in pixels.size)
        return pixels.resize((width, height), PIL.Image.Resampling.LANCZOS)

    def first_token(self, image: Image) -> int:
        """A number that stands for the picture in a prefix cache. It is far below any word's, as are those after it."""
        digest = hashlib.sha256(f"{image.id} {self.size} {self.tiles}".encode()).digest()
        return -(int.from_bytes(digest[:8]) >> 2) - 2**32

    def refuse_tiles(self, model: str) -> None:
        if self.tiles != "auto":
            raise InputError(f"The server of {model} decides how images are tiled; leave --image-tiles out.")


@dataclass(frozen=True)
class Png:
    size: tuple[int, int]
    base64: str


@functools.lru_cache(32)
def as_png(image: Image, viewing: Viewing) -> Png:
    """For a server, which is sent it again at every step."""
    picture = viewing.picture(image)
    return Png(picture.size, base64.b64encode(image_files.as_png(picture)).decode())


class Blind(InputError):
    """A model cannot see images."""


def blind(model: str, why: str = "", advice: str = "choose a vision model, such as smolvlm-256m") -> Blind:
    return Blind(f"{model} cannot see images{f', as {why}' if why else ''}; {advice}.")
