"""One tuning on disk, in `tunings/` of the results folder, where the board does not look.

The search is a function of the journal. So it is resumed by running it again, with what is recorded in place of play.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from toolboard.errors import InputError, describe
from toolboard.files import write_output
from toolboard.records import Record, Settings
from toolboard.store.folder import new_id
from toolboard.store.results import Results
from toolboard.tuning.candidates import Candidate
from toolboard.tuning.outcome import Outcome
from toolboard.tuning.plan import Aim, TuningPlan

FOLDER = "tunings"


class Changed(InputError):
    """Something is not as it was when a tuning began, so that one cannot go on."""


class Trial(Record):
    """One candidate on some development cases."""

    candidate: Candidate
    run: str
    cases: int
    is_lesson: bool = False
    scores: dict[str, float] | None = None
    """By the case's id, turned so that more is better. An unscored case has none. None until the trial is over."""
    fault: str = ""
    """Why its candidate was dropped."""


class Journal(Record):
    created: datetime
    baseline: Settings
    aim: Aim
    task: str
    plan_hash: str
    held_out: list[str]
    """The hashes of the held-out cases."""
    model: str = ""
    """A hash of what the first trial loaded."""
    trials: dict[str, Trial] = {}
    reflections: dict[str, str] = {}
    """By a hash of the question."""
    winner: Candidate | None = None
    """Once it is here it never changes, so the held-out cases are looked at for one winner only."""
    tests: dict[str, str] = {}
    """The held-out run of the baseline and of the winner, by the candidate's id."""
    outcome: Outcome | None = None
    error: str = ""
    is_void: bool = False
    """It met a change that it cannot go on after."""


@dataclass(frozen=True)
class TuningFolder:
    path: Path

    @property
    def id(self) -> str:
        return self.path.name

    @classmethod
    def create(cls, results: Results, plan: TuningPlan) -> "TuningFolder":
        results.check_writable()
        now = datetime.now(UTC)
        folder = cls(results.path / FOLDER / new_id(now))
        about = {"task": plan.first.task.name, "plan_hash": plan.hash, "held_out": plan.held_out_hashes}
        folder._write(Journal(created=now, baseline=plan.baseline, aim=plan.aim, **about))
        return folder

    def read(self) -> Journal:
        try:
            return Journal.model_validate_json((self.path / "tuning.json").read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"Tuning {self.id} has a damaged tuning.json ({describe(error)[:120]}).") from error

    def update(self, **changes: Any) -> None:
        self._write(self.read().model_copy(update=changes))

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The lock dies with its process."""
        lock = FileLock(self.path / ".lock", thread_local=False)
        try:
            lock.acquire(timeout=0.5)
        except Timeout:
            raise InputError(f"Tuning {self.id} is running already; stop it, or wait for it to end.") from None
        try:
            yield
        finally:
            lock.release()

    def _write(self, journal: Journal) -> None:
        write_output(self.path / "tuning.json", journal.model_dump_json(indent=1) + "\n")


def tunings_in(results: Results) -> dict[TuningFolder, Journal]:
    """Those that open, newest first."""
    found = {}
    for file in (results.path / FOLDER).glob("*/tuning.json"):
        with contextlib.suppress(InputError):
            found[TuningFolder(file.parent)] = TuningFolder(file.parent).read()
    return dict(sorted(found.items(), key=lambda each: each[1].created, reverse=True))


def find_tuning(results: Results, tuning_id: str) -> TuningFolder:
    for path in (results.path / FOLDER).glob("*"):
        if path.name == tuning_id:
            return TuningFolder(path)
    raise InputError(f"There is no tuning {tuning_id!r} in {results.path / FOLDER}; its id is its folder's name there.")
