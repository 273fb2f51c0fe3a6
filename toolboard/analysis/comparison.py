"""Two entrants side by side on the same cases."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from toolboard.analysis.changes import describe_change, only_difference
from toolboard.analysis.entrants import badges
from toolboard.analysis.judges import doubts_about, measure_of, mixed_warning
from toolboard.analysis.metrics import Metric, case_values, metric_of
from toolboard.analysis.paired import ALPHA, Difference, difference, holm, holm_levels
from toolboard.analysis.ungraded import graded_of
from toolboard.errors import InputError
from toolboard.records import Episode
from toolboard.store.run import Run
from toolboard.text import counted


@dataclass(frozen=True)
class Comparison:
    runs: tuple[Run, Run]
    """Cut down to the cases that they share."""
    labels: tuple[str, str]
    measure: Metric
    gap: Difference
    """First minus second. Where the metric has an ideal, it is between their distances from that."""
    values: dict[str, tuple[float, float]]
    """By the id that the case has in the first run."""
    level: float = ALPHA
    """Lower where it is one of several comparisons."""

    @property
    def metric(self) -> str:
        return self.measure.name

    @property
    def only_first(self) -> list[str]:
        """The cases on which the first did better."""
        return [case for case, (a, b) in self.values.items() if self.measure.merit(a) > self.measure.merit(b)]

    @property
    def only_second(self) -> list[str]:
        return [case for case, (a, b) in self.values.items() if self.measure.merit(a) < self.measure.merit(b)]

    @property
    def neither(self) -> list[str]:
        return [
            case
            for case, (a, b) in self.values.items()
            if a == b and self.measure.merit(a) == 0 and self.measure.is_share
        ]

    def telling_trial(self, case: str, who: int, trials: Sequence[Episode]) -> Episode:
        """Of entrant 0 or 1: its best trial where it did better, its worst where it did worse, or else its median."""
        name = self.metric if any(self.metric in each.scores for each in trials) else "correct"
        graded = [each for each in trials if each.scores.get(name) is not None] or trials
        ranked = sorted(graded, key=lambda each: self.measure.merit(each.scores.get(name) or 0))
        merits = [self.measure.merit(value) for value in self.values.get(case, (0, 0))]
        if merits[0] == merits[1]:
            return ranked[len(ranked) // 2]
        return ranked[-1 if merits[who] > merits[1 - who] else 0]

    @property
    def first_leads(self) -> bool:
        return self.gap.value > 0 if self.measure.better == "higher" else self.gap.value < 0

    @property
    def sentence(self) -> str:
        gap, is_share = self.gap, self.measure.is_share
        leader, other = self.labels if self.first_leads else self.labels[::-1]
        scale, sign = 100 if is_share else 1, 1 if gap.value >= 0 else -1
        low, high = sorted((sign * gap.low * scale, sign * gap.high * scale))
        form = "z.2f" if not is_share else "z.1f" if 0 < abs(gap.value) < 0.02 else "z.0f"
        unit = " points" if is_share else ""
        size = f"{abs(gap.value) * scale:{form}}{unit} ({100 * (1 - self.level):.3g}%: {low:{form}} to {high:{form}})"
        if self.measure.ideal is not None:
            size += f" in nearness to the ideal, {self.measure.ideal:g}"
        if gap.significant:
            text = f"{leader} beats {other} by {size}."
        elif gap.needed:
            text = (
                f"Undecided: {leader} leads {other} by {size}; about {gap.needed:,} cases would settle a gap this size."
            )
        else:
            text = f"Undecided: {other} and {leader} are level, with a gap of {size}."
        return " ".join([text, *self.caveats])

    @property
    def is_comparable(self) -> bool:
        return len({measure_of(run, self.metric) for run in self.runs}) == 1

    @property
    def trade_off(self) -> str | None:
        """Where they differ in one setting."""
        first, second = self.runs
        setting = only_difference(first, second)
        if not (setting and self.measure.is_share and self.is_comparable and first.info.variant == second.info.variant):
            return None
        return describe_change(setting, self.gap, self.measure, [first], [second])

    @property
    def pairing(self) -> str:
        """Empty where they had the same cases."""
        shared, sizes = self.runs[0].case_count, [(run.whole or run).case_count for run in self.runs]
        if not any(run.whole for run in self.runs):
            return ""
        return f"They are paired on the {counted(shared)} that they share, of {sizes[0]} and {sizes[1]}."

    @property
    def caveats(self) -> list[str]:
        notes = [self.pairing, *(doubts_about(run, self.metric) for run in self.runs)]
        for label, run in zip(self.labels, self.runs, strict=True):
            graded, total = graded_of(run, self.metric, self.runs)
            notes.append(f"Only {graded}/{total} episodes of {label} are graded." if graded < total else "")
        if not self.is_comparable:
            notes.append(mixed_warning(self.metric))
        if close := self._close_calls_that_matter():
            notes.append(
                f"The grader was unsure of {close} of the cases, which could turn this; check its close calls."
            )
        return list(dict.fromkeys(filter(None, notes)))

    def _close_calls_that_matter(self) -> int:
        """How many cases have one, if deciding them all for the one who is behind would undo the lead."""
        if self.metric != "correct" or not any(run.summary.close_calls for run in self.runs):
            return 0
        leader, other = self.runs if self.first_leads else self.runs[::-1]
        ahead, behind = case_values(leader, "correct"), case_values(other, "correct")
        unsure = [set(run.summary.close_calls) for run in (leader, other)]
        cases = [case for case in ahead if case in behind]
        worst = difference(
            [
                [
                    (0 if case in unsure[0] else ahead[case]) - (1 if case in unsure[1] else behind[case])
                    for case in cases
                ]
            ],
            alpha=self.level,
        )
        best = difference(
            [
                [
                    (1 if case in unsure[0] else ahead[case]) - (0 if case in unsure[1] else behind[case])
                    for case in cases
                ]
            ],
            alpha=self.level,
        )
        turns = worst.low <= 0 if self.gap.significant else worst.value < 0 or best.low > 0
        return len((unsure[0] | unsure[1]).intersection(cases)) if turns else 0

    @property
    def settings(self) -> dict[str, tuple[Any, Any]]:
        """The ones that differ."""
        first, second = (
            {
                **run.info.entrant.model_dump(exclude={"disguise"}),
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
            "trade_off": self.trade_off,
        }


def compare(first: Run, second: Run, metric: str = "correct", among: Sequence[Run] = ()) -> Comparison:
    """On the cases that they share. `among` are all the runs, so that entrants are named as they are on the board."""
    for run in (first, second):
        if not run.played:
            raise InputError(f"Run {run.id} is incomplete; finish it with `toolboard resume {run.id}`.")
    if first.info.task == second.info.task and first.info.user != second.info.user:
        raise InputError("The user was not played by the same model in these runs; run both with the same one.")
    if (first.info.task, first.version) != (second.info.task, second.version):
        raise InputError(
            "These runs are of different tasks, or saw different instructions, tools, worked examples or documents; "
            "run both on the same."
        )
    if not (shared := first.summary.cases & second.summary.cases):
        raise InputError("These runs had different cases, and share none; run both on the same split, seed or file.")
    if first.column != second.column:  # within a column, a case has one answer key
        keys = [run.summary.keys for run in (first, second)]
        if not (shared := frozenset(case for case in shared if keys[0][case] == keys[1][case])):
            raise InputError("These runs had the same questions with different answer keys; run both on the same file.")
    first, second = first.on(shared), second.on(shared)
    a, b = case_values(first, metric), case_values(second, metric)
    ids = dict(zip(first.summary.hashes, first.summary.case_ids, strict=True))
    values = {ids[case]: (a[case], b[case]) for case in a if case in b}
    if not values:
        raise InputError(f"No case has the score {metric!r} in both runs; choose from {', '.join(first.metrics)}.")
    measure = metric_of(metric, [first, second])
    names = badges([*among, first, second])
    labels = [names[run.entrant_id].label for run in (first, second)]
    if labels[0] == labels[1]:
        variants = [run.info.variant_label for run in (first, second)]
        labels = [
            f"{labels[0]} ({each})" for each in (variants if variants[0] != variants[1] else (first.id, second.id))
        ]
    return Comparison((first, second), (labels[0], labels[1]), measure, _gap(values, measure), values)


def compare_with_each(first: Run, others: Sequence[Run], metric: str, among: Sequence[Run]) -> list[Comparison]:
    """Corrected for the number of comparisons, in the p-value and the interval alike."""
    found = [compare(first, other, metric, among) for other in others]
    p_values = [each.gap.p_value for each in found]
    return [
        replace(each, gap=replace(_gap(each.values, each.measure, level), p_value=float(p)), level=level)
        for each, p, level in zip(found, holm(p_values), holm_levels(p_values), strict=True)
    ]


def _gap(values: dict[str, tuple[float, float]], measure: Metric, level: float = ALPHA) -> Difference:
    gaps = [a - b if measure.ideal is None else measure.merit(b) - measure.merit(a) for a, b in values.values()]
    return difference([gaps], measure.is_share, level)


def first_difference(first: Episode, second: Episode) -> int | None:
    """The first step, counted from 1, at which they did different things. Wording does not count."""
    a, b = (
        [
            ([(call.name, call.arguments) for call in step.calls], step.user or step.final, step.fault)
            for step in each.steps
        ]
        for each in (first, second)
    )
    return (
        None
        if a == b
        else next((n for n, (x, y) in enumerate(zip(a, b, strict=False), 1) if x != y), min(len(a), len(b)) + 1)
    )
