"""A results folder."""

import contextlib
import difflib
import os
import shutil
import tempfile
import time
from pathlib import Path

from toolboard.errors import InputError
from toolboard.files import builtin_folder
from toolboard.records import Mark
from toolboard.store.folder import DamagedRun, RunFolder
from toolboard.store.peers import reconcile, share_keys
from toolboard.store.run import Run
from toolboard.store.summary import stamp_of

_SIGNS_OF_A_RUN = ("run.json", "episodes.jsonl")
DELETED_DAYS = 7
"""How long a deleted run can be restored."""


class Results:
    """Reopens only the runs whose files have changed. The default folder also has the shipped reference runs."""

    def __init__(self, path: str | Path | None = None) -> None:
        chosen = path or os.environ.get("TOOLBOARD_RESULTS")
        self.path = Path(chosen or "results").expanduser().resolve()
        self._bin = self.path / ".deleted"
        self._shipped = builtin_folder("results/reference").resolve()
        self._places = [self.path, self.path / "reference", *([] if chosen else [self._shipped])]
        self._opened: dict[Path, Run] = {}
        self._reconciled: tuple[list[Run], list[Run]] = ([], [])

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
        runs, problems = self._open_all()
        if runs != self._reconciled[0]:
            if share_keys(reconciled := reconcile(runs)):
                self._opened = {path: run for path, run in self._opened.items() if run.info.is_built_in}
                reconciled = reconcile(runs := self._open_all()[0])
            self._reconciled = runs, reconciled
        return list(self._reconciled[1]), problems

    def find(self, run_id: str) -> Run:
        folders = {folder.id: folder for folder in self._folders()}
        if run_id not in folders:
            near = difflib.get_close_matches(run_id, folders, n=1, cutoff=0.8)
            hint = f"did you mean {near[0]}?" if near else "a run's id is the name of its folder there."
            raise InputError(f"There is no run {run_id!r} in {self.path}; {hint}")
        run = self._open(folders[run_id])
        stands_alone = run.info.is_built_in and run.info.depends_on_prompt_revision
        return run if stands_alone else next((each for each in self.scan()[0] if each.id == run_id), run)

    def mark(self, run_id: str, case_id: str, trial: int, right: bool | None) -> None:
        self.find(run_id).changeable().append(Mark(case_id=case_id, trial=trial, right=right))

    def delete(self, run_id: str) -> None:
        """It can be restored for `DELETED_DAYS`."""
        folder = self.find(run_id).changeable()
        with folder.locked():  # which refuses a run that is in use, and is let go first, or Windows could not move it
            shutil.rmtree(self._bin / run_id, ignore_errors=True)
        try:
            self._bin.mkdir(exist_ok=True)
            os.utime(folder.path)
            folder.path.rename(self._bin / run_id)
        except OSError as error:
            raise InputError(f"Cannot delete run {run_id} ({error.strerror}); check its folder.") from error

    def deleted(self) -> list[RunFolder]:
        """The latest first. Those that can no longer be restored are cleared."""
        kept = {}
        for path in self._bin.glob("*/"):
            with contextlib.suppress(OSError):
                if (age := time.time() - path.stat().st_mtime) > DELETED_DAYS * 86400:
                    shutil.rmtree(path)
                else:
                    kept[RunFolder(path)] = age
        return sorted(kept, key=kept.__getitem__)

    def restore(self, run_id: str) -> None:
        if run_id not in [folder.id for folder in self.deleted()]:
            raise InputError(f"There is no deleted run {run_id!r}; one is kept for {DELETED_DAYS} days.")
        try:
            (self._bin / run_id).rename(self.path / run_id)
        except OSError as error:
            raise InputError(f"Cannot restore run {run_id} ({error.strerror}); check {self.path / run_id}.") from error

    def _folders(self) -> list[RunFolder]:
        """With those that have lost their `run.json`, so that they are named rather than missed."""
        found: dict[str, Path] = {}
        for place in dict.fromkeys(self._places[::-1]):
            with contextlib.suppress(OSError):
                found |= {path.name: path for path in place.iterdir() if path.name[0] != "." and _holds_a_run(path)}
        return list(map(RunFolder, found.values()))

    def _open_all(self) -> tuple[list[Run], list[str]]:
        runs, problems = [], []
        for folder in self._folders():
            try:
                runs.append(self._open(folder))
            except DamagedRun as error:
                problems.append(str(error))
        return sorted(runs, key=lambda run: (run.info.created, run.id), reverse=True), problems

    def _open(self, folder: RunFolder) -> Run:
        run = self._opened.get(folder.path)
        if run is None or run.summary.stamp != stamp_of(folder, run.info):
            is_reference = folder.path.parent != self.path or self.path == self._shipped
            run = self._opened[folder.path] = Run.open(folder, is_reference)
        return run


def _holds_a_run(path: Path) -> bool:
    return any(os.path.exists(f"{path}/{name}") for name in _SIGNS_OF_A_RUN)  # noqa: PTH110  (never raises)
