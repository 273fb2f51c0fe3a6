"""Reading, checking and decoding PNG, JPEG and WebP files. Each refusal is an `InputError` that names the image."""

import base64
import contextlib
import io
import struct
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import PIL.Image

from toolboard.errors import InputError

MAX_BYTES = 30_000_000
MAX_PIXELS = 64_000_000
SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".webp")

_FORMATS = {"PNG": "png", "JPEG": "jpeg", "MPO": "jpeg", "WEBP": "webp"}
"""A phone's JPEG may hold further pictures, and is then an MPO."""
_ORIENTATION = 0x0112
_TURN = PIL.Image.Transpose
_UPRIGHT = {2: _TURN.FLIP_LEFT_RIGHT, 3: _TURN.ROTATE_180, 4: _TURN.FLIP_TOP_BOTTOM, 5: _TURN.TRANSPOSE}
_UPRIGHT |= {6: _TURN.ROTATE_270, 7: _TURN.TRANSVERSE, 8: _TURN.ROTATE_90}
_DAMAGE = (OSError, SyntaxError, ValueError, EOFError, struct.error)
_MOST_REMEMBERED = 100_000
_whole: dict[str, str] = {}
"""The format of each file that has been decoded, by its hash."""


@dataclass
class _Allowance:
    pixels: int
    refusal: str


_allowance: ContextVar[_Allowance | None] = ContextVar("allowance", default=None)


@contextlib.contextmanager
def checking_at_most(pixels: int, refusal: str) -> Iterator[None]:
    """Bounds the time that is spent on new images, as a tiny file can take a second to decode."""
    token = _allowance.set(_Allowance(pixels, refusal))
    try:
        yield
    finally:
        _allowance.reset(token)


def looks_like_one(content: bytes) -> bool:
    return content.startswith((b"\x89PNG\r\n", b"\xff\xd8\xff")) or content[:4] + content[8:12] == b"RIFFWEBP"


def read(path: Path, name: str, is_own_copy: bool = False) -> bytes:
    try:
        if not path.is_file():
            raise InputError(f"{_the(name)} is missing; check its path.")
        if not is_own_copy:
            _check_bytes(path.stat().st_size, name)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{_the(name)} cannot be read: {error.strerror}.") from error


def from_data_url(url: str) -> bytes:
    head, _, data = url.partition(",")
    with contextlib.suppress(ValueError):
        if head.lower().endswith(";base64"):
            return base64.b64decode("".join(data.split()) + "==")
    raise InputError("An image's data URL is broken; it should be data:image/png;base64, and then the file.")


def check(content: bytes, known_as: str, name: str) -> Any:
    """Its format. Only decoding it shows that a file is whole, so that is done once for each content."""
    if known_as not in _whole:
        _check_bytes(len(content), name)
        with _opened(content, name) as opened:
            if allowance := _allowance.get():
                allowance.pixels -= opened.width * opened.height
                if allowance.pixels < 0:
                    raise InputError(allowance.refusal)
            opened.draft(None, (1, 1))  # a JPEG is read to its end, at an eighth of its size
            opened.load()
            if len(_whole) >= _MOST_REMEMBERED:
                _whole.clear()
            _whole[known_as] = found = _FORMATS[opened.format or ""]
            return found
    return _whole[known_as]


def pixel_count(content: bytes) -> int:
    """From the header alone."""
    with _opened(content, "") as opened:
        return opened.width * opened.height


def decoded(content: bytes, name: str) -> PIL.Image.Image:
    with _opened(content, name) as opened:
        return flattened(opened, name)


def flattened(image: PIL.Image.Image, name: str = "") -> PIL.Image.Image:
    """Upright, in RGB, on white, and with no metadata."""
    _check_pixels(image, name)
    with _refusing(name):
        image.load()
        turn = _UPRIGHT.get(orientation(image))
        image = _in_8_bits(image) if image.mode.startswith("I") else image
        flat = PIL.Image.new("RGB", image.size, "white")
        layer = image.convert("RGBA" if image.has_transparency_data else "RGB")
        flat.paste(layer, mask=layer if layer.mode == "RGBA" else None)
        return flat if turn is None else flat.transpose(turn)


def orientation(image: PIL.Image.Image) -> int:
    """As EXIF numbers it. Viewers show a picture with damaged EXIF as it is stored, and so do we."""
    with contextlib.suppress(*_DAMAGE):
        found = image.getexif().get(_ORIENTATION)
        return found if isinstance(found, int) and found in _UPRIGHT else 1
    return 1


def exif_of_orientation(image: PIL.Image.Image) -> bytes:
    exif = PIL.Image.Exif()
    exif[_ORIENTATION] = orientation(image)
    return exif.tobytes()


def as_png(image: PIL.Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=3)
    return file.getvalue()


def _in_8_bits(grey: PIL.Image.Image) -> PIL.Image.Image:
    """Pillow would cut every value off at 255, which leaves a 16-bit scan white."""
    deep = grey.convert("I")
    if grey.mode == "I" and deep.getextrema()[1] <= 255:  # type: ignore[operator]
        return deep.convert("L")
    shallow = deep.point([level >> 8 for level in range(65536)], "L")
    if isinstance(clear := shallow.info.pop("transparency", None), int):
        shallow.putalpha(deep.point([0 if level == clear else 255 for level in range(65536)], "L"))
    return shallow


@contextlib.contextmanager
def _opened(content: bytes, name: str) -> Iterator[PIL.Image.Image]:
    """Its header has been read, and nothing else."""
    with _refusing(name), PIL.Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "WEBP")) as opened:
        _check_pixels(opened, name)
        yield opened


@contextlib.contextmanager
def _refusing(name: str) -> Iterator[None]:
    try:
        yield
    except PIL.Image.DecompressionBombError as error:
        raise _enormous(name) from error
    except PIL.UnidentifiedImageError as error:
        raise InputError(f"{_the(name)} is broken, or is not a PNG, JPEG or WebP file.") from error
    except _DAMAGE as error:
        raise InputError(f"{_the(name)} is broken ({error}); save it again.") from error


def _check_bytes(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{_the(name)} is over the limit of {MAX_BYTES // 10**6} MB; save a smaller one.")


def _check_pixels(image: PIL.Image.Image, name: str) -> None:
    if image.width * image.height > MAX_PIXELS:
        raise _enormous(name)
    if not image.width * image.height:
        raise InputError(f"{_the(name)} has no pixels.")


def _enormous(name: str) -> InputError:
    return InputError(f"{_the(name)} is over the limit of {MAX_PIXELS // 10**6} million pixels; save a smaller one.")


def _the(name: str) -> str:
    return f"The image {name[:200]}" if name else "An image"
