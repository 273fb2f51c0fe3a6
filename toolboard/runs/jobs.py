"""A run in the queue: its status, and how to stop it. It belongs to the process, and tabs only read it."""

import itertools
import threading
from typing import Literal

from toolboard.errors import Cancelled
from toolboard.llm.chat import Request
from toolboard.llm.presets import Preset
from toolboard.planning.grading import Rescoring
from toolboard.planning.plan import Plan
from toolboard.records import Episode
from toolboard.runs.progress import Progress
from toolboard.store.folder import FILES, RunFolder

Status = Literal["queued", "loading", "running", "grading", "complete", "incomplete", "stopped", "failed"]

_numbers = itertools.count(1)


class Job:
    def __init__(self, plan: Plan | Rescoring, owner: str | None = None) -> None:
        self.id, self.plan = next(_numbers), plan
        self.owner = owner
        """The visitor who started it, where that matters."""
        self.judging = False
        """Only its judge is left."""
        self.status: Status = "queued"
        self.message = ""
        self.error: Exception | None = None
        self.notes = plan.notes if isinstance(plan, Plan) else []
        self.folder: RunFolder | None = plan.folder
        self.progress = Progress(plan.cases.cases, plan.settings.trials)
        self.sample: tuple[Episode, Request] | None = None
        """An episode that it played, and what the model was first asked in it."""
        self.cancel, self.done = threading.Event(), threading.Event()
        self._size_at_end = 0

    @property
    def preset(self) -> Preset | None:
        """The model that it needs next."""
        return self.plan.grading.judge if self.judging else self.plan.preset if isinstance(self.plan, Plan) else None

    @property
    def was_overtaken(self) -> bool:
        """Since it ended, its run has been resumed or extended, here or by another process."""
        return self.done.is_set() and self._size_of_episodes() > self._size_at_end

    def report(self, message: str, status: Status = "loading") -> None:
        if self.cancel.is_set():
            raise Cancelled
        self.status, self.message = status, message
        self.progress.set_playing(status == "running")

    def end(self, status: Status, message: str = "", error: Exception | None = None) -> None:
        self.status, self.message, self.error = status, message, error
        self.progress.close()
        self._size_at_end = self._size_of_episodes()
        self.done.set()

    def _size_of_episodes(self) -> int:
        try:
            return (self.folder.path / FILES[Episode]).stat().st_size if self.folder else 0
        except OSError:
            return 0
