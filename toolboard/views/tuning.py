"""A tuning: how far it has got, what it has tried, and what it found."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from toolboard.analysis.entrants import short_name
from toolboard.tuning.candidates import Candidate
from toolboard.tuning.journal import Journal, Trial
from toolboard.tuning.outcome import Outcome
from toolboard.tuning.tuner import Tuner
from toolboard.views.markup import Html, fold, join, notices, tag
from toolboard.views.screen_words import in_screen_words

_FLATTERS = "These scores only guide the search. The best of them is flattered by chance, so none is a result."


@dataclass(frozen=True)
class Standing:
    candidate: Candidate
    cases: int
    score: str
    fault: str


def tuning_name(journal: Journal) -> str:
    task = Path(journal.baseline.cases).name if journal.baseline.cases else journal.task
    return f"{short_name(journal.baseline.model)} · {task}"


def standings(journal: Journal) -> list[Standing]:
    """On the development cases, in the order in which they were first tried."""
    trials: dict[Candidate, list[Trial]] = defaultdict(list)
    for trial in journal.trials.values():
        if trial.scores is not None and not trial.is_lesson:
            trials[trial.candidate].append(trial)
    found = []
    for candidate, own in trials.items():
        scores = [score for trial in own for score in (trial.scores or {}).values()]
        form = ".0%" if journal.aim.metric == "correct" else ".2f"
        found.append(Standing(candidate, len(scores), f"{fmean(scores):{form}}" if scores else "–", own[0].fault))
    return found


def status_line(tuner: Tuner) -> str:
    job = tuner.trials.job
    facts = [
        f"{tuner.trials.stage}: {tuner.trials.doing}".removesuffix(": "),
        job and not job.done.is_set() and ("waiting in the queue" if job.status == "queued" else job.message),
        f"{tuner.played} of at most {tuner.plan.aim.budget} episodes",
    ]
    return " · ".join(str(fact) for fact in facts if fact)


def tuning_details(journal: Journal, tuner: Tuner | None, prompt: str) -> Html:
    """`tuner` is at work on it now."""
    tried = _tried(journal)
    if journal.outcome:
        return join(_outcome(journal.outcome, prompt), fold("What was tried", tried))
    if tuner is None:
        state = f"It failed. {journal.error}" if journal.error else "It has not finished. Resume goes on from here."
        return join(notices([in_screen_words(state)], "warning"), tried)
    played, budget = tuner.played, journal.aim.budget
    filled = tag("i", style=f"width:{played / budget:.1%}")
    return join(
        tag("div.tb-bar", filled, role="progressbar", aria_valuenow=played, aria_valuemax=budget),
        tag("p.tb-caption", status_line(tuner)),
        notices(map(in_screen_words, tuner.notes)),
        tried,
    )


def _outcome(outcome: Outcome, prompt: str) -> Html:
    parts = {
        "Winner": outcome.winner,
        "Runs": ", ".join(dict.fromkeys([outcome.best, outcome.baseline])),
        "Episodes": outcome.episodes,
        "To repeat it": tag("pre", outcome.command),
        "Its prompt": tag("pre", prompt),
    }
    return tag(
        "div.tb-verdict.decided" if outcome.improved else "div.tb-verdict",
        tag("b", outcome.verdict),
        (tag("small", in_screen_words(note)) for note in outcome.notes),
        tag("dl", (join(tag("dt", name), tag("dd", part)) for name, part in parts.items())),
    )


def _tried(journal: Journal) -> Html:
    rows = [
        tag(
            "tr",
            tag("td.wrap", each.candidate.label, each.fault and tag("em", f"Dropped. {in_screen_words(each.fault)}")),
            tag("td.number", each.cases),
            tag("td.number", each.score),
        )
        for each in standings(journal)
    ]
    heads = tag("tr", tag("th", "Settings"), tag("th.number", "Development cases"), tag("th.number", "Score"))
    table = tag("div.tb-scroll", tag("table.tb-table", tag("thead", heads), tag("tbody", rows)))
    return join(table, tag("p.tb-caption", _FLATTERS)) if rows else Html()
