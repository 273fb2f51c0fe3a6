"""Which entrant to ship, from tables of scores between 0 and 1 of which more is better.

A choice is false if the entrant is truly more than the margin below some rival, or truly under the minimum score. That
happens on at most 5% of boards. An entrant must pass every one of its one-sided tests, so its rivals need no
correction. Each entrant that could be chosen is another chance to be wrong, so those share the 5%, by Holm's method.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from toolboard.analysis.bounds import case_weights, lower_bound, p_above
from toolboard.analysis.paired import ALPHA
from toolboard.errors import InputError

Finding = Literal["met", "missed", "undecided"]
"""Shown to meet a condition, shown to miss it, or neither."""

_MOST_STEPS = 20
"""Holm's later steps can take a test of every pair. With more candidates than this, all are held to its first."""
_SLACK = 1e-9
"""Exactly on the margin or the minimum is good enough, which matters where that is 100 points or a score of 0."""


@dataclass(frozen=True)
class Closeness:
    """An entrant against the margin."""

    finding: Finding
    rival: int
    """The hardest to be shown close to; where the margin is missed, the one most clearly beyond it."""
    least: float
    most: float
    """The rival is ahead by at least and at most this much. `most` is under the margin exactly when that is met."""


@dataclass(frozen=True)
class Adequacy:
    """An entrant against the minimum score."""

    finding: Finding
    least: float
    most: float
    """Its score is at least and at most this. `least` is over the minimum exactly when that is met."""


@dataclass(frozen=True)
class _Contest:
    worst: Any
    best: Any
    weights: Any
    margin: float
    min_score: float | None

    def p_close(self, entrants: Any, rivals: Any) -> Any:
        return p_above(self.worst[entrants] - self.best[rivals], self.weights, -self.margin - _SLACK, -1)

    def p_behind(self, entrants: Any, rivals: Any) -> Any:
        return p_above(self.worst[rivals] - self.best[entrants], self.weights, self.margin, -1)

    def p_adequate(self, entrants: Any) -> Any:
        return p_above(self.worst[entrants], self.weights, (self.min_score or 0) - _SLACK, 0)

    def p_inadequate(self, entrants: Any) -> Any:
        return p_above(-self.best[entrants], self.weights, -(self.min_score or 0), -1)

    def rivals(self, entrant: int) -> Any:
        return np.delete(np.arange(len(self.worst)), entrant)

    @property
    def alpha_missed(self) -> float:
        return ALPHA / len(self.worst)


@dataclass(frozen=True)
class Choice:
    """Entrants are the tables' row numbers. Bounds take a search, so they are found only for those asked about."""

    ship: int | None
    nearest: int
    """The entrant to speak of: the one to ship, or else the highest scorer in the worst case."""
    alpha: float
    """The one-sided level at which an entrant is shown to be within the margin."""
    _alpha_adequate: float
    _contest: _Contest

    def closeness(self, entrant: int) -> Closeness | None:
        """None where it has no rival."""
        contest, rivals = self._contest, self._contest.rivals(entrant)
        if not len(rivals):
            return None
        close, behind = contest.p_close(entrant, rivals), contest.p_behind(entrant, rivals)
        finding = _finding(close.max() < self.alpha, behind.min() < contest.alpha_missed)
        rival = int(rivals[behind.argmin() if finding == "missed" else close.argmax()])
        lead, deficit = contest.worst[entrant] - contest.best[rival], contest.worst[rival] - contest.best[entrant]
        least = lower_bound(deficit, contest.weights, contest.alpha_missed, -1.0, contest.margin)
        most = 0 - lower_bound(lead, contest.weights, self.alpha, -1.0, -contest.margin - _SLACK)
        return Closeness(finding, rival, least, most)

    def adequacy(self, entrant: int) -> Adequacy | None:
        """None where no minimum was asked for."""
        contest, minimum = self._contest, self._contest.min_score
        if minimum is None:
            return None
        least = lower_bound(contest.worst[entrant], contest.weights, self._alpha_adequate, 0.0, minimum - _SLACK)
        most = 0 - lower_bound(-contest.best[entrant], contest.weights, contest.alpha_missed, -1.0, -minimum)
        return Adequacy(_finding(least > minimum - _SLACK, most < minimum), least, most)


