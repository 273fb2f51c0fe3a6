"""One run on disk: `run.json`, a copy of its cases, and JSON Lines files that are only ever appended to.

Of two lines for one case and trial, the later counts. A last line that a crash left unfinished is ignored, and is
cut away before the next is added. Whoever writes holds the folder's lock, which dies with its process.
"""

import contextlib
import json
import os
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel

from toolboard.errors import InputError, ToolboardError, describe
from toolboard.files import write_whole
from toolboard.records import FORMAT_VERSION, Case, Episode, Mark, RunInfo, ScoreSheet

R = TypeVar("R", bound=BaseModel)
FILES: dict[type, str] = {
    Case: "cases.jsonl",
    Episode: "episodes.jsonl",
    ScoreSheet: "opinions.jsonl",
    Mark: "marks.jsonl",
}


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
        name = f"{info.created:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
        draft = cls(results / f".{name}")
        with _writing(results):
            draft.path.mkdir(parents=True)
            write_whole(draft.path / FILES[Case], "".join(json.dumps(case.given()) + "\n" for case in cases))
            draft.write_info(info)
            return cls(draft.path.rename(results / name))

    def info(self) -> RunInfo:
        try:
            data = json.loads((self.path / "run.json").read_bytes())
            if data["format_version"] > FORMAT_VERSION:
                raise DamagedRun(f"Run {self.id} is in format {data['format_version']}; upgrade Toolboard to open it.")
            return RunInfo.model_validate(data)
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise DamagedRun(f"Run {self.id} has a damaged run.json ({describe(error)[:120]}).") from error

    def write_info(self, info: RunInfo) -> None:
        with _writing(self.path):
            write_whole(self.path / "run.json", info.model_dump_json(indent=1) + "\n")

    def cases(self) -> list[Case]:
        return list(self.read(Case))

    def episodes(self) -> list[Episode]:
        """In the order of the cases."""
        places = {case.id: place for place, case in enumerate(self.cases())}
        latest = {episode.key: episode for episode in self.episode_lines()}
        return sorted(latest.values(), key=lambda episode: (places.get(episode.case_id, 0), episode.trial))

    def episode_lines(self) -> Iterator[Episode]:
        """One at a time, as written, superseded ones too; each with its opinions and its mark."""
        opinions = self.opinions()
        marks = {(mark.case_id, mark.trial): mark.right for mark in self.read(Mark)}
        for episode in self.read(Episode):
            for opinion in opinions.get(episode.key, {}).values():
                episode = _with_opinion(episode, opinion)
            yield episode.model_copy(update={"mark": marks[episode.key]}) if episode.key in marks else episode

    def opinions(self) -> dict[tuple[str, int], dict[str, ScoreSheet]]:
        """For each case and trial, the latest from each source."""
        found: dict[tuple[str, int], dict[str, ScoreSheet]] = {}
        for opinion in self.read(ScoreSheet):
            found.setdefault((opinion.case_id, opinion.trial), {})[opinion.source] = opinion
        return found

    def read(self, kind: type[R]) -> Iterator[R]:
        name = FILES[kind]
        try:
            file = (self.path / name).open("rb")
        except FileNotFoundError:
            return
        except OSError as error:
            raise DamagedRun(f"Run {self.id} has an unreadable {name} ({error.strerror}).") from error
        with file:
            for number, line in enumerate(file, 1):
                try:
                    if line.strip():
                        yield kind.model_validate_json(line)
                except ValueError as error:
                    if line.endswith(b"\n"):
                        raise DamagedRun(f"Run {self.id} is damaged at line {number} of {name}.") from error

    def append(self, record: Episode | ScoreSheet | Mark) -> None:
        # Through `json`, because half a surrogate pair from a server would stop pydantic's writer.
        line = json.dumps(record.model_dump(), ensure_ascii=False).encode(errors="replace") + b"\n"
        with _writing(self.path), (self.path / FILES[type(record)]).open("a+b") as file:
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


def _with_opinion(episode: Episode, opinion: ScoreSheet) -> Episode:
    """An opinion never replaces a score: where its name is taken, the evaluator's own name is added to it."""
    taken = episode.scores.keys() | episode.categories.keys()
    added = {
        field: getattr(episode, field)
        | {
            f"{name} ({opinion.source})" if name in taken else name: value
            for name, value in getattr(opinion, field).items()
        }
        for field in ("scores", "categories", "explanations")
    }
    return episode.model_copy(update=added)


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except Timeout:
        raise
    except OSError as error:
        raise ToolboardError(f"Cannot write to {path} ({error.strerror}); put that right, then resume.") from error
