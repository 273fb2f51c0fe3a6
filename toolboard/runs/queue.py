"""The queue, served by one background thread. A model does all its waiting runs before the next one loads."""

import logging
import threading
from collections.abc import Iterable

from toolboard.errors import Cancelled, InputError, ToolboardError, describe
from toolboard.llm.holder import ModelHolder
from toolboard.runs.jobs import Job
from toolboard.runs.plans import Plan
from toolboard.runs.results import Results
from toolboard.runs.runner import carry_out

MOST_WAITING = 500
_FINISHED_KEPT = 50


class RunQueue:
    """The model stays loaded for `linger` seconds after its last run, in case another comes."""

    def __init__(self, results: Results, models: ModelHolder | None = None, linger: float = 0) -> None:
        self.results = results
        self.jobs: list[Job] = []
        self._models, self._linger = models or ModelHolder(), linger
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None

    def submit(self, plans: Iterable[Plan]) -> list[Job]:
        jobs = [Job(plan) for plan in plans]
        if any(job.plan.scored for job in jobs):
            self.results.check_writable()
        with self._changed:
            active = [job for job in self.jobs if not job.done.is_set()]
            if len(active) + len(jobs) > MOST_WAITING:
                raise InputError(f"The queue holds at most {MOST_WAITING} runs; choose fewer, or wait.")
            if any(job.folder and job.folder == other.folder for job in jobs for other in active):
                raise InputError("That run is in the queue already.")
            self.jobs = [job for job in self.jobs if job not in active][-_FINISHED_KEPT:] + active + jobs
            self._changed.notify()
            if self._thread is None:
                self._thread = threading.Thread(target=self._serve, name="queue", daemon=True)
                self._thread.start()
        return jobs

    def stop(self, jobs: Iterable[Job] | None = None) -> None:
        """Stops the given jobs, or all. What has finished stays on disk, to be resumed."""
        with self._changed:
            for job in self.jobs if jobs is None else jobs:
                job.cancel.set()
                if job.status == "queued":
                    job.end("stopped")

    def close(self, timeout: float | None = None) -> None:
        """Stops everything, and waits until the model's memory is given back."""
        with self._changed:
            self.stop()
            self._linger, thread = 0, self._thread
            self._changed.notify()
        if thread:
            thread.join(timeout)

    def _serve(self) -> None:
        while True:
            if job := self._take(self._linger):
                self._run(job)
                continue
            self._models.unload()
            with self._changed:
                if not any(job.status == "queued" for job in self.jobs):
                    self._thread = None
                    return

    def _take(self, patience: float) -> Job | None:
        with self._changed:
            if not any(job.status == "queued" for job in self.jobs):
                self._changed.wait(patience)
            waiting = [job for job in self.jobs if job.status == "queued"]
            # Someone is watching a playground question, so it goes first.
            job = min(waiting, key=lambda job: (job.plan.scored, not self._models.holds(job.plan.preset)), default=None)
            if job:
                job.status = "loading"
            return job

    def _run(self, job: Job) -> None:
        try:
            model = self._models.get(job.plan.preset, job.plan.settings.trust_remote_code, job.report, job.cancel)
            carry_out(job, model, self.results)
            faults = [episode.error for episode in job.recent.values() if episode.error]
            if faults or (job.plan.scored and job.count("unscored")):
                job.end("incomplete", f"{job.count('unscored')} left unscored. {''.join(faults[:1])}")
            else:
                job.end("complete")
        except Cancelled:
            job.end("stopped")
        except Exception as error:
            if not isinstance(error, ToolboardError):
                logging.getLogger("toolboard").exception("A run failed")
            job.cancel.set()
            job.end("failed", describe(error), error)
