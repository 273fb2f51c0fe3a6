"""The library's way to run, resume and open runs. The CLI and the app use the same plans and the same queue."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from toolboard.errors import InputError
from toolboard.planning.grading import Rescoring
from toolboard.planning.plan import Plan
from toolboard.planning.resuming import InCode, plan_rescoring, plan_resume
from toolboard.planning.sweeps import plan_sweep
from toolboard.records.fields import SETTINGS
from toolboard.runs.queue import RunQueue
from toolboard.store.results import Results
from toolboard.store.run import Run
from toolboard.tasks.task import Task


def run(
    model: str | Path | None, task: str | Path | Task, *, results: str | Path | None = None, **settings: Any
) -> Run:
    """Runs one model on one task, and returns when it is done.

    The settings are the flags of `toolboard run`, as in `max_steps=4`. `system_prompt` is the text itself, `task` may
    be a `Task`, `thinking=0` is off, and `agent`, `target` and `evaluators` may be functions. With no model and no
    target, the `output` column of `cases` is graded.

    Raises `ToolboardError` if the run cannot start or go on. A run in which some episodes could not be scored is
    returned, with the status `incomplete`.

    results: The results folder. Default: $TOOLBOARD_RESULTS, else ./results."""
    plans = plan_sweep({**settings, "model": model, "task": task})
    if len(plans) > 1:
        raise InputError("toolboard.run takes one model, task and value of each setting; call it in a loop.")
    return _complete(plans[0], Results(results))


_KEYWORDS = (
    f"\n    {name}: {each.explanation}{' Takes a list.' if each.is_list else ''}" for name, each in SETTINGS.items()
)
run.__doc__ = f"{run.__doc__}{''.join(_KEYWORDS)}"


def resume(
    run_id: str,
    *,
    results: str | Path | None = None,
    task: Task | None = None,
    agent: Callable[..., Any] | None = None,
    evaluators: Sequence[Any] = (),
    target: Any = None,
) -> Run:
    """Plays the episodes that are missing or unscored. The last four are for what was made in code."""
    folder = Results(results)
    found = folder.find(run_id)
    return found if found.complete else _complete(plan_resume(found, InCode(task, agent, evaluators, target)), folder)


def rescore(
    run_id: str,
    *,
    results: str | Path | None = None,
    evaluators: Sequence[Any] = (),
    judge: str | None = None,
    judge_endpoint: str | None = None,
    criteria: Sequence[str] = (),
    judge_key_env: str | None = None,
    grader: str | None = None,
    task: Task | None = None,
) -> Run:
    """Adds the scores of evaluators or a judge to a run's saved episodes. The entrant is not loaded.

    With neither, the run's own scorers go over it as they are now. `task` is for one that was made in code.
    """
    folder = Results(results)
    judging = {"judge": judge, "judge_endpoint": judge_endpoint, "judge_key_env": judge_key_env, "criteria": criteria}
    return _complete(plan_rescoring(folder.find(run_id), task, evaluators=evaluators, grader=grader, **judging), folder)


def load(run_id: str, *, results: str | Path | None = None) -> Run:
    return Results(results).find(run_id)


def _complete(plan: Plan | Rescoring, results: Results) -> Run:
    queue = RunQueue(results)
    [job] = queue.submit([plan])
    try:
        while not job.done.wait(0.2):  # in short waits, which Ctrl-C can interrupt on Windows too
            pass
    finally:
        queue.close(timeout=None if job.done.is_set() else 5)
    if job.error:
        raise job.error
    assert job.folder
    return results.find(job.folder.id)
