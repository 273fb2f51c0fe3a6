"""Runs a user's Python file afresh, with the modules of theirs that it imports as they are now."""

import hashlib
import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType

from pydantic import ValidationError

from toolboard.errors import InputError, describe
from toolboard.files import builtin_folder
from toolboard.records.image_paths import HOMES
from toolboard.usercode.imports import modules_of

_ADDED_FOLDERS: list[str] = []
_SOURCES: dict[Path, bytes] = {}
"""Of the user's modules, as they were when they were imported."""


def import_path(path: Path) -> ModuleType:
    """Runs a Python file, or a folder with an `__init__.py`. It may import the files beside it."""
    path = path.resolve()
    entry = path / "__init__.py" if path.is_dir() else path
    name = f"toolboard_user_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, entry)
    if not entry.is_file() or spec is None:
        raise InputError(f"There is no Python file at {entry}; check the path.")
    if path.parent != builtin_folder("benchmarks").resolve():
        if path.is_file():
            _search_first(str(path.parent))
        _forget_outdated({name + each if each[0] == "." else each: file for each, file in modules_of(entry).items()})
    HOMES[name] = entry.parent
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        # Compiled here, because the bytecode cache misses an edit made within the same second.
        exec(compile(entry.read_bytes(), str(entry), "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(entry)]
        where = f"{path.name}, line {lines[-1]}" if lines else path.name
        raise InputError(f"{where} could not be loaded: {_cause(error)}") from error
    return module


def _cause(error: BaseException) -> str:
    if isinstance(error, ValidationError) and (fault := error.errors()[0])["type"] == "extra_forbidden":
        return f"{error.title} has no field called {'.'.join(map(str, fault['loc']))}; see help({error.title})."
    return describe(error)


def _search_first(folder: str) -> None:
    """After installed packages, and before other files' folders, which may hold a module of the same name."""
    if folder in _ADDED_FOLDERS or folder not in sys.path:
        _ADDED_FOLDERS[:] = dict.fromkeys([folder, *_ADDED_FOLDERS])
        sys.path[:] = [each for each in sys.path if each not in _ADDED_FOLDERS] + _ADDED_FOLDERS


def _forget_outdated(modules: dict[str, Path]) -> None:
    """Unchanged modules stay, as files may share their state. If one has changed, those that import it go too."""
    sources = {file: file.read_bytes() for file in modules.values()}
    loaded = {name: Path(file) for name in modules if (file := getattr(sys.modules.get(name), "__file__", None))}
    edited = [file for file, source in sources.items() if _SOURCES.get(file, source) != source]
    if edited or any(file != modules[name] and file in _SOURCES for name, file in loaded.items()):
        for name in loaded:
            del sys.modules[name]
    for file in edited:
        Path(importlib.util.cache_from_source(str(file))).unlink(missing_ok=True)
    importlib.invalidate_caches()
    _SOURCES.update(sources)
