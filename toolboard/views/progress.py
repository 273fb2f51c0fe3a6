"""The queue, and one job's progress with a cell for each case."""

from collections.abc import Sequence

from toolboard.analysis.entrants import short_name
from toolboard.runs.jobs import Job, Key
from toolboard.text import duration, excerpt, rate
from toolboard.views.markup import Html, join, notices, pick, tag

MOST_CELLS = 400
_SIGNS = {"waiting": "", "running": "•", "right": "✓", "wrong": "✗", "ungraded": "–", "unscored": "!"}


def job_name(job: Job) -> str:
    settings = job.plan.settings
    changed = settings.given()
    extras = [
        changed.get("precision"),
        changed.get("strategy"),
        "shots" in changed and f"{settings.shots}-shot",
        settings.system_prompt and f"prompt {excerpt(settings.system_prompt, 24)}",
    ]
    return " · ".join([short_name(settings.model), *(str(each) for each in extras if each), job.plan.title])


def status_line(job: Job) -> str:
    left, speed = job.seconds_left, job.tokens_per_second
    facts = [
        job.status != "failed" and job.message,
        f"{job.finished} of {len(job.cells)} episodes",
        left is not None and f"about {duration(left)} left",
        speed and f"{rate(speed)} tokens/s",
    ]
    return " · ".join(str(fact) for fact in facts if fact)


def queue_list(jobs: Sequence[Job], followed: Job | None) -> Html:
    return tag(
        "div.tb-queue",
        (
            pick(
                f"tb-job.{job.status}" + ".chosen" * (job is followed),
                tag("span.tb-status", job.status),
                tag("span.name", job_name(job)),
                tag("span.count", f"{job.count('right')} right · {job.finished}/{len(job.cells)}"),
                job.status == "failed" and tag("span.why", job.message),
                job=job.id,
            )
            for job in jobs
        ),
    )


def progress(job: Job, followed: Key | None) -> Html:
    cells = list(job.cells.items())
    # Of a long run, the stretch that is going on.
    start = max(0, min(job.finished - MOST_CELLS // 2, len(cells) - MOST_CELLS)) // 100 * 100
    return join(
        tag(
            "div.tb-bar",
            tag("i", style=f"width:{job.finished / len(cells):.1%}"),
            role="progressbar",
            aria_valuenow=job.finished,
            aria_valuemax=len(cells),
        ),
        tag("p.tb-caption", status_line(job)),
        tag(
            "div.tb-grid",
            (
                pick(
                    f"tb-cell.{cell}" + ".chosen" * (key == followed),
                    _SIGNS[cell],
                    title=f"Case {key[0]}: {cell}",
                    job=job.id,
                    case=key[0],
                    trial=key[1],
                )
                for key, cell in cells[start : start + MOST_CELLS + 100]
            ),
        ),
        notices(job.notes),
    )
