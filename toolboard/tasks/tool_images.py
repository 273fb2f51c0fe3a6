"""The images in what a tool returns. The model is shown them, and the text has a mark where each stood."""

import re
from dataclasses import dataclass
from typing import Any

import PIL.Image

from toolboard.errors import InputError
from toolboard.records import Image
from toolboard.records.image_files import looks_like_one
from toolboard.records.messages import image_of_part, listed
from toolboard.tasks.values import UnfitValue

MOST_IMAGES = 20
MARK = "[image]"
_DEEPEST = 4
_MOST_ITEMS = 100_000
_A_FILE = re.compile(r"data:[^,]*;base64,[\w+/\s]{24}")
"""A record of a page may have the type `image` too, and a name or an object as its `data`."""


@dataclass(frozen=True)
class WithImages:
    """A result whose text has its marks already."""

    text: str
    images: list[str]


def take_images(result: Any, tool: str) -> tuple[Any, list[Image]]:
    """The result without them, and the images. A list of nothing but texts and images becomes one text."""
    images: list[Image] = []
    left = _MOST_ITEMS

    def without(value: Any, depth: int) -> Any:
        if (given := _image_in(value)) is not None:
            if len(images) == MOST_IMAGES:
                raise UnfitValue(f"The tool {tool} returned over the limit of {MOST_IMAGES} images at once.")
            try:
                images.append(Image.of(given))
            except InputError as error:
                raise UnfitValue(f"The tool {tool} returned an image that cannot be shown. {error}") from error
            return MARK
        if depth == _DEEPEST or not isinstance(value, dict | list | tuple):
            return value
        nonlocal left
        if (left := left - len(value)) < 0:  # it may hold itself, many times over
            return value
        if isinstance(value, dict):
            return {key: without(each, depth + 1) for key, each in value.items()}
        return [without(each, depth + 1) for each in value]

    if isinstance(result, WithImages):
        without([{"type": "image", "url": url} for url in result.images], 0)
        return result.text, images
    rest = without(result, 0)
    if not images:
        return result, []
    parts = [
        each.get("text") if isinstance(each, dict) and each.get("type") == "text" else each for each in listed(rest)
    ]
    return "\n".join(map(str, parts)) if all(isinstance(each, str) for each in parts) else rest, images


def _image_in(value: Any) -> Any:
    """A path or a URL is only ever text, since a model may have chosen it."""
    if isinstance(value, Image | PIL.Image.Image) or (isinstance(value, bytes) and looks_like_one(value)):
        return value
    given = image_of_part(value)
    is_whole = isinstance(given, PIL.Image.Image) or (isinstance(given, str) and _A_FILE.match(given))
    return given if is_whole else None
