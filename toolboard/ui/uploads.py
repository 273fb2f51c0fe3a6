"""Brings an uploaded file of cases and its images into one folder. Either may come in a zip."""

import filecmp
import hashlib
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from toolboard.errors import InputError, describe
from toolboard.records.image_files import SUFFIXES

CASE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".parquet")
_DEEPEST = 20
_BLOCK_BYTES = 4096


@dataclass(frozen=True)
class Room:
    """What all the files of one upload may come to, unpacked."""

    files: int
    size: int


OWNER_S, VISITOR_S = Room(20_000, 2_000_000_000), Room(500, 50_000_000)


def is_zip(upload: str | Path) -> bool:
    return str(upload).lower().endswith(".zip")


def gather(cases: Path, images: Sequence[Path], uploads: Path, room: Room) -> Path:
    """Returns the file of cases. Its folder is named after the content, and appears whole or not at all."""
    digest = hashlib.sha256()
    for upload in (cases, *sorted(images, key=lambda each: each.name)):
        with upload.open("rb") as file:
            digest.update(os.fsencode(upload.name) + hashlib.file_digest(file, "sha256").digest())
    folder = uploads / digest.hexdigest()[:24]
    if not folder.is_dir():
        uploads.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=uploads) as place:
            draft = _Draft(Path(place, "files"), room)
            draft.add(cases, CASE_SUFFIXES + SUFFIXES)
            _case_file(draft.folder, cases)
            for upload in images:
                if not upload.name.lower().endswith((*SUFFIXES, ".zip")):
                    raise InputError(f"{upload.name} is not a PNG, JPEG or WebP file, or a zip of them.")
                draft.add(upload, SUFFIXES)
            try:
                draft.folder.rename(folder)
            except OSError:
                if not folder.is_dir():  # or else the preview and the run gathered it at the same time
                    raise
    os.utime(folder)  # a visitor's is cleared when it is old
    return _case_file(folder, cases)


def _case_file(folder: Path, upload: Path) -> Path:
    if not is_zip(upload):
        return folder / upload.name
    found = sorted(file for file in folder.rglob("*") if file.suffix.lower() in CASE_SUFFIXES and file.is_file())
    if len(found) != 1:
        has = " and ".join(file.name for file in found[:2]) or "none"
        raise InputError(f"{upload.name} must hold one file of cases, and has {has}.")
    return found[0]


class _Draft:
    def __init__(self, folder: Path, room: Room) -> None:
        self.folder, self._room = folder, room
        self._files = self._size = 0
        folder.mkdir()

    def add(self, upload: Path, wanted: tuple[str, ...]) -> None:
        if not is_zip(upload):
            self._count(upload.stat().st_size, 1)
            self._place(Path(shutil.copyfile(upload, self._arriving)), [upload.name])
            return
        try:
            with zipfile.ZipFile(upload) as archive:
                members = list(_members(upload.name, archive, wanted))
                for member, parts in members:  # zipfile reads no more than a member declares
                    self._count(member.file_size, len(parts))
                for member, parts in members:
                    with archive.open(member) as packed, self._arriving.open("wb") as file:
                        shutil.copyfileobj(packed, file)
                    self._place(self._arriving, parts)
        except InputError:
            raise
        except Exception as error:
            cause = getattr(error, "strerror", None) or describe(error)
            raise InputError(f"{upload.name} cannot be unpacked ({cause}); zip it again, with no password.") from error

    @property
    def _arriving(self) -> Path:
        return self.folder.with_name("arriving")

    def _count(self, size: int, depth: int) -> None:
        self._files, self._size = self._files + 1, self._size + size + depth * _BLOCK_BYTES
        if self._files > self._room.files or self._size > self._room.size:
            raise InputError(
                f"An upload may unpack to at most {self._room.files:,} files and {self._room.size // 10**6:,} MB."
            )

    def _place(self, file: Path, parts: Sequence[str]) -> None:
        target = self.folder.joinpath(*parts)
        if target.exists() and not filecmp.cmp(file, target, shallow=False):
            raise InputError(f"Two different files are called {'/'.join(parts)}; upload a zip with a folder for each.")
        target.parent.mkdir(parents=True, exist_ok=True)
        file.replace(target)


def _members(
    name: str, archive: zipfile.ZipFile, wanted: tuple[str, ...]
) -> Iterator[tuple[zipfile.ZipInfo, Sequence[str]]]:
    """Each with its path. A link is written as the plain file that it is stored as."""
    for member in archive.infolist():
        path = PureWindowsPath(_name_of(member))
        if path.anchor or ".." in path.parts or ":" in str(path) or len(path.parts) > _DEEPEST:
            raise InputError(f"{name} holds {member.filename[:80]}, which is no path inside it; zip the folder again.")
        is_hidden = any(part.startswith((".", "__MACOSX", "~$")) for part in path.parts)
        if path.suffix.lower() in wanted and not (is_hidden or member.is_dir()):
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others unpack unbounded
                raise InputError(f"{name} is packed in an unusual way; zip it again, with the default settings.")
            yield member, path.parts


def _name_of(member: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8, and does not say so."""
    try:
        return member.filename.encode("cp437").decode()
    except UnicodeError:
        return member.filename
