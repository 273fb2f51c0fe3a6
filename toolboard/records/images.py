"""An image, known by its content. The record is small and is stored as JSON; the file itself travels beside it.

Every reader of an image goes through `pixels`, so each model and each page sees the same upright RGB picture.
"""

import base64
import hashlib
import io
import os
from pathlib import Path
from typing import Any, Self

import PIL.Image
import PIL.ImageOps
from pydantic import Field, PrivateAttr

from toolboard.errors import InputError
from toolboard.records.base import Record

MAX_BYTES = 30_000_000
MAX_PIXELS = 64_000_000
FORMATS = ("PNG", "JPEG", "WEBP")


class Image(Record):
    id: str = Field(pattern=r"^[0-9a-f]{24}$")
    """A hash of the file, or of the pixels of one that was drawn."""
    name: str = ""
    _source: Path | bytes | None = PrivateAttr(default=None)

    @classmethod
    def of(cls, given: "str | os.PathLike[str] | bytes | PIL.Image.Image | Image", name: str = "") -> "Image":
        """From a path, a file's bytes or a Pillow image. Raises `InputError`."""
        if isinstance(given, Image):
            return given
        if isinstance(given, PIL.Image.Image):
            drawn = _flattened(given)
            return cls(id=_hash(repr(drawn.size).encode() + drawn.tobytes()), name=name).found_at(_as_png(drawn))
        source = given if isinstance(given, bytes) else Path(given)
        name = name or (source.name if isinstance(source, Path) else "")
        content = _read(source, name)
        _open(content, name).close()
        return cls(id=_hash(content), name=name).found_at(source if isinstance(source, bytes) else source.resolve())

    def found_at(self, source: Path | bytes) -> Self:
        """This image, with its file."""
        copy = self.model_copy()
        copy._source = source
        return copy

    def content(self) -> bytes:
        """The file as it was given, with its metadata."""
        if self._source is None:
            raise InputError(f"The file of the image {self.name or self.id} is missing.")
        return _read(self._source, self.name)

    def pixels(self) -> PIL.Image.Image:
        """Upright, in RGB, on white, and with no metadata."""
        with _open(self.content(), self.name) as opened:
            try:
                return _flattened(opened)
            except (OSError, SyntaxError, ValueError) as error:
                raise InputError(f"The image {self.name} is broken: {error}.") from error

    def data_url(self) -> str:
        """The form that model servers take."""
        return f"data:image/png;base64,{base64.b64encode(_as_png(self.pixels())).decode()}"

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, Image) and (self.id, self.name) == (other.id, other.name)

    def __hash__(self) -> int:
        return hash(self.id)


def _read(source: Path | bytes, name: str) -> bytes:
    try:
        if (len(source) if isinstance(source, bytes) else source.stat().st_size) > MAX_BYTES:
            raise InputError(f"The image {name} is over {MAX_BYTES // 1_000_000} MB; save a smaller one.")
        return source if isinstance(source, bytes) else source.read_bytes()
    except OSError as error:
        raise InputError(f"The image {name} cannot be read: {error.strerror}.") from error


def _open(content: bytes, name: str) -> PIL.Image.Image:
    """Reads the header alone."""
    enormous = InputError(f"The image {name} has over {MAX_PIXELS // 1_000_000} million pixels; save a smaller one.")
    try:
        opened = PIL.Image.open(io.BytesIO(content), formats=FORMATS)
    except PIL.Image.DecompressionBombError as error:
        raise enormous from error
    except OSError as error:
        raise InputError(f"The image {name} is broken, or is not a PNG, JPEG or WebP file.") from error
    if opened.width * opened.height > MAX_PIXELS:
        raise enormous
    return opened


def _flattened(image: PIL.Image.Image) -> PIL.Image.Image:
    layer = PIL.ImageOps.exif_transpose(image).convert("RGBA")
    flat = PIL.Image.new("RGB", layer.size, "white")
    flat.paste(layer, mask=layer)
    return flat


def _as_png(image: PIL.Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
