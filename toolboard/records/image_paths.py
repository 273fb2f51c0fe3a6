"""Which file an image's path means. It starts from the file that names it; an upload reaches only its own folder."""

import contextlib
import os
import re
import sys
import traceback
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path, PureWindowsPath

from toolboard.errors import InputError

UPLOADS = ".uploads"
"""The folder, among the results, in which each upload has a folder of its own."""

HOMES: dict[str, Path] = {}
"""The folder of each Python file of the user's that has been loaded, by the name of its module."""

_naming: ContextVar[Path | None] = ContextVar("naming", default=None)


@contextlib.contextmanager
def named_by(file: Path) -> Iterator[None]:
    """While a file of cases is read."""
    token = _naming.set(file.absolute())
    try:
        yield
    finally:
        _naming.reset(token)


def locate(written: str) -> Path:
    if re.match(r"(?i)(?!file:)[a-z][a-z0-9+.-]+://", written):
        raise InputError(f"The image {written[:80]} is a URL, and none is fetched; download it, and give its path.")
    if "\0" in written or len(written) > 1000:
        raise InputError(f"{written[:40]!r} is not the path of an image.")
    file, plain = _naming.get(), re.sub(r"(?i)^file://", "", written)
    if file and (upload := next((each for each in file.parents if each.parent.name == UPLOADS), None)):
        return _in_upload(plain, file.parent, upload)
    folder = file.parent if file else _callers_folder()
    spellings = [folder / os.path.expanduser(each) for each in (plain, plain.replace("\\", "/"))]  # noqa: PTH111
    return Path(os.path.realpath(next(filter(os.path.exists, spellings), spellings[0])))


def _in_upload(written: str, folder: Path, upload: Path) -> Path:
    """A browser sends files without their folders, so one that lies loose in the upload is found by its name alone."""
    path, inside = PureWindowsPath(written), upload.resolve()
    loose = [] if not path.name else [upload / path.name]
    for place in [*([] if path.anchor else [folder.joinpath(*path.parts)]), *loose]:
        found = Path(os.path.realpath(place))
        if found.is_relative_to(inside) and os.path.isfile(found):  # noqa: PTH113  (never raises)
            return found
    raise InputError(f"The image {written[:200]} is not among the uploaded files; upload it with the cases.")


def _callers_folder() -> Path:
    """That of the task file whose code is running. With none, the working directory."""
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(sys._getframe()))
    return next((HOMES[name] for each in modules if (name := each.partition(".")[0]) in HOMES), Path())
