"""A results folder, and a run in it as it stood when it was opened."""

import contextlib
import difflib
import os
import shutil
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolboard.errors import InputError
from toolboard.files import builtin_folder
from toolboard.records import Episode, Mark, RunInfo
from toolboard.store.folder import DamagedRun, RunFolder
from toolboard.store.summary import Stamp, Summary, stamp_of, summarise

if TYPE_CHECKING:
    import pandas

_SIGNS_OF_A_RUN = ("run.json", "episodes.jsonl")


@dataclass(frozen=True, repr=False, eq=False)
class Run:
    """Public: `id`, `status`, `metrics`, `episodes()` and `to_pandas()`."""

    folder: RunFolder
    info: RunInfo
    summary: Summary

    @classmethod
    def open(cls, folder: RunFolder) -> "Run":
        return cls(folder, folder.info(), summarise(folder))

    @property
    def id(self) -> str:
        return self.folder.id

    @cached_property
    def entrant_id(self) -> str:
        return self.info.entrant.id

    @property
    def is_reference(self) -> bool:
        return self.folder.path.parent.name == "reference"

    def changeable(self) -> RunFolder:
        if self.is_reference:
            raise InputError(f"A reference run cannot be changed; hide it, or copy {self.id} in among your own runs.")
        return self.folder

    @property
    def hardware(self) -> str:
        """Runs are compared for speed and memory only where this is the same."""
        return self.info.entrant.endpoint or self.info.hardware

    @property
    def total(self) -> int:
        return self.info.case_count * self.info.settings.trials

    @property
    def complete(self) -> bool:
        return len(self.summary.case_ids) == self.total and not self.info.awaits_grading

    @property
    def status(self) -> str:
        """complete, running or incomplete."""
        return "complete" if self.complete else "running" if self.folder.is_locked() else "incomplete"

    @property
    def error(self) -> str | None:
        return None if self.complete else self.info.error or self.summary.first_error

    @property
    def metrics(self) -> dict[str, float]:
        """The mean of each score, over the episodes that have it."""
        return self.summary.metrics

    def episodes(self) -> list[Episode]:
        return self.folder.episodes()

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each episode, with the columns that LangSmith gives an experiment."""
        import pandas

        cases = {case.id: case for case in self.folder.cases()}
        return pandas.DataFrame(
            {
                "case_id": episode.case_id,
                "trial": episode.trial,
                "inputs.question": episode.question,
                "outputs.output": episode.output,
                "outputs.answer": episode.output,
                "outputs.state": episode.state,
                "reference.reference": cases[episode.case_id].reference,
                "reference.answer": cases[episode.case_id].reference,
                **{f"feedback.{name}": value for name, value in (episode.scores | episode.categories).items()},
                "outcome": episode.outcome,
                "failure": episode.failure,
                "execution_time": episode.seconds,
                "error": episode.error,
            }
            for episode in self.episodes()
        )

    def report(self) -> dict[str, Any]:
        """The line that `--json` prints."""
        return {
            "run_id": self.id,
            "model": self.info.entrant.model,
            "task": self.info.task,
            "status": self.status,
            "episodes": len(self.summary.case_ids),
            "seconds": self.summary.seconds,
            "metrics": self.metrics,
            "tokens_per_second": self.summary.tokens_per_second,
            "latency": self.summary.latency,
            "peak_memory": self.info.peak_memory,
            "notes": self.info.notes,
            "variant": self.info.variant and self.info.variant.model_dump(),
            "judges": {name: report.model_dump() for name, report in self.info.judges.items()},
            "error": self.error,
        }

    def __repr__(self) -> str:
        return f"<Run {self.id}: {self.info.entrant.model} on {self.info.task}, {self.status}, {self.metrics}>"


class Results:
    """Reopens only the runs whose files have changed. The default folder also has the shipped reference runs."""

    def __init__(self, path: str | Path | None = None) -> None:
        chosen = path or os.environ.get("TOOLBOARD_RESULTS")
        self.path = Path(chosen or "results").expanduser().resolve()
        self._places = [self.path, self.path / "reference", *([] if chosen else [builtin_folder("results/reference")])]
        self._opened: dict[Path, tuple[Stamp, Run]] = {}

    def check_writable(self) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
        except OSError as error:
            raise InputError(
                f"Cannot write results to {self.path} ({error.strerror}); choose another folder with --results."
            ) from error

    def scan(self) -> tuple[list[Run], list[str]]:
        """The runs, newest first, and what is wrong with each folder that would not open."""
        runs, problems = [], []
        for folder in self._folders():
            try:
                runs.append(self._open(folder))
            except DamagedRun as error:
                problems.append(str(error))
        return sorted(runs, key=lambda run: (run.info.created, run.id), reverse=True), problems

    def find(self, run_id: str) -> Run:
        folders = {folder.id: folder for folder in self._folders()}
        if run_id not in folders:
            near = difflib.get_close_matches(run_id, folders, n=1, cutoff=0.8)
            hint = f"did you mean {near[0]}?" if near else "a run's id is the name of its folder there."
            raise InputError(f"There is no run {run_id!r} in {self.path}; {hint}")
        return self._open(folders[run_id])

    def mark(self, run_id: str, case_id: str, trial: int, right: bool | None) -> None:
        self.find(run_id).changeable().append(Mark(case_id=case_id, trial=trial, right=right))

    def delete(self, run_id: str) -> None:
        folder = self.find(run_id).changeable()
        with folder.locked():
            for name in _SIGNS_OF_A_RUN[::-1]:
                (folder.path / name).unlink(missing_ok=True)
        shutil.rmtree(folder.path)

    def _folders(self) -> list[RunFolder]:
        """With those that have lost their `run.json`, so that they are named rather than missed."""
        found: dict[str, Path] = {}
        for place in dict.fromkeys(self._places[::-1]):
            with contextlib.suppress(OSError):
                found |= {path.name: path for path in place.iterdir() if path.name[0] != "." and _holds_a_run(path)}
        return list(map(RunFolder, found.values()))

    def _open(self, folder: RunFolder) -> Run:
        stamp = stamp_of(folder) + stamp_of(folder, ("run.json",))
        held = self._opened.get(folder.path)
        if held is None or held[0] != stamp:
            held = self._opened[folder.path] = stamp, Run.open(folder)
        return held[1]


def _holds_a_run(path: Path) -> bool:
    return any(os.path.exists(f"{path}/{name}") for name in _SIGNS_OF_A_RUN)  # noqa: PTH110  (never raises)
