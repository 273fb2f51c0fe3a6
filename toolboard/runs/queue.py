"""The queue, served by one background thread. A model does all its waiting runs before the next one loads."""

import atexit
import contextlib
import logging
import shutil
import threading
from collections.abc import Iterable, Iterator
from functools import partial
from weakref import WeakSet

from toolboard.errors import Cancelled, InputError, ToolboardError, describe
from toolboard.llm.chat import ChatModel
from toolboard.llm.holder import ModelHolder
from toolboard.llm.presets import Preset
from toolboard.llm.vision.viewing import Blind
from toolboard.planning.grading import Rescoring
from toolboard.planning.plan import Plan
from toolboard.records import RunInfo
from toolboard.runs.choosing import decided, earlier_choices, is_undecided, turn_to_choose
from toolboard.runs.enrolment import enrol
from toolboard.runs.jobs import Job
from toolboard.runs.playing import carry_out
from toolboard.runs.second_pass import apply_evaluators, apply_judge, conclude, has_images, regrade_with_peers
from toolboard.store.results import Results
from toolboard.store.summary import summarise

MOST_WAITING = 500
_FINISHED_KEPT = 50
_queues: "WeakSet[RunQueue]" = WeakSet()


class RunQueue:
    """The model stays loaded for `linger` seconds after its last run, in case another comes."""

    def __init__(self, results: Results, models: ModelHolder | None = None, linger: float = 0) -> None:
        self.results = results
        self.jobs: list[Job] = []
        self._models, self._linger = models or ModelHolder(), linger
        self.keeps_unbegun_runs = True
        self._keepers = 0
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        _queues.add(self)

    def submit(self, plans: Iterable[Plan | Rescoring], owner: str | None = None) -> list[Job]:
        jobs = [Job(plan, owner) for plan in plans]
        if any(job.plan.scored for job in jobs):
            self.results.check_writable()
        with self._changed:
            active = [job for job in self.jobs if not job.done.is_set()]
            if len(active) + len(jobs) > MOST_WAITING:
                raise InputError(f"The queue holds at most {MOST_WAITING} runs; choose fewer, or wait.")
            if any(job.folder and job.folder == other.folder for job in jobs for other in active):
                raise InputError("That run is in the queue already.")
            for job in jobs:
                if isinstance(job.plan, Plan) and job.plan.scored:
                    job.folder = enrol(job.plan, self.results)
            self.jobs = [job for job in self.jobs if job not in active][-_FINISHED_KEPT:] + active + jobs
            self._wake()
        return jobs

    def stop(self, jobs: Iterable[Job] | None = None) -> None:
        """Stops the given jobs, or all. Each stays on disk, to be resumed."""
        with self._changed:
            for job in self.jobs if jobs is None else jobs:
                job.cancel.set()
                if job.status == "queued":
                    self._end_early(job)

    @contextlib.contextmanager
    def keeping_models(self) -> Iterator[None]:
        """For runs that are submitted one by one: no model is unloaded between them, and no llama-server ended."""
        with self._changed:
            self._keepers += 1
        try:
            yield
        finally:
            with self._changed:
                self._keepers -= 1
                self._changed.notify()

    def close(self, timeout: float | None = None) -> None:
        """Stops everything, and waits until the model's memory is given back."""
        with self._changed:
            self.stop()
            self._linger, thread = 0, self._thread
            self._changed.notify()
        if thread:
            thread.join(timeout)

    def _wake(self) -> None:
        self._changed.notify()
        if self._thread is None:
            self._thread = threading.Thread(target=self._serve, name="queue", daemon=True)
            self._thread.start()

    def _serve(self) -> None:
        while True:
            if job := self._take(self._linger):
                self._run(job)
                continue
            if self._keepers:
                continue
            self._models.end_use()
            self._models.unload()
            with self._changed:
                if not any(job.status == "queued" for job in self.jobs):
                    self._thread = None
                    return

    def _take(self, patience: float) -> Job | None:
        with self._changed:
            if not any(job.status == "queued" for job in self.jobs):
                self._changed.wait(None if self._keepers else patience)
            waiting = [job for job in self.jobs if job.status == "queued"]
            # Someone is watching a playground question, so it goes first.
            job = min(
                waiting,
                key=lambda job: (
                    job.plan.scored,
                    not self._models.holds(job.preset),
                    job.judging,
                    turn_to_choose(job.plan),
                ),
                default=None,
            )
            if job:
                job.status = "loading"
            return job

    def _run(self, job: Job) -> None:
        try:
            if job.judging:
                self._judge(job)
            else:
                self._play_and_evaluate(job)
                if job.plan.grading.judge:  # it waits again, so that the entrant can first do its other runs
                    with self._changed:
                        job.judging = True
                        job.report("Waiting for the judge", "queued")
                        return self._wake()
            if job.folder and job.plan.grading:
                conclude(job.folder)
            if unscored := job.progress.count("unscored"):
                faults = (each.error for each in job.progress.recent.values() if each.outcome == "error")
                return job.end("incomplete", f"{unscored} left unscored. {next(faults, '')}")
            job.end("complete")
        except Cancelled:
            self._end_early(job)
        except Exception as error:
            if not isinstance(error, ToolboardError):
                logging.getLogger("toolboard").exception("A run failed")
            job.cancel.set()
            self._end_early(job, error)

    def _end_early(self, job: Job, error: Exception | None = None) -> None:
        """A run that never began stays, with the reason, unless it is new and its input was refused."""
        with contextlib.suppress(ToolboardError):
            if job.folder and not job.folder.info().began and not job.folder.is_locked():
                is_refused = isinstance(error, InputError) and not self._lost_its_server(job)
                if job.plan.folder is None and (is_refused or not self.keeps_unbegun_runs):
                    shutil.rmtree(job.folder.path, ignore_errors=True)
                    job.folder = None
                elif error:
                    job.folder.update_info(error=describe(error))
        job.end("failed" if error else "stopped", describe(error) if error else "", error)

    def _lost_its_server(self, job: Job) -> bool:
        """A dead tunnel or an expired key answers as it would to a mistyped name, but an earlier run got through."""
        endpoint = job.preset and job.preset.endpoint
        return bool(endpoint) and any(
            other.preset and other.preset.endpoint == endpoint and other.progress.count("unscored")
            for other in self.jobs
        )

    def _play_and_evaluate(self, job: Job) -> None:
        plan, report = job.plan, partial(job.report, status="grading")
        if isinstance(plan, Plan):
            self._play(job, plan)
        if job.folder:
            job.notes += regrade_with_peers(job.folder, plan, self.results, report)
            job.notes += apply_evaluators(job.folder, plan.grading.evaluators, report, job.cancel)
            if plan.grading or isinstance(plan, Rescoring):
                job.progress.mark_played(summarise(job.folder))

    def _play(self, job: Job, plan: Plan) -> None:
        try:
            carry_out(job, decided(job, plan, self._models, self._earlier_choices(plan)), self._models)
        finally:
            self._end_use()

    def _earlier_choices(self, plan: Plan) -> list[RunInfo]:
        return earlier_choices(self.results.scan()[0], plan) if is_undecided(plan) else []

    def _judge(self, job: Job) -> None:
        grading = job.plan.grading
        assert job.folder and grading.judge
        try:
            judge = self._judge_s_model(job, grading.judge)
        except ToolboardError as error:
            conclude(job.folder, f"Its judge could not be used, so rescore it with another. {error}")
            raise
        try:
            report = partial(job.report, status="grading")
            job.notes += apply_judge(job.folder, judge, job.plan, report, job.cancel)
        finally:
            self._end_use()

    def _judge_s_model(self, job: Job, preset: Preset) -> ChatModel:
        """One that cannot see still judges whatever needs no image."""
        if job.folder and any(each.needs_images for each in job.plan.grading.criteria) and has_images(job.folder):
            with contextlib.suppress(Blind):
                return self._model(job, preset.model_copy(update={"with_images": True}))
        return self._model(job, preset)

    def _end_use(self) -> None:
        if not self._keepers:
            self._models.end_use()

    def _model(self, job: Job, preset: Preset) -> ChatModel:
        return self._models.get(preset, job.plan.settings.trust_remote_code, job.report, job.cancel)


@atexit.register
def _close_idle_queues() -> None:
    """The process aborts if it ends while one is still unloading its model."""
    for queue in list(_queues):
        if all(job.done.is_set() for job in queue.jobs):
            queue.close(timeout=5)
