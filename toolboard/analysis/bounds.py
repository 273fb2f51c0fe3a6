"""One test of a weighted mean, and the bound that inverts it. Comparisons, ranks and the verdict all rest on it.

To show that a mean is above some level, add one imagined case that is as bad as a case can be, weigh every case by an
exponential draw, and ask how often the mean would then fall to that level (Gaffke's test). The cases above the level
and those below it each sum to about a gamma variable, so the answer is a beta probability and nothing is drawn.
For right and wrong it is exactly McNemar's test of a gap of 0, and exactly the binomial test of a score.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import betainc

_FARTHEST = 1e6
"""In multiples of the largest value. An end of an interval that is not found within this is infinite."""


def case_weights(sizes: Sequence[int]) -> Any:
    """From each task's number of cases. Tasks weigh the same, and the weights sum to 1."""
    return np.repeat(1 / np.asarray(sizes) / len(sizes), sizes)


def p_above(values: Any, weights: Any, level: float, floor: float | None) -> Any:
    """The one-sided p-value for "the mean is above `level`", for each row. `floor` is the least that a case can be."""
    excess = (values - level) * weights
    above = np.maximum(excess, 0)
    below = above - excess
    imagined = None if floor is None else max(level - floor, 0) * weights.max()
    return p_from_sums(
        above.sum(axis=-1), np.vecdot(above, above), below.sum(axis=-1), np.vecdot(below, below), imagined
    )


def p_from_sums(above: Any, above_squares: Any, below: Any, below_squares: Any, imagined: Any) -> Any:
    """The same, from the sums of the cases' weighted distances to the level, and the imagined case's distance.

    Where scores have no floor that is None, and the case is imagined at a distance typical of those that make the sums.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        if imagined is None:
            imagined = (above_squares + below_squares) / (above + below)
        below, below_squares = below + imagined, below_squares + imagined**2
        scale_above, scale_below = above_squares / above, below_squares / below
        p_values = betainc(above / scale_above, below / scale_below, scale_below / (scale_above + scale_below))
    return np.where(above_squares == 0, 1.0, np.where(below_squares == 0, 0.0, p_values))


def lower_bound(values: Any, weights: Any, alpha: float, floor: float | None, decisive: float = 0.0) -> float:
    """The level under which `p_above` is less than `alpha`.

    The search keeps to the side of `decisive` that the test finds, so the bound is above it exactly when the test says.
    """

    def surplus(level: float) -> float:
        return float(p_above(values, weights, level, floor)) - alpha

    if surplus(decisive) < 0:
        return max(float(brentq(surplus, decisive, values.max())), math.nextafter(decisive, math.inf))
    least = decisive - _FARTHEST * (np.abs(values - decisive).max() or 1) if floor is None else floor
    if surplus(least) >= 0:
        return -math.inf if floor is None else floor
    if floor is None and np.all(values == decisive):  # nothing gives the scores a scale
        return decisive
    return float(brentq(surplus, least, decisive, maxiter=500))
