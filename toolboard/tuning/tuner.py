"""One tuning from start to end. It belongs to the process, and the terminal and the tabs only read it."""

import contextlib
import logging
import threading
from typing import Literal

from toolboard.errors import Cancelled, InputError, ToolboardError, describe
from toolboard.planning.commands import command_line
from toolboard.planning.settings import options_of
from toolboard.runs.queue import RunQueue
from toolboard.store.results import Results
from toolboard.tuning.candidates import BASELINE, Candidate
from toolboard.tuning.handover import OPTIONS, PROMPT, hand_over
from toolboard.tuning.journal import Changed, Journal, TuningFolder, tunings_in
from toolboard.tuning.outcome import Outcome, conclude, reuse_warning
from toolboard.tuning.plan import TuningPlan, plan_tuning
from toolboard.tuning.search import Search
from toolboard.tuning.trials import Trials

Status = Literal["running", "complete", "stopped", "failed"]
_FEW_HELD_OUT = 40


class Tuner:
    def __init__(self, plan: TuningPlan, folder: TuningFolder, queue: RunQueue) -> None:
        self.folder, self.trials = folder, Trials(plan, folder, queue)
        self.status: Status = "running"
        self.error: Exception | None = None
        self.done = threading.Event()
        self._queue = queue
        self.notes = self._notes()
        """What the user should know as it starts."""
        self._held = contextlib.ExitStack()
        self._held.enter_context(folder.locked())
        self._held.enter_context(queue.keeping_models())
        threading.Thread(target=self._work, name="tuning", daemon=True).start()

    @classmethod
    def start(cls, plan: TuningPlan, queue: RunQueue) -> "Tuner":
        """Goes on with the same tuning, if that was begun before and is unfinished."""
        for folder, journal in tunings_in(queue.results).items():
            is_same = (journal.baseline, journal.aim, journal.plan_hash) == (plan.baseline, plan.aim, plan.hash)
            if is_same and not (journal.outcome or journal.is_void):
                return cls(plan, folder, queue)
        return cls(plan, TuningFolder.create(queue.results, plan), queue)

    @classmethod
    def resume(cls, folder: TuningFolder, queue: RunQueue) -> "Tuner":
        journal = folder.read()
        plan = plan_tuning(options_of(journal.baseline), journal.aim)
        if plan.hash != journal.plan_hash:
            raise InputError(f"The task or its cases have changed since tuning {folder.id} began; start a new one.")
        return cls(plan, folder, queue)

    @property
    def plan(self) -> TuningPlan:
        return self.trials.plan

    def stop(self) -> None:
        self.trials.stop()

    @property
    def played(self) -> int:
        """Episodes so far."""
        journal, job = self.folder.read(), self.trials.job
        over = sum(trial.cases for trial in journal.trials.values() if trial.scores is not None)
        over += max(len(journal.tests) - 1, 0) * len(journal.held_out)
        is_playing = job is not None and job.plan.scored and not job.done.is_set()
        now = job.progress.finished if job and is_playing else 0
        return self.trials.probed + over * journal.baseline.trials + now

    def _work(self) -> None:
        try:
            with self._held:
                self._tune()
            self.status = "complete"
        except Cancelled:
            self.status = "stopped"
        except Exception as error:
            if not isinstance(error, ToolboardError):
                logging.getLogger("toolboard").exception("A tuning failed")
            self.status, self.error = "failed", error
            with contextlib.suppress(ToolboardError):
                self.folder.update(error=describe(error), is_void=isinstance(error, Changed))
        finally:
            self.done.set()

    def _tune(self) -> None:
        self.folder.update(error="")
        winner = self.folder.read().winner
        if winner is None and self.plan.reflector:  # first, so that a wrong name costs no episode
            self.trials.ask(self.plan.reflector)
        self.trials.settle_strategy()
        if winner is None:
            winner = Search(self.trials).winner()
            self.folder.update(winner=winner)
        self.trials.stage = "Testing on the held-out cases"
        self.folder.update(outcome=self._test(winner.beside(self.folder.path)))

    def _test(self, winner: Candidate) -> Outcome:
        runs = {each: self.trials.test(each) for each in dict.fromkeys([BASELINE, winner])}
        results, journal, options = self._queue.results, self.folder.read(), self.plan.options(winner.changes)
        earlier = _earlier(results, self.folder, journal)
        found = conclude(runs[winner], runs[BASELINE], self.plan.aim.metric, earlier, list(runs.values()))
        notes = hand_over(self.folder.path, winner, runs[winner], options)
        searched = sum(trial.cases for trial in journal.trials.values()) * journal.baseline.trials
        about = {
            "tuning": self.folder.id,
            "winner": winner.label,
            "command": command_line(options),
            "episodes": self.trials.probed + searched + sum(run.total for run in runs.values()),
            "file": str(self.folder.path / OPTIONS),
            "prompt": str(self.folder.path / PROMPT),
        }
        outcome = Outcome.model_validate(found | about)
        return outcome.model_copy(update={"notes": [*outcome.notes, *notes]})

    def _notes(self) -> list[str]:
        split = self.plan.split
        notes = [
            f"{len(split.held_out)} cases are held out, {len(split.development)} are to choose on, and "
            f"{len(split.lessons)} are to learn from.",
            *self.plan.first.notes,
        ]
        if split.repeats:
            notes.append(f"{split.repeats} cases are left out, as each is all but the same as another.")
        if len(split.held_out) < _FEW_HELD_OUT:
            notes.append("With so few held-out cases, only a large gain can be shown.")
        if earlier := _earlier(self._queue.results, self.folder, self.folder.read()):
            fresh = "Give a file of new cases" if split.seed is None else "Choose another seed"
            notes.append(f"{reuse_warning(earlier)} {fresh} for a fresh test.")
        return notes


def _earlier(results: Results, folder: TuningFolder, journal: Journal) -> int:
    """How many other tunings of this model have played some of its held-out cases."""
    return sum(
        other != folder and bool(each.tests) and not set(each.held_out).isdisjoint(journal.held_out)
        for other, each in tunings_in(results).items()
        if each.baseline.model == journal.baseline.model or (each.model and each.model == journal.model)
    )
