"""One run on disk: `run.json`, a copy of its cases, and JSON Lines files that are only ever appended to.

Of two lines for one case and trial, the later counts. A last line that a crash left unfinished is ignored, and is
cut away before the next is added. Whoever writes holds the folder's lock, which dies with its process.
"""

import contextlib
import io
import json
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel

from toolboard.errors import InputError, ToolboardError, describe
from toolboard.files import write_whole
from toolboard.records import FORMAT_VERSION, Case, Episode, Mark, Record, RunInfo, ScoreSheet, StoredScorer, Timing
from toolboard.records.images import STORED_IN
from toolboard.records.runs import FORMAT_WITH_IMAGES
from toolboard.store.images import FOLDER, keep_images
from toolboard.store.sheets import Sheets

R = TypeVar("R", bound=BaseModel)
FILES: dict[type, str] = {
    Case: "cases.jsonl",
    Episode: "episodes.jsonl",
    ScoreSheet: "opinions.jsonl",
    Mark: "marks.jsonl",
    Timing: "timings.jsonl",
}


REGRADED = ".regraded.json"
GRADE = {"scores", "explanations", "failure", "failure_step", "close_call", "graded_by"}
"""The fields of an episode that its task's scorer fills in."""
_MEND = "restore that file from a copy, or delete the run's folder."


class Regraded(Record):
    """What has changed since a run's cases and episodes were stored. They themselves are never rewritten."""

    cases: dict[str, Case] = {}
    """Those with a corrected answer key, by id."""
    keys_as_of: float = 0
    scorer: StoredScorer | None = None
    grades: dict[str, dict[str, Any]] = {}
    """By `TRIAL/CASE`."""


_UNSAVED: dict[Path, Regraded] = {}
"""For folders that cannot be written to."""


class _Format(Record):
    """All that a later format's `run.json` is sure to have."""

    format_version: int


def new_id(created: datetime) -> str:
    """Of a run or a tuning. Ids sort by age."""
    return f"{created:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


