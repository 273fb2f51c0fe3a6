"""The queue, and one job's progress with a cell for each case."""

from collections.abc import Collection, Sequence

from toolboard.analysis.entrants import short_name
from toolboard.planning.plan import Plan
from toolboard.records.fields import SETTINGS
from toolboard.runs.jobs import Job
from toolboard.runs.progress import Key
from toolboard.text import duration, excerpt, rate
from toolboard.usercode.references import IN_CODE
from toolboard.views.markup import Html, join, notices, pick, tag
from toolboard.views.screen_words import in_screen_words

MOST_CELLS = 400
_SIGNS = {"waiting": "", "running": "•", "right": "✓", "wrong": "✗", "ungraded": "–", "unscored": "!"}


def job_name(job: Job) -> str:
    settings = job.plan.settings
    changed = settings.given()
    shown = [name for name, each in SETTINGS.items() if each.option.repeats and each.option.group != "Retrieval"]
    forms = {"precision": "{}", "strategy": "{}", "shots": "{}-shot", "temperature": "T {:g}"}
    extras = [
        f"prompt {excerpt(changed[name], 24)}"
        if name == "system_prompt"
        else f"examples {short_name(changed[name])}"
        if name == "examples"
        else forms.get(name, name.replace("_", " ") + " {}").format(changed[name])
        for name in shown
        if name in changed and name not in ("model", "target", "task")
    ]
    who = settings.name or short_name(settings.model or (settings.target or "").removeprefix(IN_CODE))
    return " · ".join([who, *extras, job.plan.title])


def _row_name(job: Job) -> str:
    """With what else may be all that sets it apart from the next row."""
    plan, settings = job.plan, job.plan.settings
    extras = [
        settings.cases and plan.cases.label,
        settings.user and f"{short_name(settings.user)} as user",
        "max_tokens" in settings.given() and f"{settings.max_tokens} tokens",
        settings.max_steps and f"{settings.max_steps} steps",
        settings.thinking is not None and f"thinking {SETTINGS['thinking'].write(settings.thinking)}",
        settings.constrained and "constrained",
        (plan.is_rematch and "rematch") if isinstance(plan, Plan) else "rescoring",
    ]
    return " · ".join([job_name(job), *(each for each in extras if isinstance(each, str))])


def status_line(job: Job) -> str:
    left, speed = job.progress.seconds_left, job.progress.tokens_per_second
    facts = [
        job.status != "failed" and job.message,
        f"{_scored(job)} of {len(job.progress.cells)} episodes",
        left is not None and f"about {duration(left)} left",
        speed and f"{rate(speed)} tokens/s",
    ]
    return " · ".join(str(fact) for fact in facts if fact)


def queue_list(
    jobs: Sequence[Job], followed: Job | None, stoppable: Collection[Job] = (), resumable: Collection[Job] = ()
) -> Html:
    def line(job: Job) -> Html:
        name, progress, unscored = _row_name(job), job.progress, job.progress.count("unscored")
        shown = pick(
            f"tb-job.{job.status}" + ".chosen" * (job is followed),
            tag("span.tb-status", job.status),
            tag("span.name", name),
            tag(
                "span.count",
                f"{progress.count('right')} right · {_scored(job)}/{len(progress.cells)}",
                unscored > 0 and f" · {unscored} not scored",
            ),
            job.status == "failed" and tag("span.why", in_screen_words(job.message)),
            job=job.id,
        )
        stop = job in stoppable and tag(
            "button.tb-stop", "Stop", type="button", aria_label=f"Stop {name}", data_stop=job.id
        )
        resume = job in resumable and tag(
            "button.tb-resume", "Resume", type="button", aria_label=f"Go on with {name}", data_resume=job.id
        )
        return tag("div.tb-queued", shown, stop, resume)

    return tag("div.tb-queue", map(line, jobs))


def progress_bar(job: Job) -> Html:
    finished, total = _scored(job), len(job.progress.cells)
    filled = tag("i", style=f"width:{finished / total:.1%}")
    return tag("div.tb-bar", filled, role="progressbar", aria_valuenow=finished, aria_valuemax=total)


def progress(job: Job, followed: Key | None) -> Html:
    cells = list(job.progress.cells.items())
    # Of a long run, the stretch that is going on.
    start = max(0, min(job.progress.finished - MOST_CELLS // 2, len(cells) - MOST_CELLS)) // 100 * 100
    return join(
        progress_bar(job),
        tag("p.tb-caption", in_screen_words(status_line(job))),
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
        notices(map(in_screen_words, job.notes)),
    )


def _scored(job: Job) -> int:
    """As a stored run counts them: an episode that a fault of ours cut short is still to be played."""
    return job.progress.finished - job.progress.count("unscored")
