"""An image that a file of cases holds as base64 is stored once. Where the case's metadata had it, a mark stands."""

import base64
import contextlib
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

from toolboard.errors import InputError
from toolboard.records.image_files import from_data_url
from toolboard.records.images import Image, id_of

BASE64_STARTS = ("iVBORw0KGg", "/9j/", "UklGR")
_DEEPEST = 10
_MARK = re.compile(r"(data:[^,]{0,80},)?<image ([0-9a-f]{24})>")


def as_url(text: str) -> str:
    """Bare base64 becomes a data URL. Other text stays."""
    return f"data:;base64,{text}" if text.startswith(BASE64_STARTS) and "." not in text else text


def marked(value: Any, images: Sequence[Image]) -> Any:
    ids = {image.id for image in images}

    def mark(text: str) -> str:
        with contextlib.suppress(InputError):
            if (url := as_url(text)).startswith("data:") and (known := id_of(from_data_url(url))) in ids:
                return f"{text[: text.find(',') + 1]}<image {known}>"
        return text

    return _each_text(value, mark)


def without_files(value: Any, names: Collection[str] = ()) -> Any:
    """Without the content of any image's data URL, and without any path that ends in one of `names`."""

    def cut(text: str) -> str:
        if text.startswith("data:image/") and not _MARK.fullmatch(text):
            return text[: text.find(",") + 1]
        return "" if text.endswith(tuple(names)) else text

    return _each_text(value, cut)


def unmarked(value: Any, images: Sequence[Image]) -> Any:
    """As the file had it."""
    by_id = {image.id: image for image in images}

    def restore(text: str) -> str:
        if not (found := _MARK.fullmatch(text)) or not (image := by_id.get(found[2])):
            return text
        head = (found[1] or "").replace("data:;", f"data:image/{image.format};")
        return head + base64.b64encode(image.content()).decode()

    return _each_text(value, restore) if images else value


def has_own_images(inputs: dict[str, Any]) -> bool:
    """Whether an example has an input called `images` that was written as text. It then stays as it was written.

    Bytes and Pillow images are held as data URLs with no type.
    """
    return "images" in inputs and "data:;" not in str(inputs["images"])


def _each_text(value: Any, change: Callable[[str], str], depth: int = 0) -> Any:
    if isinstance(value, dict) and depth < _DEEPEST:
        return {key: _each_text(each, change, depth + 1) for key, each in value.items()}
    if isinstance(value, list) and depth < _DEEPEST:
        return [_each_text(each, change, depth + 1) for each in value]
    return change(value) if isinstance(value, str) else value
