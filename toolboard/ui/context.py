"""What all the tabs of all the visitors share: the results, the queue, the tasks and the rules."""

import contextlib
import hashlib
import shutil
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from toolboard.errors import InputError
from toolboard.planning.chats import Chat
from toolboard.planning.grading import Rescoring
from toolboard.planning.plan import Plan
from toolboard.planning.quotas import MOST_QUESTION_CHARACTERS, check_disk, check_room
from toolboard.planning.resuming import plan_resuming_all
from toolboard.planning.settings import several
from toolboard.planning.sweeps import plan_question, plan_sweep
from toolboard.records import Case, Episode, Image
from toolboard.records.image_paths import UPLOADS
from toolboard.runs.jobs import Job
from toolboard.runs.queue import RunQueue
from toolboard.sharing.opening import read_view
from toolboard.sharing.redaction import Redactor, has_own_cases, has_own_files, redacted, redacted_episodes
from toolboard.sharing.space import published_ids
from toolboard.store.run import Run
from toolboard.tasks.mcp.servers import servers_of
from toolboard.tasks.registry import registry
from toolboard.tasks.task import Task
from toolboard.ui.access import Access
from toolboard.ui.quota import RUNS
from toolboard.ui.uploaded_tasks import UploadedTasks
from toolboard.ui.uploads import OWNER_S, VISITOR_S, gather, is_zip
from toolboard.views.markup import Html

_FRESH_SECONDS = 1.5
_MOST_TURNS = 50
_MOST_CHATS = 32
"""Each keeps an environment open, so those that have been quiet the longest are closed."""


