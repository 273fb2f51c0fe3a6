"""A score with its 95% interval. The unit is always the case: the trials of one case are averaged first."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

Z = float(ndtri(0.975))


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    cases: int


def wilson(rate: float, cases: int) -> Estimate:
    centre = rate + Z**2 / (2 * cases)
    spread = Z * math.sqrt(rate * (1 - rate) / cases + Z**2 / (4 * cases**2))
    low, high = ((centre + side * spread) / (1 + Z**2 / cases) for side in (-1, 1))
    return Estimate(rate, max(0, min(low, rate)), min(1, max(high, rate)), cases)


def estimate(values: Sequence[float], is_share: bool = True) -> Estimate:
    """For a share, Wilson's interval, which errs wide where a case can score between 0 and 1. Otherwise Student's."""
    mean = sum(values) / len(values)
    if is_share:
        return wilson(mean, len(values))
    if len(values) < 2:
        return Estimate(mean, -math.inf, math.inf, 1)
    spread = float(stdtrit(len(values) - 1, 0.975) * np.std(values, ddof=1) / math.sqrt(len(values)))
    return Estimate(mean, mean - spread, mean + spread, len(values))


def mean_of(parts: Sequence[Estimate]) -> Estimate:
    """The mean over tasks. Each side of the interval comes from that side of theirs, so it holds at 0% and 100%."""
    value = sum(part.value for part in parts) / len(parts)
    below = math.hypot(*(part.value - part.low for part in parts)) / len(parts)
    above = math.hypot(*(part.high - part.value for part in parts)) / len(parts)
    return Estimate(value, value - below, value + above, sum(part.cases for part in parts))