class DamagedRun(InputError):
    pass


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def id(self) -> str:
        return self.path.name

    @classmethod
    def create(cls, results: Path, info: RunInfo, cases: Sequence[Case]) -> "RunFolder":
        """The folder appears whole or not at all."""
        name = new_id(info.created)
        draft = cls(results / f".{name}")
        with _writing(results):
            draft.path.mkdir(parents=True)
            try:
                draft.write_cases(cases)
                draft.write_info(info)
                return cls(draft.path.rename(results / name))
            finally:
                shutil.rmtree(draft.path, ignore_errors=True)

    @property
    def images(self) -> Path:
        return self.path / FOLDER

    @property
    def format_version(self) -> int:
        """In which it is written."""
        return FORMAT_WITH_IMAGES if self.images.is_dir() else FORMAT_VERSION

    def info(self) -> RunInfo:
        try:
            data = (self.path / "run.json").read_text(encoding="utf-8-sig")
            if (version := _Format.model_validate_json(data).format_version) > FORMAT_WITH_IMAGES:
                raise DamagedRun(f"Run {self.id} is in format {version}; upgrade Toolboard to open it.")
            return RunInfo.model_validate_json(data)
        except (OSError, ValueError) as error:
            raise DamagedRun(f"Run {self.id} has a damaged run.json ({describe(error)[:120]}); {_MEND}") from error

    def update_info(self, **changes: Any) -> None:
        self.write_info(self.info().model_copy(update=changes))

    def write_info(self, info: RunInfo) -> None:
        info = info.model_copy(update={"format_version": self.format_version})
        with _writing(self.path):
            write_whole(self.path / "run.json", info.model_dump_json(indent=1) + "\n")

    def write_cases(self, cases: Sequence[Case]) -> None:
        with _writing(self.path):
            keep_images(self.path, cases)
            write_whole(self.path / FILES[Case], "".join(json.dumps(case.given()) + "\n" for case in cases))

    def stored_cases(self) -> Sequence[Case]:
        """Runs on the same cases get the same object, unless each has its own copy of images."""
        with self._open(Case) as file:
            text = file.read()
        try:
            return _cases_in(text, self.images if b'"images"' in text else Path())
        except ValueError:
            return tuple(self.read(Case))

    def cases(self) -> list[Case]:
        """With any corrected answer keys."""
        corrected = self.regraded().cases
        return [corrected.get(case.id, case) for case in self.stored_cases()]

    def regraded(self) -> Regraded:
        with contextlib.suppress(OSError, ValueError):
            return _UNSAVED.get(self.path) or self._parse(Regraded, (self.path / REGRADED).read_bytes())
        return Regraded()

    def write_regraded(self, regraded: Regraded) -> None:
        try:
            write_whole(self.path / REGRADED, json.dumps(regraded.given()))
            _UNSAVED.pop(self.path, None)
        except OSError:
            _UNSAVED[self.path] = regraded

    def episodes(self, as_stored: bool = False) -> list[Episode]:
        """In the order of the cases. `as_stored` leaves the task's scores as they were first given."""
        places = {case.id: place for place, case in enumerate(self.stored_cases())}
        latest = {episode.key: episode for episode in self.episode_lines(as_stored=as_stored)}
        return sorted(latest.values(), key=lambda episode: (places.get(episode.case_id, 0), episode.trial))

    def episode_lines(self, sheets: Sheets | None = None, as_stored: bool = False) -> Iterator[Episode]:
        """One at a time, superseded ones too; each with the scores of every scorer, and its mark."""
        sheets = sheets or self.sheets()
        marks = {(mark.case_id, mark.trial): mark.right for mark in self.read(Mark)}
        for episode in map(sheets.add_to, self.read(Episode) if as_stored else self.graded_lines()):
            yield episode.model_copy(update={"mark": marks[episode.key]}) if episode.key in marks else episode

    def graded_lines(self) -> Iterator[Episode]:
        """With the latest scores of the task's scorer, and no others."""
        grades = self.regraded().grades
        for episode in self.read(Episode):
            grade = grades.get(f"{episode.trial}/{episode.case_id}") if episode.outcome != "error" else None
            yield episode.model_copy(update=grade) if grade else episode

    def sheets(self) -> Sheets:
        return Sheets(self.info(), list(self.read(ScoreSheet)), self.stored_cases(), self.regraded().cases)

    def read(self, kind: type[R]) -> Iterator[R]:
        with self._open(kind) as file:
            for number, line in enumerate(file, 1):
                try:
                    if line.strip():
                        yield self._parse(kind, line)
                except ValueError as error:
                    if line.endswith(b"\n"):
                        raise DamagedRun(
                            f"Run {self.id} is damaged at line {number} of {FILES[kind]}; {_MEND}"
                        ) from error

    def _parse(self, kind: type[R], text: bytes) -> R:
        return kind.model_validate_json(text, context={STORED_IN: self.images})

    def _open(self, kind: type) -> BinaryIO:
        try:
            return (self.path / FILES[kind]).open("rb")
        except FileNotFoundError:
            return io.BytesIO()
        except OSError as error:
            raise DamagedRun(f"Run {self.id} has an unreadable {FILES[kind]} ({error.strerror}).") from error

    def append(self, record: Episode | ScoreSheet | Mark | Timing) -> None:
        # Through `json`, because half a surrogate pair from a server would stop pydantic's writer.
        line = json.dumps(record.model_dump(), ensure_ascii=False).encode(errors="replace") + b"\n"
        with _writing(self.path), (self.path / FILES[type(record)]).open("a+b") as file:
            keep_images(self.path, record)
            if file.seek(0, os.SEEK_END):
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":
                    file.seek(0)
                    whole, _, tail = file.read().rpartition(b"\n")
                    try:
                        type(record).model_validate_json(tail)
                        line = b"\n" + line
                    except ValueError:
                        file.truncate(len(whole) + bool(whole))
            file.write(line)
            file.flush()
            os.fsync(file.fileno())

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        lock = FileLock(self.path / ".lock", thread_local=False)
        try:
            with _writing(self.path):
                lock.acquire(timeout=0.5)  # a reader holds it for an instant, to see whether it is free
        except Timeout:
            raise InputError(f"Run {self.id} is in use; stop it, or wait for it to end.") from None
        try:
            yield
        finally:
            lock.release()

    def is_locked(self) -> bool:
        try:
            with FileLock(self.path / ".lock", timeout=0):
                return False
        except OSError as error:
            return isinstance(error, Timeout)


@lru_cache(maxsize=16)
def _cases_in(text: bytes, images: Path) -> tuple[Case, ...]:
    lines = (line for line in text.split(b"\n") if line.strip())
    return tuple(Case.model_validate_json(line, context={STORED_IN: images}) for line in lines)


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except Timeout:
        raise
    except OSError as error:
        raise ToolboardError(f"Cannot write to {path} ({error.strerror}); put that right, then resume.") from error
