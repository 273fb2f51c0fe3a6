"""Where the rematch of a close call stands, and the one way to start it."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from toolboard.analysis.comparison import Comparison, compare
from toolboard.errors import InputError
from toolboard.planning.rematches import MOST_FRESH_CASES, plan_rematch, rematch_seed, why_no_rematch
from toolboard.records.image_paths import UPLOADS
from toolboard.runs.jobs import Job
from toolboard.store.run import Run
from toolboard.ui.context import Context

_USUAL_CASES = 200
_starting = threading.Lock()


@dataclass(frozen=True)
class Rematch:
    jobs: Sequence[Job] = ()
    """While it is being played."""
    result: Comparison | None = None
    note: str | None = None
    cases: int = 0
    """How many it would take, where it can be started."""


def rematch_of(context: Context, pair: Comparison) -> Rematch:
    seed, (runs, _) = rematch_seed(pair.runs), context.scan()
    jobs = [job for job in context.queue.jobs if job.plan.settings.seed == seed and context.access.is_owner]
    if any(not job.done.is_set() for job in jobs):
        return Rematch(jobs[-2:])
    if not (stored := _stored(pair, runs)):
        if pair.gap.significant or not context.access.is_owner:
            return Rematch()
        failure = next((job.message for job in jobs if job.error), None)
        reason = why_no_rematch(pair.runs)
        if not reason and any(_has_every_case(context, run) for run in pair.runs):
            reason = "No case is left that neither has played. To settle it, add new cases, and run both on those."
        return Rematch(note=reason or failure, cases=0 if reason else _cases_for(pair))
    stored.sort(key=lambda run: run.entrant_id != pair.runs[0].entrant_id)
    if len(stored) != 2 or not all(run.complete for run in stored):
        return Rematch(note="Their rematch is unfinished. Resume its runs on the Runs tab, or delete them.")
    try:
        return Rematch(result=compare(stored[0], stored[1], pair.metric, runs))
    except InputError as error:
        return Rematch(note=str(error))


def start_rematch(context: Context, pair: Comparison, visitor: str) -> None:
    context.access.require_owner()
    with _starting:
        runs, _ = context.scan(fresh=True)
        if _stored(pair, runs):
            raise InputError("These two have their rematch already. Another would be another chance of a false winner.")
        context.submit(plan_rematch(pair.runs, _cases_for(pair), runs), visitor)


def _stored(pair: Comparison, runs: Sequence[Run]) -> list[Run]:
    """A rematch is known by its seed, which a visitor could type too."""
    kind = rematch_seed(pair.runs), pair.runs[0].column
    return [run for run in runs if (run.info.settings.seed, run.column) == kind and not run.info.by_visitor]


def _has_every_case(context: Context, run: Run) -> bool:
    """As far as can be told without loading anything. An upload never grows, and another file may have."""
    settings = run.info.settings
    if settings.cases:
        is_upload = Path(settings.cases).is_relative_to(context.results.path / UPLOADS)
        return is_upload and not run.info.held_out and (settings.limit is None or run.case_count < settings.limit)
    task = context.tasks.get(settings.task)
    return task is not None and not task.generate and run.case_count >= len(task.cases)


def _cases_for(pair: Comparison) -> int:
    return min(pair.gap.needed or _USUAL_CASES, MOST_FRESH_CASES)
