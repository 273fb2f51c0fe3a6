"""Two entrants on the same cases. The interval, the p-value and the ranks come from one test, so they agree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from toolboard.analysis.bounds import case_weights, lower_bound, p_above, p_from_sums
from toolboard.analysis.intervals import Z

ALPHA = 0.05
_DIGITS = 12
"""A smaller difference is the arithmetic's, and no evidence."""
_FEW_LEVELS = 12
"""Up to this many different scores, matrix products are the faster way to compare all pairs."""


@dataclass(frozen=True)
class Difference:
    """First minus second."""

    value: float
    low: float
    high: float
    p_value: float
    cases: int
    needed: int | None
    """About how many fresh cases would show a gap this size, four times in five."""

    @property
    def significant(self) -> bool:
        return self.p_value < ALPHA


def difference(tasks: Sequence[Sequence[float]], is_share: bool = True, alpha: float = ALPHA) -> Difference:
    """From each task's differences, case by case. Tasks weigh the same, whatever their number of cases.

    The interval leaves out 0 exactly when the p-value is under `alpha`, which changes nothing but the interval.
    """
    gaps, weights = np.round(np.concatenate(tasks), _DIGITS), case_weights([len(task) for task in tasks])
    value = sum(math.fsum(task) / len(task) for task in tasks) / len(tasks)
    floor = -1.0 if is_share else None
    low = lower_bound(gaps, weights, alpha / 2, floor)
    high = 0 - lower_bound(-gaps, weights, alpha / 2, floor)
    p_value = min(1.0, 2 * float(p_above(np.stack([gaps, -gaps]), weights, 0, floor).min()))
    needed = _cases_needed(value, gaps, 1 if is_share else float(np.abs(gaps).max()))
    return Difference(value, min(low, value), max(high, value), p_value, len(gaps), needed)


def beats(scores: Any, weights: Any) -> Any:
    """From scores (entrants × cases): whether each row's entrant beats each column's, corrected by Holm's method.

    The test is that of `difference`. Scores that all lie between 0 and 1 are taken for shares.
    """
    lead, squares = _leads(np.round(scores, _DIGITS), weights)
    imagined = weights.max() if scores.min() >= 0 and scores.max() <= 1 else None
    first, second = np.triu_indices(len(scores), 1)
    is_ahead = lead[first, second] > lead[second, first]
    leader, other = np.where(is_ahead, first, second), np.where(is_ahead, second, first)
    p_values = p_from_sums(
        lead[leader, other], squares[leader, other], lead[other, leader], squares[other, leader], imagined
    )
    wins = np.zeros(lead.shape, dtype=bool)
    wins[leader, other] = holm(2 * p_values) < ALPHA
    return wins


def holm(p_values: Any) -> Any:
    """Adjusted so that the chance of any false winner among them is at most the threshold."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def holm_levels(p_values: Any) -> Any:
    """For each, the `alpha` at which its interval leaves out 0 exactly when its p-value by `holm` is significant."""
    steps = np.minimum(np.argsort(np.argsort(p_values)), np.sum(holm(p_values) < ALPHA))
    return ALPHA / (len(steps) - steps)


def _leads(scores: Any, weights: Any) -> tuple[Any, Any]:
    """For each row against each column: the sum of its weighted leads, case by case, and the sum of their squares."""
    lead, squares = np.zeros((2, len(scores), len(scores)))
    levels = np.unique(scores)
    if len(levels) <= _FEW_LEVELS:
        for level in levels[1:]:
            at_level, ahead = (scores == level).astype(float), np.maximum(level - scores, 0) * weights
            lead += at_level @ ahead.T
            squares += at_level @ (ahead**2).T
    else:
        weighted, ahead = scores * weights, np.empty(scores.shape)
        for index, row in enumerate(weighted):
            np.maximum(np.subtract(row, weighted, out=ahead), 0, out=ahead)
            lead[index], squares[index] = ahead.sum(axis=1), np.vecdot(ahead, ahead)
    return lead, squares


def _cases_needed(gap: float, differences: Any, imagined: float) -> int | None:
    if round(gap, _DIGITS) == 0:
        return None
    square = float(np.mean(differences**2))
    normal = (Z * math.sqrt(square) + float(ndtri(0.8)) * math.sqrt(max(square - gap**2, 0))) ** 2 / gap**2
    # The imagined case makes the test need somewhat more than the normal one.
    return math.ceil((normal + 2 * imagined / abs(gap)) / 10) * 10
