"""An image for others to see: the same pixels, and none of its file's metadata, such as where a photo was taken."""

import base64
import io
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import PIL.Image

from toolboard.errors import InputError
from toolboard.records import Image
from toolboard.records.image_files import as_png, exif_of_orientation
from toolboard.records.image_marks import BASE64_STARTS
from toolboard.views.pictures import for_screen

MOST_PAGE_BYTES = 40_000_000
_SIDE_IN_A_PAGE = 1024
_SEGMENT = re.compile(rb"\xff([^\x00\x01\xd0-\xd8\xff])")
"""Starts each part of a JPEG file. No such pair stands in its compressed pixels."""
_DIGIT, _BREAK = "[A-Za-z0-9+/]", r"(?:\r?\n|(?:\\{1,16}[rn]){1,2})"
_BASE64 = re.compile(
    rf"(?:data:image/[\w.+-]{{1,20}};base64,|{'|'.join(BASE64_STARTS)})"
    rf"{_DIGIT}{{12,}}(?:(?:{_BREAK}{_DIGIT}{{40,}})+(?:{_BREAK}{_DIGIT}+)?)?=*"
)
"""An image's file in a text, whole or cut short, on one line or wrapped."""
_END, _JFIF, _ADOBE, _COMMENT = 0xD9, 0xE0, 0xEE, 0xFE


def stripped(image: Image) -> bytes:
    """A file in the image's own format."""
    if image.format == "jpeg":
        return _bare_jpeg(image.content())
    if image.format == "png":
        return as_png(image.pixels())
    image.pixels().save(file := io.BytesIO(), "WEBP", lossless=True, method=1)
    return file.getvalue()


def stripped_url(image: Image) -> str:
    return f"data:image/{image.format};base64,{base64.b64encode(stripped(image)).decode()}"


def without_image_data(text: str) -> str:
    """A function or a tool may repeat an image's file as base64, and its metadata with it."""
    return _BASE64.sub("[image]", text)


def copy_images(images: Iterable[Image], folder: Path) -> None:
    """Each keeps its id, so that the copy of a run still pairs with others on the same cases."""
    for image in images:
        if not (copy := folder / image.file_name).exists():
            folder.mkdir(exist_ok=True)
            copy.write_bytes(stripped(image))


def for_a_page(images: Mapping[str, Image]) -> dict[str, str]:
    """Data URLs by id, as far as they fit and their files are there."""
    urls, size = {}, 0
    for key, image in images.items():
        try:
            urls[key] = f"data:image/webp;base64,{base64.b64encode(for_screen(image, _SIDE_IN_A_PAGE)).decode()}"
        except InputError:
            continue
        if (size := size + len(urls[key])) > MOST_PAGE_BYTES:
            break
    return urls


def _bare_jpeg(content: bytes) -> bytes:
    """Saving it again would change its pixels, so its parts are copied. Of its EXIF, only which way is up stays."""
    with PIL.Image.open(io.BytesIO(content), formats=["JPEG"]) as opened:
        kept = [b"\xff\xd8", _segment(0xE1, exif_of_orientation(opened))]
    position, is_in_scan = 2, False
    while found := _SEGMENT.search(content, position):
        if is_in_scan:
            kept.append(content[position : found.start()])
        if (kind := found[1][0]) == _END:  # a phone may add a video, or more pictures
            break
        position = found.end() + max(2, int.from_bytes(content[found.end() : found.end() + 2]))
        body, is_in_scan = content[found.end() + 2 : position], kind == 0xDA
        if kind == _JFIF and body.startswith(b"JFIF\0"):  # this and Adobe's say how to read the colours
            kept.append(_segment(kind, body[:12] + b"\0\0"))
        elif kind == _ADOBE and body.startswith(b"Adobe"):
            kept.append(_segment(kind, body[:12]))
        elif not _JFIF <= kind <= _COMMENT:
            kept.append(_segment(kind, body))
    else:
        kept.append(content[position:] if is_in_scan else b"")
    return b"".join([*kept, b"\xff\xd9"])


def _segment(kind: int, body: bytes) -> bytes:
    return bytes([0xFF, kind]) + (len(body) + 2).to_bytes(2) + body
