"""Two entrants on the same cases. Only the cases on which they differ are evidence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import bdtr, ndtr, ndtri, stdtrit

from toolboard.analysis.intervals import Z

ALPHA = 0.05
_FLIPS = 20_000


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


def difference(tasks: Sequence[Sequence[float]], is_share: bool = True) -> Difference:
    """From each task's differences, case by case. Tasks weigh the same, whatever their number of cases."""
    parts = [np.asarray(task, dtype=float) for task in tasks]
    weighted = np.concatenate([part / len(part) / len(parts) for part in parts])
    value, p_value = float(weighted.sum()), _p_value(weighted)
    low, high = _share_interval(parts) if is_share else _student_interval(parts)
    low, high = min(low, value), max(high, value)
    if p_value >= ALPHA:  # the test is exact and the interval is not, so the test has the last word
        low, high = min(low, 0), max(high, 0)
    return Difference(value, low, high, p_value, len(weighted), _cases_needed(value, np.concatenate(parts)))


def beats(scores: Any, weights: Any) -> Any:
    """From scores (entrants × cases): whether each row's entrant beats each column's, corrected by Holm's method.

    All pairs at once, so it is exact for right/wrong on tasks of one size, and otherwise uses the normal
    approximation to the same sign-flip test, with a continuity correction.
    """
    weighted = scores * weights
    totals, products = weighted.sum(axis=1), weighted @ weighted.T
    gaps = totals[:, None] - totals
    squares = np.maximum(products.diagonal()[:, None] + products.diagonal() - 2 * products, 1e-18)
    if np.ptp(weights) == 0 and np.isin(scores, (0, 1)).all():
        differing, lead = np.rint(squares / weights[0] ** 2), np.rint(np.abs(gaps) / weights[0])
        p_values = _mcnemar((differing - lead) / 2, differing.astype(int))
    else:
        step = np.minimum(weights.max(), np.sqrt(squares) / 2)
        p_values = 2 * ndtr(-np.maximum(np.abs(gaps) - step, 0) / np.sqrt(squares))
    upper = np.triu_indices(len(scores), 1)
    significant = np.zeros_like(gaps, dtype=bool)
    significant[upper] = holm(p_values[upper]) < ALPHA
    return (significant | significant.T) & (gaps > 0)


def holm(p_values: Any) -> Any:
    """Adjusted so that the chance of any false winner among them is at most the threshold."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def _mcnemar(fewer: Any, differing: Any) -> Any:
    return np.minimum(1, 2 * bdtr(fewer, differing, 0.5))


def _p_value(weighted: Any) -> float:
    """If the two are equal, each difference is as likely to have either sign."""
    differing = weighted[np.abs(weighted) > 1e-15]
    if not len(differing):
        return 1.0
    if np.allclose(np.abs(differing), abs(differing[0]), rtol=1e-9, atol=0):
        return float(_mcnemar(min((differing > 0).sum(), (differing < 0).sum()), len(differing)))
    sizes, counts = np.unique(np.abs(differing), return_counts=True)
    rng, flipped = np.random.default_rng(0), np.zeros(_FLIPS)
    for size, count in zip(sizes, counts, strict=True):
        flipped += size * (2 * rng.binomial(count, 0.5, _FLIPS) - count)
    return float((np.sum(np.abs(flipped) >= abs(differing.sum()) * (1 - 1e-9)) + 1) / (_FLIPS + 1))


def _share_interval(parts: list[Any]) -> tuple[float, float]:
    """Bonett and Price's: one imagined win for each side, shared out among the tasks, then the normal interval."""
    centre = variance = 0.0
    for part in parts:
        size = len(part) + 2 / len(parts)
        mean = part.sum() / size
        centre += mean / len(parts)
        variance += ((part @ part + 2 / len(parts)) / size - mean**2) / size / len(parts) ** 2
    return max(-1, float(centre - Z * math.sqrt(variance))), min(1, float(centre + Z * math.sqrt(variance)))


def _student_interval(parts: list[Any]) -> tuple[float, float]:
    if min(map(len, parts)) < 2:
        return -math.inf, math.inf
    centre = float(np.mean([part.mean() for part in parts]))
    error = math.sqrt(sum(part.var(ddof=1) / len(part) for part in parts)) / len(parts)
    spread = float(stdtrit(min(map(len, parts)) - 1, 0.975)) * error
    return centre - spread, centre + spread


def _cases_needed(gap: float, differences: Any) -> int | None:
    if abs(gap) < 1e-12:
        return None
    square = float(np.mean(differences**2))
    normal = (Z * math.sqrt(square) + float(ndtri(0.8)) * math.sqrt(max(square - gap**2, 0))) ** 2 / gap**2
    # The exact test needs somewhat more than the normal one.
    return math.ceil((normal + 2 * float(np.abs(differences).max()) / abs(gap)) / 10) * 10
