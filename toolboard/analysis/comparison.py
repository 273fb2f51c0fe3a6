"""Two entrants side by side on the same cases."""

import math
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from toolboard.analysis.entrants import badges
from toolboard.analysis.judges import judge_warning
from toolboard.analysis.metrics import LOWER_IS_BETTER, case_values, is_share
from toolboard.analysis.paired import Difference, difference, holm
from toolboard.errors import InputError
from toolboard.records import Episode
from toolboard.store.results import Run

MOST_FRESH_CASES = 2000


@dataclass(frozen=True)
class Comparison:
    runs: tuple[Run, Run]
    labels: tuple[str, str]
    metric: str
    is_share: bool
    gap: Difference
    values: dict[str, tuple[float, float]]

    @property
    def only_first(self) -> list[str]:
        """The cases on which the first did better."""
        return [case for case, (a, b) in self.values.items() if self._sign * (a - b) > 0]

    @property
    def only_second(self) -> list[str]:
        return [case for case, (a, b) in self.values.items() if self._sign * (a - b) < 0]

    @property
    def neither(self) -> list[str]:
        return [case for case, (a, b) in self.values.items() if a == b == (self._sign < 0)]

    @property
    def first_leads(self) -> bool:
        return self._sign * self.gap.value > 0

    @property
    def sentence(self) -> str:
        gap, scale = self.gap, 100 if self.is_share else 1
        leader, other = self.labels if self.first_leads else self.labels[::-1]
        sign = 1 if gap.value >= 0 else -1
        low, high = sorted((sign * gap.low * scale, sign * gap.high * scale))
        form = "z.2f" if not self.is_share else "z.1f" if 0 < abs(gap.value) < 0.02 else "z.0f"
        size = f"{abs(gap.value) * scale:{form}}{' points' * self.is_share} (95%: {low:{form}} to {high:{form}})"
        if gap.significant:
            text = f"{leader} beats {other} by {size}."
        elif gap.needed:
            text = (
                f"Undecided: {leader} leads {other} by {size}; about {gap.needed:,} cases would settle a gap this size."
            )
        else:
            text = f"Undecided: {other} and {leader} are level, with a gap of {size}."
        return " ".join([text, *dict.fromkeys(filter(None, (judge_warning(run, self.metric) for run in self.runs)))])

    @property
    def settings(self) -> dict[str, tuple[Any, Any]]:
        """The ones that differ."""
        first, second = (
            {
                **run.info.entrant.model_dump(),
                "variant": run.info.variant and run.info.variant.label,
                "hardware": run.info.hardware,
            }
            for run in self.runs
        )
        return {key: (first[key], second[key]) for key in first if first[key] != second[key]}

    def report(self) -> dict[str, Any]:
        return {
            "metric": self.metric,
            "difference": self.gap.value,
            "interval": [each if math.isfinite(each) else None for each in (self.gap.low, self.gap.high)],
            "p_value": self.gap.p_value,
            "cases": self.gap.cases,
            "cases_needed": self.gap.needed,
            "verdict": self.sentence,
            "only_first": self.only_first,
            "only_second": self.only_second,
            "neither": self.neither,
            "settings": self.settings,
        }

    def rematch(self) -> list[dict[str, Any]]:
        """The settings of a run for each, on fresh cases. Judged alone, as adding cases until one wins is no test."""
        fresh = {
            "split": "generated",
            "limit": min(self.gap.needed or 200, MOST_FRESH_CASES),
            "seed": 1000 + secrets.randbelow(10**9),
            "cases": None,
        }
        return [
            {**run.info.settings.model_dump(), "precision": run.info.entrant.precision, **fresh} for run in self.runs
        ]

    @property
    def _sign(self) -> int:
        return -1 if self.metric in LOWER_IS_BETTER else 1


def compare(first: Run, second: Run, metric: str = "correct", among: Sequence[Run] = ()) -> Comparison:
    """`among` are all the runs, so that entrants are named as they are on the board."""
    if (first.info.task, first.info.task_version) != (second.info.task, second.info.task_version):
        raise InputError("These runs are of different tasks, or of different versions of one; run both on the same.")
    if first.info.cases_hash != second.info.cases_hash:
        raise InputError("These runs had different cases; run both with the same --split, --seed and --limit.")
    if unfinished := next((run for run in (first, second) if not run.complete), None):
        raise InputError(f"Run {unfinished.id} is incomplete; finish it with `toolboard resume {unfinished.id}`.")
    a, b = case_values(first, metric), case_values(second, metric)
    values = {case: (a[case], b[case]) for case in a if case in b}
    if not values:
        raise InputError(f"No case has the score {metric!r} in both runs; choose from {', '.join(first.metrics)}.")
    share = is_share(metric, [first, second])
    names = badges([*among, first, second])
    labels = [names[run.entrant_id].label for run in (first, second)]
    if labels[0] == labels[1]:
        variants = [run.info.variant and run.info.variant.label for run in (first, second)]
        labels = [
            f"{labels[0]} ({each})" for each in (variants if variants[0] != variants[1] else (first.id, second.id))
        ]
    gap = difference([[x - y for x, y in values.values()]], share)
    return Comparison((first, second), (labels[0], labels[1]), metric, share, gap, values)


def compare_with_each(first: Run, others: Sequence[Run], metric: str, among: Sequence[Run]) -> list[Comparison]:
    """Corrected for the number of comparisons."""
    found = [compare(first, other, metric, among) for other in others]
    adjusted = holm([each.gap.p_value for each in found])
    return [replace(each, gap=replace(each.gap, p_value=float(p))) for each, p in zip(found, adjusted, strict=True)]


def first_difference(first: Episode, second: Episode) -> int | None:
    """The first step, counted from 1, at which they did different things. Wording does not count."""
    a, b = (
        [([(call.name, call.arguments) for call in step.calls], step.final, step.fault) for step in each.steps]
        for each in (first, second)
    )
    return (
        None
        if a == b
        else next((n for n, (x, y) in enumerate(zip(a, b, strict=False), 1) if x != y), min(len(a), len(b)) + 1)
    )