class Context:
    def __init__(self, queue: RunQueue, access: Access, tasks: Mapping[str, Task]) -> None:
        self.queue, self.results, self.access = queue, queue.results, access
        queue.keeps_unbegun_runs = access.is_owner  # a visitor cannot resume one, and could fill the disk with them
        self._given = {key: task for key, task in tasks.items() if access.is_owner or not servers_of(task)}
        """A task with MCP servers is the owner's alone."""
        self.uploads = UploadedTasks(self.results.path)
        if access.is_owner:
            self.uploads.load(taken=[task.name for task in (*tasks.values(), *registry.values())])
        self.scratch = tempfile.TemporaryDirectory(prefix="toolboard-")
        """For downloads, and for visitors' runs on their own cases."""
        self.opening = read_view(self.results.path)
        self._lock, self._admission = threading.Lock(), threading.Lock()
        self._scanned: tuple[float, list[Run], list[str]] = (0, [], [])
        self._shown: dict[Run, Run] = {}
        self._chats: list[Chat] = []
        self.has_private_runs = False
        """As of the last scan."""

    @property
    def tasks(self) -> dict[str, Task]:
        """By reference."""
        replaced = {task.name for task in self.uploads.tasks.values()}
        given = {key: task for key, task in self._given.items() if task.name not in replaced}
        return {**self.uploads.tasks, **given, **registry}

    @property
    def task_names(self) -> list[str]:
        return [task.name for task in self.tasks.values()]

    @cached_property
    def models(self) -> list[tuple[str, str]]:
        """Labels and names. Finding out what fits needs torch, which a read-only board does without."""
        if self.access.mode == "read-only":
            return []
        from toolboard.llm.catalogue import catalogue

        return [(each.label, each.name) for each in catalogue(with_downloads=self.access.is_owner)]

    def reference_of(self, name: str) -> str:
        """In the browser a task goes by its name, so that a visitor is never shown a path."""
        for reference, task in self.tasks.items():
            if task.name == name:
                return reference
        raise InputError("Choose one of the tasks that are listed.")

    def scan(self, fresh: bool = False) -> tuple[list[Run], list[str]]:
        """However many tabs ask, the disk is looked at only now and then."""
        with self._lock:
            if fresh or time.monotonic() - self._scanned[0] > _FRESH_SECONDS:
                runs, problems = self.results.scan()
                if not self.access.is_owner:
                    published = published_ids(self.results.path)
                    public = [run for run in runs if run.id in published or self._has_public_cases(run)]
                    self.has_private_runs = len(public) < len(runs)
                    runs = runs if self.access.sees_all_runs else public
                    self._shown = {run: self._shown.get(run) or redacted(run) for run in runs}
                    runs, problems = list(self._shown.values()), [problem.partition(" (")[0] for problem in problems]
                self._scanned = time.monotonic(), runs, problems
            return self._scanned[1:]

    def runs_for(self, visitor: str | None) -> tuple[list[Run], list[str]]:
        """With those on the visitor's own cases, which are on no board."""
        runs, problems = self.scan()
        own = []
        for job in self.queue.jobs:
            if job.owner == visitor and job.folder and job.folder.path.is_relative_to(self.scratch.name):
                with contextlib.suppress(OSError, ValueError, InputError):  # it has been cleared
                    own.append(redacted(Run.open(job.folder)))
        return own[::-1] + runs, problems

    def board_runs(self, visitor: str, everyone_s: bool = False) -> list[Run]:
        """What one visitor runs changes nobody else's board, unless they ask to see it."""
        runs, _ = self.scan()
        if everyone_s or self.access.sees_all_runs:
            return runs
        own = {job.folder.id for job in self.queue.jobs if job.owner == visitor and job.folder}
        return [run for run in runs if not run.info.by_visitor or run.id in own]

    def files_in_use(self) -> list[Path]:
        """What the runs that have not ended read and write."""
        jobs = [job for job in self.queue.jobs if not job.done.is_set()]
        given = [each for job in jobs for value in job.plan.settings.model_dump().values() for each in several(value)]
        return [Path(each) for each in given if isinstance(each, str)] + [job.folder.path for job in jobs if job.folder]

    def _has_public_cases(self, run: Run) -> bool:
        """Anyone can read and run the cases of a task that is listed."""
        settings = run.info.settings
        return not has_own_cases(run) or (settings.task in self.tasks and not has_own_files(settings))

    def marker(self, visitor: str | None = None) -> int:
        """Changes whenever any run does."""
        runs, problems = self.runs_for(visitor)
        return hash((*((run.id, *run.summary.stamp, run.status, run.info.peak_memory) for run in runs), *problems))

    def find(self, run_id: str | None, visitor: str | None = None) -> Run:
        for run in self.runs_for(visitor)[0]:
            if run.id == run_id:
                return run
        raise InputError("Choose a run from the list first.")

    def contents(self, run: Run) -> tuple[dict[str, Case], list[Episode]]:
        return _contents(run, redact=not self.access.is_owner)

    def jobs(self, visitor: str) -> list[Job]:
        """Playground questions are in no list, and a visitor's own cases are theirs alone.

        A tuning lists its own trials, so here each makes way for the next job.
        """
        scored = [job for job in self.queue.jobs if job.plan.scored]
        scored = [job for job in scored if not (is_trial(job) and job.done.is_set()) or job is scored[-1]]
        latest = {job.folder: job for job in scored}
        shared = [job for job in scored if not _is_outdated(job, latest[job.folder])]
        return [
            job
            for job in shared
            if self.access.is_owner or job.owner == visitor or not has_own_files(job.plan.settings)
        ]

    def start(self, sweeps: Sequence[Mapping[str, Any]], visitor: str) -> list[Job]:
        plans = []
        for options in sweeps:
            self.access.check(options, self.tasks)
            with self.access.reading():
                plans += plan_sweep(options)
        if not self.access.is_owner:
            plans = [replace(plan, by_visitor=True) for plan in plans]
            plans = [
                replace(plan, results=Path(self.scratch.name, RUNS)) if has_own_files(plan.settings) else plan
                for plan in plans
            ]
            if not all(plan.results for plan in plans):
                check_disk(self.scan(fresh=True)[0])
        return self.submit(plans, visitor)

    def ask(
        self,
        chats: Mapping[Chat, Mapping[str, Any]],
        task: str,
        question: str,
        visitor: str,
        images: Sequence[Image] = (),
    ) -> list[Job]:
        """Each of `chats` has its options, of which its model is one."""
        subject = self.tasks[self.reference_of(task)]
        for options in chats.values():
            self.access.check(options, self.tasks)
        if not 1 <= len(chats) <= 2 or len(question) > MOST_QUESTION_CHARACTERS:
            raise InputError(f"Choose one or two models, and ask in at most {MOST_QUESTION_CHARACTERS:,} characters.")
        if any(chat.is_closed or len(chat.episodes) >= _MOST_TURNS for chat in chats):
            raise InputError("This chat is over, as it grew too long or too old; press New chat.")
        plans = [
            plan_question(options["model"], subject, question, options, chat, images) for chat, options in chats.items()
        ]
        jobs = self.submit(plans, visitor)
        with self._admission:
            others = [chat for chat in self._chats if not chat.is_closed and chat not in chats]
            oldest, self._chats = others[:-_MOST_CHATS], [*others[-_MOST_CHATS:], *chats]
        for chat in oldest:
            chat.close()
        return jobs

    def submit(self, plans: Sequence[Plan | Rescoring], visitor: str) -> list[Job]:
        self.access.require_running()
        with self._admission:
            if not self.access.is_owner:
                check_room(plans, visitor, [job.owner for job in self.queue.jobs if not job.done.is_set()])
            return self.queue.submit(plans, visitor)

    def resume_all(self, visitor: str) -> list[str]:
        """Returns why each of the runs that cannot go on cannot."""
        self.access.require_owner()
        queued = {job.folder for job in self.stoppable(visitor)}
        plans, refusals = plan_resuming_all(run for run in self.scan(fresh=True)[0] if run.folder not in queued)
        if not plans and not refusals:
            raise InputError("There is nothing to resume.")
        self.submit(plans, visitor)
        return refusals

    def stoppable(self, visitor: str) -> list[Job]:
        return [
            job for job in self.queue.jobs if not job.done.is_set() and (self.access.is_owner or job.owner == visitor)
        ]

    def stop(self, visitor: str) -> None:
        self.queue.stop(self.stoppable(visitor))

    def shown(self, html: Html) -> Html:
        """A job's notes and errors may hold this machine's paths."""
        return html if self.access.is_owner else Html(Redactor().text(html))

    def keep_cases(self, cases: str, images: Sequence[str] = ()) -> str:
        """The file of cases, in a folder with its images."""
        self.access.require_running()
        if not (images or is_zip(cases)):
            return self.keep(cases)
        if self.access.is_owner:
            self.results.check_writable()
        place, room = (self.results.path, OWNER_S) if self.access.is_owner else (Path(self.scratch.name), VISITOR_S)
        return str(gather(Path(cases), [*map(Path, images)], place / UPLOADS, room))

    def keep(self, upload: str, companions: Sequence[str] = ()) -> str:
        """An owner's upload is copied beside the results, so that a run which uses it can be resumed on another day.

        Its `companions` go into the same folder.
        """
        if not self.access.is_owner:
            return upload
        self.results.check_writable()
        source, others = Path(upload), sorted(map(Path, companions), key=lambda path: path.name)
        digest = hashlib.sha256(source.read_bytes())
        for other in others:
            digest.update(other.name.encode() + hashlib.sha256(other.read_bytes()).digest())
        folder = self.results.path / UPLOADS / digest.hexdigest()[:12]
        folder.mkdir(parents=True, exist_ok=True)
        for file in (*others, source):
            shutil.copyfile(file, folder / file.name)
        return str(folder / source.name)


def is_trial(job: Job) -> bool:
    return isinstance(job.plan, Plan) and job.plan.is_trial


def _is_outdated(job: Job, latest: Job) -> bool:
    """Its run has been deleted or has grown, or it ended early and the `latest` job on that run has taken over."""
    if not (job.folder and job.done.is_set()):
        return False
    return not job.folder.path.exists() or job.was_overtaken or (job.status != "complete" and job is not latest)


@lru_cache(maxsize=8)
def _contents(run: Run, redact: bool) -> tuple[dict[str, Case], list[Episode]]:
    cases = map(Redactor(run.folder.info()).record, run.folder.cases()) if redact else run.folder.cases()
    return {case.id: case for case in cases}, redacted_episodes(run) if redact else run.episodes()
