"""An episode's own folder, and the files that it starts with.

The model knows the folder by a fixed name. Its real one is random, and would make every prompt, and so every greedy
run, differ from the last.
"""

import hashlib
import re
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from toolboard.errors import InputError, ToolboardError
from toolboard.records import fingerprint

SCRATCH = "{scratch}"
MOST_BYTES = 200_000_000


def alias_among(settings: Iterable[str]) -> str:
    """Some machines have a real /scratch."""
    return "/episode" if any(re.search(_whole("/scratch"), each) for each in settings) else "/scratch"


@dataclass(frozen=True)
class Files:
    """A folder that every episode gets a copy of."""

    path: Path
    stamps: dict[str, tuple[int, int]]
    digests: dict[str, str]

    @classmethod
    def read(cls, path: Path) -> "Files":
        if not path.is_dir():
            raise InputError(f"There is no folder at {path} to copy into {SCRATCH}; check the path.")
        try:
            _refuse_ways_out(path)
            stamps = _stamps(path)
            if sum(size for size, _ in stamps.values()) > MOST_BYTES:
                raise InputError(f"{path.name} is copied for each episode, so keep it under {MOST_BYTES // 10**6} MB.")
            return cls(path, stamps, {name: _digest(path / name) for name in stamps})
        except OSError as error:
            raise InputError(f"Cannot read {error.filename} ({error.strerror}).") from error

    @property
    def version(self) -> str:
        return fingerprint(self.digests)

    def copy_to(self, folder: Path) -> None:
        """A link to a file is copied as what it points to, or an episode could write through it."""
        stamps = _stamps(self.path)
        touched = (name for name in stamps if stamps[name] != self.stamps.get(name))
        if stamps.keys() != self.stamps.keys() or any(_digest(self.path / x) != self.digests[x] for x in touched):
            raise ToolboardError(f"The files in {self.path.name} have changed since the run began.")
        shutil.copytree(self.path, folder, ignore_dangling_symlinks=True, dirs_exist_ok=True)


class Scratch:
    def __init__(self, alias: str, files: Files | None) -> None:
        self._alias, self._files = alias, files
        self._folder = tempfile.TemporaryDirectory(prefix="toolboard-mcp-", ignore_cleanup_errors=True)
        self.path = Path(self._folder.name).resolve() / "scratch"
        self.path.mkdir()
        try:
            if files:
                files.copy_to(self.path)
        except BaseException:
            self.remove()
            raise

    def fill(self, setting: str) -> str:
        return setting.replace(SCRATCH, str(self.path))

    def to_server(self, text: str) -> str:
        return self.fill(re.sub(_whole(self._alias), SCRATCH, text))

    def to_model(self, text: str) -> str:
        for real in (str(self.path).replace("\\", "\\\\"), str(self.path), self.path.as_posix()):
            text = text.replace(real, self._alias)
        return text.replace(str(self.path.parent), "")

    def changes(self) -> dict[str, str | None]:
        """The text of each file that is new or changed, and None for each that is gone. Git's own are left out."""
        before = self._files.digests if self._files else {}
        now = {name: self.path / name for name in _stamps(self.path)}
        changed: dict[str, str | None] = {
            name: file.read_text(encoding="utf-8", errors="replace").strip()
            for name, file in now.items()
            if ".git" not in name.split("/") and _digest(file) != before.get(name)
        }
        return changed | {name: None for name in before if name not in now and ".git" not in name.split("/")}

    def remove(self) -> None:
        self._folder.cleanup()


def _whole(folder: str) -> str:
    return rf"(?:(?<![\w./~}}-])|(?<=file://)){re.escape(folder)}(?![\w-]|\.\w)"


def _refuse_ways_out(folder: Path) -> None:
    for each in folder.rglob("*"):
        if each.is_symlink() and each.is_dir():
            raise InputError(f"{each} is a link to a folder; put the folder itself among the starting files.")
        if each.name == ".git" and each.is_file():
            place = Path(each.read_text(encoding="utf-8", errors="replace").removeprefix("gitdir:").strip())
            if place.is_absolute() or not (each.parent / place).resolve().is_relative_to(folder.resolve()):
                raise InputError(
                    f"{each.parent} keeps its git history elsewhere, so every episode would commit to the real "
                    "repository; give a clone of it."
                )


def _stamps(folder: Path) -> dict[str, tuple[int, int]]:
    found = {file.relative_to(folder).as_posix(): file.stat() for file in sorted(folder.rglob("*")) if file.is_file()}
    return {name: (stat.st_size, stat.st_mtime_ns) for name, stat in found.items()}


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
