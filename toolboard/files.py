"""Files outside the package: reading text, and writing a file whole."""

import contextlib
import io
import json
import os
import secrets
import sys
import time
from pathlib import Path
from typing import Any

from toolboard.errors import InputError

MAX_FILE_BYTES = 100_000_000
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp1251", "cp932", "gb18030")
"""With more to choose from, a short file in Windows-1252 is too often taken for another."""
_PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 1, 2)
"""Seconds between tries to replace a file on Windows."""


def builtin_folder(name: str) -> Path:
    """`benchmarks`, `models` or `results/reference`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    packaged = package / "builtin" / name
    return packaged if packaged.is_dir() else package.parent / name


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "toolboard"


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path.name} is over the limit of {MAX_FILE_BYTES // 10**6} MB; split it.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}); check the path.") from error


def read_text(path: Path) -> str:
    """The text of a file in any of `ENCODINGS`, with any line ends."""
    import chardet

    data = read_bytes(path)
    encoding = chardet.detect(data, max_bytes=MAX_FILE_BYTES, include_encodings=ENCODINGS)["encoding"]
    if encoding:
        with contextlib.suppress(UnicodeError):
            return io.TextIOWrapper(io.BytesIO(data), encoding).read()
    raise InputError(f"{path.name} is not a text file; save it as UTF-8.")


def read_json_lines(path: Path) -> list[dict[str, Any]]:
    """An object from each line that is not blank. Raises `InputError`, naming the line."""
    rows = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            try:
                rows.append(json.loads(line))
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"{path.name}, line {number}, is not JSON ({getattr(error, 'msg', error)})."
                ) from error
            if not isinstance(rows[-1], dict):
                raise InputError(f"{path.name}, line {number}, is not a JSON object; put one on each line.")
    return rows


def write_whole(path: Path, text: str | bytes) -> None:
    """A reader sees the old file or the new one, never a part."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with draft.open("wb") as file:
            file.write(text.encode(errors="replace") if isinstance(text, str) else text)
            file.flush()
            os.fsync(file.fileno())
        _replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _replace(draft: Path, path: Path) -> None:
    """Windows refuses while anyone has the file open. A tab or a virus scanner soon lets go, so it is tried again."""
    for pause in _PAUSES if sys.platform == "win32" else ():
        with contextlib.suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(pause)
    draft.replace(path)


def write_output(path: Path, text: str) -> None:
    """To a file that the user named."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, text)
    except (OSError, ValueError) as error:
        may_be_open = sys.platform == "win32" and isinstance(error, PermissionError) and path.is_file()
        advice = "close any program that has it open" if may_be_open else "choose another place"
        raise InputError(f"Cannot write {path} ({getattr(error, 'strerror', error)}); {advice}.") from error
