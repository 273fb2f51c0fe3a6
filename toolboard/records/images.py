"""An image, known by its content. The record is small and is stored as JSON; the file itself travels beside it.

Every reader of an image goes through `pixels`, so each model and each page sees the same upright RGB picture.
"""

import base64
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Self

import PIL.Image
from pydantic import BaseModel, Field, PrivateAttr, ValidationInfo, model_validator

from toolboard.errors import InputError
from toolboard.records import image_files
from toolboard.records.base import Record
from toolboard.records.image_paths import locate

STORED_IN = "images"
"""In the context of a validation: the folder that holds the files of the records that are being read."""


class Image(Record):
    id: str = Field(pattern=r"^[0-9a-f]{24}$")
    """A hash of the file, or of the pixels of one that was drawn."""
    name: str = ""
    format: Literal["png", "jpeg", "webp"] = "png"
    _source: Path | bytes | None = PrivateAttr(default=None)
    _may_change: bool = PrivateAttr(default=False)
    """Its file is the user's own, and not a copy of ours."""

    @classmethod
    def of(cls, given: "str | os.PathLike[str] | bytes | PIL.Image.Image | Image", name: str = "") -> "Image":
        """From a path, a data URL, a file's bytes or a Pillow image. Raises `InputError`."""
        if isinstance(given, Image):
            return given
        if isinstance(given, PIL.Image.Image):
            drawn = image_files.flattened(given, name)
            content = image_files.as_png(drawn)
            return cls(id=id_of(repr(drawn.size).encode() + drawn.tobytes()), name=name).found_at(content)
        if isinstance(given, str) and given[:5].lower() == "data:":
            given = image_files.from_data_url(given)
        if isinstance(given, bytes):
            return cls._checked(given, name, name).found_at(given)
        if not isinstance(given, str | os.PathLike):
            raise InputError(f"An image is a path, a file's bytes or a Pillow image, and not {str(given)[:40]!r}.")
        written = os.fspath(given)
        path = locate(written)
        image = cls._checked(image_files.read(path, written), name or path.name, name or written)
        image._source, image._may_change = path, True
        return image

    @classmethod
    def _checked(cls, content: bytes, name: str, called: str) -> "Image":
        return cls(id=(known := id_of(content)), name=name, format=image_files.check(content, known, called))

    @model_validator(mode="after")
    def _find_its_file(self, info: ValidationInfo) -> Self:
        if info.context and STORED_IN in info.context:
            self._source = info.context[STORED_IN] / self.file_name
        return self

    @property
    def file_name(self) -> str:
        """Of a run's copy."""
        return f"{self.id}.{self.format}"

    def found_at(self, source: Path | bytes) -> Self:
        """This image, with a copy of its file."""
        copy = self.model_copy()
        copy.move_to(source)
        return copy

    def move_to(self, source: Path | bytes) -> None:
        """For a record that has come from another machine, or is about to go to one."""
        self._source, self._may_change = source, False

    @property
    def path(self) -> Path | None:
        return self._source if isinstance(self._source, Path) else None

    @property
    def size(self) -> int:
        """Bytes of its file."""
        return self._source.stat().st_size if isinstance(self._source, Path) else len(self._source or b"")

    def content(self) -> bytes:
        """The file as it was given, with its metadata."""
        called = self.name or self.id
        if self._source is None:
            raise InputError(f"The file of the image {called} is missing.")
        if isinstance(self._source, bytes):
            return self._source
        content = image_files.read(self._source, called, is_own_copy=not self._may_change)
        if self._may_change and id_of(content) != self.id:
            raise InputError(f"The image {called} has changed since it was read; start again.")
        return content

    def pixels(self) -> PIL.Image.Image:
        """Upright, in RGB, on white, and with no metadata."""
        return image_files.decoded(self.content(), self.name)

    def data_url(self) -> str:
        """The form that model servers take."""
        return f"data:image/png;base64,{base64.b64encode(image_files.as_png(self.pixels())).decode()}"

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, Image) and (self.id, self.name) == (other.id, other.name)

    def __hash__(self) -> int:
        return hash(self.id)


def read_image(given: Any, context: Any = None) -> Image:
    """What was stored is only ever a record, so that no run folder can name a file elsewhere."""
    is_stored = isinstance(given, dict) or (context and STORED_IN in context)
    return Image.model_validate(given, context=context) if is_stored else Image.of(given)


def images_in(value: Any) -> Iterator[Image]:
    """At any depth of records, lists and dicts. One that is there twice comes twice."""
    if isinstance(value, Image):
        yield value
    elif isinstance(value, BaseModel | dict):
        yield from images_in(list((value if isinstance(value, dict) else vars(value)).values()))
    elif isinstance(value, list | tuple):
        for each in value:
            if not isinstance(each, str | int | float | None):
                yield from images_in(each)


def with_images(message: dict[str, Any], images: Any) -> dict[str, Any]:
    """A message with none has no such key, so that it is hashed and sent as plain text is."""
    return {**message, "images": list(images)} if images else message


def id_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
