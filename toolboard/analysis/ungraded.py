"""The least and the most that a share could be, had every episode been graded. Decisions go by the worse of the two."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from toolboard.analysis.metrics import case_values, episode_values, source_of
from toolboard.records.identity import NO_KEY
from toolboard.store.run import Run

_OF_RETRIEVAL = ("recall", "reciprocal_rank")


def extremes(runs: Sequence[Run], metric: str) -> tuple[list[str], Any, Any]:
    """The cases that the metric is for, and two tables of runs × those cases: with ungraded episodes as 0, and as 1.

    The runs must be played to the end, and on the same cases.
    """
    cases = _in_order(runs[0].summary.cases)
    low, high = (np.array([by_case(run, metric, filler) for run in runs]) for filler in (0.0, 1.0))
    if all(None not in episode_values(run, metric) for run in runs):
        return cases, low, high
    due = due_cases(runs, metric)
    kept = [place for place, case in enumerate(cases) if case in due]
    return [cases[place] for place in kept], low[:, kept], high[:, kept]


def due_cases(runs: Sequence[Run], metric: str) -> frozenset[str]:
    """An evaluator or a judge is for every case. A task's own score is for those on which any run has it, as `state`
    is not for a case that expects none. `correct` is also for all that have an answer key, and a score of retrieval for
    all that have a source, even where nothing was retrieved."""
    source = source_of(metric)
    if any(source in run.summary.scorers for run in runs):
        return runs[0].summary.cases
    summary = runs[0].summary
    due = [case for case, key in summary.keys.items() if key != NO_KEY and source == "correct"]
    due += summary.cases.intersection(summary.sourced.split()) if source in _OF_RETRIEVAL else ()
    return frozenset(due).union(*(case_values(run, metric) for run in runs))


def graded_of(run: Run, metric: str, among: Sequence[Run] = ()) -> tuple[int, int]:
    """How many of its episodes have the score, and how many should."""
    values = episode_values(run, metric)
    if not (missing := values.count(None)):
        return len(values), len(values)
    return len(values) - missing, len(due_cases(among or [run], metric)) * run.info.settings.trials


@lru_cache(maxsize=8192)
def by_case(run: Run, metric: str, filler: float | None = None) -> Any:
    """`case_values` as an array in the order of the cases' hashes, with NaN where there is none."""
    if filler is not None and None not in episode_values(run, metric):
        return by_case(run, metric)
    values = case_values(run, metric) if filler is None else case_values(run, metric, filler)
    return np.array(list(map(values.get, _in_order(run.summary.cases))), dtype=float)


@lru_cache(maxsize=256)
def _in_order(cases: frozenset[str]) -> list[str]:
    return sorted(cases)
