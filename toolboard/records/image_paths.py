"""Which file an image's path means. It starts from the file that names it; an upload reaches only its own folder."""

import contextlib
import os
import re
import sys
import traceback
import unicodedata
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path, PurePath, PureWindowsPath

from toolboard.errors import InputError

UPLOADS = ".uploads"
"""A folder of this name holds a folder for each upload."""

HOMES: dict[str, Path] = {}
"""The folder of each Python file of the user's that has been loaded, by the name of its module."""


class _Upload:
    """A path is only ever matched against the list of its files, so none can lead out of it.

    A browser sends files without their folders, and a zip may add one. So the end of a path is enough, if it is clear.
    """

    def __init__(self, root: Path, folder: Path) -> None:
        self._root, self._folder = root, folder
        self._meant: dict[Path, tuple[str, ...]] = {}

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        files: dict[str, list[Path]] = {}
        for folder, _, names in os.walk(self._root):  # which follows no link
            for file in (file for name in names if not (file := Path(folder, name)).is_symlink()):
                files.setdefault(_backwards(file)[0], []).append(file)
        return files

    def find(self, written: str) -> Path:
        path = PureWindowsPath(written)
        wanted = _backwards(path)
        alike = self._by_name.get(wanted[0], []) if wanted else []
        if not path.anchor and (exact := Path(os.path.normpath(self._folder.joinpath(*path.parts)))) in alike:
            alike, wanted = [exact], _backwards(exact.relative_to(self._root))
        ends = {file: _backwards(file.relative_to(self._root)) for file in alike}
        fitting = [file for file, end in ends.items() if end[: len(wanted)] == wanted[: len(end)]]
        if not fitting:
            raise InputError(f"The image {written[:200]} is not among the uploaded files; upload it with the cases.")
        if len(fitting) > 1 or self._meant.setdefault(fitting[0], wanted) != wanted:
            raise InputError(
                f"Several images are called {path.name}; upload a zip that has the folders which the cases name."
            )
        return fitting[0]


_naming: ContextVar[Path | _Upload | None] = ContextVar("naming", default=None)


@contextlib.contextmanager
def named_by(file: Path) -> Iterator[None]:
    """While a file of cases is read."""
    file = Path(os.path.abspath(file))  # noqa: PTH100
    root = next((each for each in file.parents if each.parent.name == UPLOADS), None)
    token = _naming.set(_Upload(root, file.parent) if root else file.parent)
    try:
        yield
    finally:
        _naming.reset(token)


def locate(written: str) -> Path:
    if re.match(r"(?i)(?!file:)[a-z][a-z0-9+.-]+://", written):
        raise InputError(f"The image {written[:80]} is a URL, and none is fetched; download it, and give its path.")
    if "\0" in written or len(written) > 1000:
        raise InputError(f"{written[:40]!r} is not the path of an image.")
    place, plain = _naming.get() or _callers_folder(), re.sub(r"(?i)^file://", "", written)
    if isinstance(place, _Upload):
        return place.find(plain)
    spellings = [place / os.path.expanduser(each) for each in (plain, plain.replace("\\", "/"))]  # noqa: PTH111
    return next(filter(os.path.exists, spellings), spellings[0]).absolute()


def _backwards(path: PurePath) -> tuple[str, ...]:
    """Its name first. Windows ignores case, and macOS has its own way to write an accent."""
    return tuple(unicodedata.normalize("NFC", part).casefold() for part in reversed(path.parts) if part != "..")


def _callers_folder() -> Path:
    """That of the task file whose code is running. With none, the working directory."""
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(sys._getframe()))
    return next((HOMES[name] for each in modules if (name := each.partition(".")[0]) in HOMES), Path())
