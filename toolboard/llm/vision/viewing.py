"""An entrant's resolution and tiling, and the picture that a model is given under them."""

from dataclasses import dataclass

import PIL.Image

from toolboard.errors import InputError
from toolboard.records import Entrant, Settings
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


def blind(model: str, why: str = "", advice: str = "choose a vision model, such as smolvlm-256m") -> InputError:
    return InputError(f"{model} cannot see images{f', as {why}' if why else ''}; {advice}.")
