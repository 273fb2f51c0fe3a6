"""Follows jobs from the terminal: progress, the live log, and a result for each."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict
from pathlib import Path

import typer
from rich.live import Live
from rich.text import Text

from toolboard.analysis.costs import cost_of, describe_cost
from toolboard.analysis.intervals import estimate
from toolboard.analysis.judges import describe_judge
from toolboard.analysis.metrics import OVER_TRIALS, case_values, metrics_of
from toolboard.cli.suggestions import show_suggestions
from toolboard.cli.terminal import messages, say, show, show_json
from toolboard.errors import InputError
from toolboard.planning.grading import Rescoring
from toolboard.planning.plan import Plan
from toolboard.records import Step
from toolboard.runs.cluster import open_queue
from toolboard.runs.jobs import Job
from toolboard.runs.progress import Event
from toolboard.scoring.failures import show_call
from toolboard.store.results import Results
from toolboard.store.run import Run
from toolboard.text import printable
from toolboard.views.progress import job_name, status_line
from toolboard.views.transcript import result_of

_LOG_SECONDS = 15
"""Between lines of progress, where stderr is no terminal."""


def follow(
    plans: Sequence[Plan | Rescoring],
    results: Path | None,
    as_json: bool,
    verbose: bool = False,
    ray: str | None = None,
) -> list[str]:
    """Gives the runs' ids if all are complete, and otherwise exits."""
    queue = open_queue(Results(results), ray)
    known = dict.fromkeys(note for plan in plans if isinstance(plan, Plan) for note in plan.notes)
    for note in known:
        say(note, "yellow")
    jobs = queue.submit(plans)
    try:
        _watch(jobs, verbose, lambda job: _conclude(job, queue.results, known, as_json))
    except KeyboardInterrupt:
        queue.close(timeout=5)
        place = f" --results {results}" if results else ""
        stopped = [
            job.folder.id for job in jobs if job.folder and job.status != "complete" and isinstance(job.plan, Plan)
        ]
        for run_id in stopped:
            say(f"Stopped. Go on with: toolboard resume {run_id}{place}")
        if len(stopped) != 1:
            say(
                f"Or with: toolboard resume --all{place}" if stopped else "Stopped. The same command goes on from here."
            )
        raise typer.Exit(130) from None
    queue.close(timeout=30)
    if any(job.status != "complete" for job in jobs):
        raise typer.Exit(2 if any(isinstance(job.error, InputError) for job in jobs) else 1)
    return [job.folder.id for job in jobs if job.folder]


def report(run: Run, as_json: bool) -> None:
    if as_json:
        over_trials = {name: list(case_values(run, name).values()) for name in metrics_of(run) if name in OVER_TRIALS}
        metrics = run.metrics | {name: estimate(values).value for name, values in over_trials.items()}
        return show_json({**run.report(), "metrics": metrics, "cost": asdict(cost_of([run]))})
    scores = [
        f"{name} {value:.2f}"
        for name, value in run.metrics.items()
        if name != "correct" and not name.startswith("field.")
    ]
    if values := list(case_values(run, "correct").values()):
        if (trials := run.info.settings.trials) > 1:
            scores.insert(0, f"pass^{trials} {estimate(list(case_values(run, 'pass^k').values())).value:.0%}")
        correct = estimate(values)
        scores.insert(0, f"correct {correct.value:.0%} (95%: {correct.low:.0%} to {correct.high:.0%})")
    who = run.info.entrant.name or run.info.entrant.model
    show(
        f"{run.id}  {who} on {run.info.task}: {run.status}, {len(run.summary.case_ids)} "
        f"episodes in {run.summary.seconds:.0f} s"
    )
    for line in (", ".join(scores), *(describe_judge(name, each) for name, each in run.info.judges.items())):
        show(f"  {line}")
    if cost := describe_cost(cost_of([run])):
        show(f"  {cost}")
    if close := len(run.summary.close_calls):
        show(f"  The grader was unsure of {close}. To check: toolboard episodes {run.id} --close-calls")
    for warning in run.warnings:
        say(warning, "yellow")
    return None


def _watch(jobs: list[Job], verbose: bool, conclude: Callable[[Job], None]) -> None:
    cursors, logged = dict.fromkeys(jobs, 0), time.monotonic() - _LOG_SECONDS + 1
    with Live(console=messages, transient=True, auto_refresh=False, redirect_stdout=False) as live:
        while cursors:
            time.sleep(0.1)
            for job in list(cursors):
                done = job.done.is_set()
                for event in job.progress.events_after(cursors[job]) if verbose else ():
                    _log(event)
                    cursors[job] = event.number
                if done:
                    live.update("", refresh=True)
                    conclude(job)
                    del cursors[job]
            lines = printable(
                "\n".join(f"{job_name(job)}: {status_line(job)}" for job in cursors if job.status != "queued")
            )
            if messages.is_terminal:
                live.update(Text(lines), refresh=True)
            elif lines and time.monotonic() - logged > _LOG_SECONDS:
                say(lines)
                logged = time.monotonic()


def _conclude(job: Job, results: Results, said: Collection[str], as_json: bool) -> None:
    for note in dict.fromkeys(job.notes):
        if note not in said:
            say(note, "dim")
    if job.message:
        say(f"{job_name(job)}: {job.message}", "red")
    if job.folder:
        if raised := next((each for each in job.progress.recent.values() if each.traceback), None):
            say(f"{job_name(job)}: case {raised.case_id} failed. {raised.error}\n{raised.traceback}".rstrip(), "yellow")
        report(run := results.find(job.folder.id), as_json)
        if not as_json:
            show_suggestions(run, results)
    elif as_json:
        asked = {"model": job.plan.settings.model, "task": job.plan.title}
        show_json(
            {
                "run_id": None,
                **asked,
                "status": job.status,
                "episodes": 0,
                "seconds": 0,
                "metrics": {},
                "error": job.message,
            }
        )


def _log(event: Event) -> None:
    """Episodes run side by side, so each line names its case."""
    item, case = event.item, f"[{event.key[0]}]"
    if not isinstance(item, Step):
        return say(
            f"{case} {result_of(item)[1]}: {item.question[:80]!r} {item.error or item.explanations.get('correct', '')}",
            "bold",
        )
    lines = (
        [("Thought", item.thought)]
        if item.calls or item.final is not None
        else [("Reply", item.text), ("Error", item.error or "")]
    )
    lines += [line for call in item.calls for line in (("Action", show_call(call)), ("Observation", call.observation))]
    for label, text in (*lines, ("Final Answer" if item.user is None else "Answer", item.final), ("User", item.user)):
        if text:
            say(f"{case} {label}: {text}")
    return None
