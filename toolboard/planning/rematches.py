"""Plans that settle a close call: the same two entrants, on cases that neither has played."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from toolboard.errors import InputError
from toolboard.planning.plan import Plan
from toolboard.planning.resuming import InCode, plan_again
from toolboard.planning.settings import make_settings, options_of
from toolboard.planning.subjects import cases_of
from toolboard.records import Case, fingerprint
from toolboard.records.identity import case_hashes
from toolboard.store.run import Run
from toolboard.tasks.selection import CaseSet, spread
from toolboard.usercode.references import in_code

MOST_FRESH_CASES = 2000


def rematch_seed(pair: Sequence[Run]) -> int:
    """The same whenever those two runs are compared, so that their rematch can be found, and is played only once."""
    return 1000 + int(fingerprint(sorted(run.id for run in pair)), 16) % 10**9


def why_no_rematch(pair: Sequence[Run]) -> str | None:
    """As far as can be told without loading anything."""
    if any(run.info.is_rematch for run in pair):
        return "This is a rematch already. Another would be another chance of a false winner."
    for settings in (run.info.settings for run in pair):
        if any(map(in_code, (settings.task, settings.cases, settings.agent, settings.target, *settings.evaluators))):
            return "These runs use something that was passed in from Python, so run both on new cases from Python too."
    return "A log cannot answer new cases." if any(run.info.is_log for run in pair) else None


def plan_rematch(pair: Sequence[Run], count: int, runs: Iterable[Run]) -> list[Plan]:
    """On up to `count` cases that neither entrant has in any of `runs`: generated, or else the rest of their file."""
    if reason := why_no_rematch(pair):
        raise InputError(reason)
    entrants, seed = {run.entrant_id for run in pair}, rematch_seed(pair)
    played = frozenset().union(*(run.summary.cases for run in runs if run.entrant_id in entrants))
    plans = [plan_again(run, InCode()) for run in pair]
    cases = _fresh_cases(plans[0], played, min(count, MOST_FRESH_CASES), seed)
    if not cases.cases:
        raise InputError(f"These two have played every case of {pair[0].column}; add new cases, and run both on those.")
    source = plans[0].settings
    changes = {"seed": seed, "limit": len(cases.cases), "cases": source.cases, "split": _split(plans[0])}
    return [
        replace(
            plan,
            settings=make_settings(options_of(plan.settings) | changes),
            cases=plan.subject.check(cases, bool(plan.grading)),
            folder=None,
            is_rematch=True,
        )
        for plan in plans
    ]


def _split(plan: Plan) -> str | None:
    return "generated" if plan.task.generate and not plan.settings.cases else plan.settings.split


def _fresh_cases(plan: Plan, played: frozenset[str], count: int, seed: int) -> CaseSet:
    def unplayed(cases: Iterable[Case]) -> Iterator[Case]:
        return (case for case in cases if case_hashes([case], plan.task.family)[0] not in played)

    if _split(plan) != "generated" or plan.settings.cases:
        whole = cases_of(plan.task, plan.settings.model_copy(update={"limit": None}))
        return replace(whole, cases=spread(list(unplayed(whole.cases)), count))
    cases: list[Case] = []
    with contextlib.suppress(InputError):  # a generator that runs out gives what it has
        cases.extend(itertools.islice(unplayed(plan.task.generated_cases(seed)), count))
    return CaseSet(f"rematch, seed {seed}", cases)