def choose(
    worst: Sequence[Any], best: Sequence[Any], order: Sequence[int], margin: float, min_score: float | None = None
) -> Choice:
    """The first in `order` that is shown to be within `margin` of every rival, and to reach `min_score`.

    `worst` and `best` hold a table (entrants × cases) for each task, in which an ungraded episode counts 0 and 1.
    `order` has row numbers, cheapest first. A row left out of it is only a rival.
    The margin and the minimum are shares: 0.1 is 10 points.
    """
    contest = _checked(worst, best, margin, min_score)
    hoped, sure = contest.best @ contest.weights, contest.worst @ contest.weights
    candidates = _not_hopeless(contest, np.asarray(order, dtype=int), int(sure.argmax()))
    nearest = int(max(order, key=sure.__getitem__, default=sure.argmax()))
    # The truly best entrant is within the margin, so it is no chance to be wrong. It can be under the minimum, though.
    for_minimum = max(len(candidates), 1)
    for_margin = max(len(candidates) - 1, 1) if len(order) == len(sure) else for_minimum
    # Against the strongest rival first, which settles most of them. `_step_down` tries the other rivals as needed.
    p_values, strongest = np.zeros(len(candidates)), np.argsort(-hoped)[:2]
    if len(strongest) == 2:
        p_values = contest.p_close(candidates, np.where(candidates == strongest[0], strongest[1], strongest[0]))
    if min_score is not None:
        p_values = np.maximum(p_values, contest.p_adequate(candidates) * for_minimum / for_margin)
    ship, alpha = _step_down(contest, candidates, p_values, ALPHA / for_margin)
    return Choice(ship, nearest if ship is None else ship, alpha, alpha * for_margin / for_minimum, contest)


def _checked(worst: Sequence[Any], best: Sequence[Any], margin: float, min_score: float | None) -> _Contest:
    if not 0 <= margin <= 1 or not 0 <= (min_score or 0) <= 1:
        raise InputError("The margin and the minimum score must each lie between 0 and 100%.")
    shapes = [np.shape(table) for table in worst]
    if not shapes or shapes != [np.shape(table) for table in best] or any(0 in shape for shape in shapes):
        raise ValueError("Each task needs a worst and a best table of one shape, with an entrant and a case.")
    low, high = (np.concatenate(tables, axis=1, dtype=float) for tables in (worst, best))
    if not (low.min() >= 0 and np.all(low <= high) and high.max() <= 1):
        raise ValueError("Scores must lie between 0 and 1, and none may be higher at worst than at best.")
    return _Contest(low, high, case_weights([cases for _, cases in shapes]), margin, min_score)


def _not_hopeless(contest: _Contest, entrants: Any, leader: int) -> Any:
    """One that is shown to miss a condition cannot be chosen, so it need not take a part of the 5% from the others."""
    p_values = np.where(entrants == leader, 1, contest.p_behind(entrants, leader))
    if contest.min_score is not None:
        p_values = np.minimum(p_values, contest.p_inadequate(entrants))
    return entrants[p_values >= contest.alpha_missed]


def _step_down(contest: _Contest, candidates: Any, p_values: Any, strictest: float) -> tuple[int | None, float]:
    """The first candidate that passes by Holm's method, and the level that it passes at.

    The p-values come in too low, as they lack most rivals. Only those that the answer rests on are completed.
    """
    complete = np.zeros(len(candidates), dtype=bool)
    steps = np.maximum(ALPHA / np.arange(len(candidates), 0, -1), strictest)
    if len(candidates) > _MOST_STEPS:
        steps[:] = strictest

    def level(values: Any) -> float:
        return float(steps[np.sort(values) >= steps].min(initial=ALPHA))

    while len(passing := np.flatnonzero(p_values < level(p_values))):
        first, alpha = passing[0], level(np.where(complete, p_values, 1))
        if complete[first] and p_values[first] < alpha:
            return int(candidates[first]), alpha
        index = passing[~complete[passing]][0]
        entrant = candidates[index]
        p_values[index] = contest.p_close(entrant, contest.rivals(entrant)).max(initial=p_values[index])
        complete[index] = True
    return None, strictest


def _finding(is_met: bool, is_missed: bool) -> Finding:
    if is_met:
        return "met"
    return "missed" if is_missed else "undecided"
