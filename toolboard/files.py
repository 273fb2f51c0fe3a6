"""Files outside the package: reading text, loading Python, and writing a file whole."""

import contextlib
import hashlib
import importlib.util
import inspect
import io
import json
import os
import secrets
import sys
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from toolboard.errors import InputError, describe

MAX_FILE_BYTES = 100_000_000
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp1251", "cp932", "gb18030")
"""With more to choose from, a short file in Windows-1252 is too often taken for another."""


def builtin_folder(name: str) -> Path:
    """`benchmarks`, `models` or `results/reference`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    packaged = package / "builtin" / name
    return packaged if packaged.is_dir() else package.parent / name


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


def import_path(path: Path) -> ModuleType:
    """Runs a Python file, or a folder with an `__init__.py`, afresh. It may import the files beside it."""
    path = path.resolve()
    entry = path / "__init__.py" if path.is_dir() else path
    name = f"toolboard_user_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, entry)
    if not entry.is_file() or spec is None:
        raise InputError(f"There is no Python file at {entry}; check the path.")
    if path.is_file() and path.parent != builtin_folder("benchmarks").resolve() and str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        # Compiled here, because the bytecode cache misses an edit made within the same second.
        exec(compile(entry.read_bytes(), str(entry), "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(entry)]
        where = f"{path.name}, line {lines[-1]}" if lines else path.name
        raise InputError(f"{where} could not be loaded: {describe(error)}") from error
    return module


def import_function(reference: str) -> Callable[..., Any]:
    """From FILE.py:NAME."""
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py"):
        raise InputError(f"{reference!r} should name a file and a function in it, as in mine.py:build.")
    function = getattr(import_path(Path(file).expanduser()), name, None)
    if not callable(function) and not hasattr(function, "evaluate_run"):
        raise InputError(f"{Path(file).name} has no function called {name!r}; check the name after the colon.")
    return function  # type: ignore[no-any-return]


def source_of(function: object) -> str:
    """Something that changes when the function's code does."""
    if isinstance(function, partial):
        return source_of(function.func)
    with contextlib.suppress(OSError, TypeError):
        return inspect.getsource(
            function if inspect.isroutine(function) or inspect.isclass(function) else type(function)
        )
    code = getattr(function, "__code__", None)  # typed at a prompt
    return repr((code.co_code, [each for each in code.co_consts if not inspect.iscode(each)])) if code else ""


def write_whole(path: Path, text: str) -> None:
    """A reader sees the old file or the new one, never a part."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with draft.open("w", encoding="utf-8", errors="replace", newline="\n") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_output(path: Path, text: str) -> None:
    """To a file that the user named."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, text)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot write {path} ({getattr(error, 'strerror', error)}); choose another place.") from error
