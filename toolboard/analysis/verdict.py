"""Which one to ship: the cheapest entrant within the limits that is shown to be close to every rival, and good enough.

A verdict holds numbers and rows' places, and no names: `wording` puts it into words. Only an entrant that is known to
break a limit stops being a rival. One that is not known to meet them cannot be shipped, but must still be matched.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from toolboard.analysis.board import Board, Row
from toolboard.analysis.choice import Adequacy, Closeness, choose
from toolboard.analysis.figures import as_shown, seconds
from toolboard.analysis.judges import doubts_about, has_mixed_scorers, mixed_warning
from toolboard.analysis.query import Query
from toolboard.analysis.ungraded import extremes
from toolboard.text import gigabytes

Outcome = Literal["ship", "undecided", "none is good enough", "only one", "in doubt", "none fits", "no verdict"]
Misfit = Literal[
    "over memory",
    "over latency",
    "memory unknown",
    "latency unknown",
    "memory under load",
    "latency under load",
    "latency from elsewhere",
]

_BROKEN = ("over memory", "over latency")
_BYTES_A_WEIGHT = {"fp32": 4, "int8": 1, "nf4": 0.5}


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    subject: int | None = None
    """The row that it speaks of: the one to ship, or else the nearest to that."""
    weighed: Sequence[int] = ()
    """The rows that could be shipped, and their rivals."""
    misfits: dict[int, Misfit] = field(default_factory=dict)
    cheapest_by: Literal["memory", "size"] | None = None
    closeness: Closeness | None = None
    """Its `rival` is a row's place."""
    adequacy: Adequacy | None = None
    rests_on_close_calls: bool = False


def reach_verdict(board: Board, query: Query) -> Verdict:
    if not board.is_share or board.measure.better != "higher" or not board.ranked:
        return Verdict("no verdict")
    misfits = {place: misfit for place, row in enumerate(board.ranked) if (misfit := _misfit(board, row, query))}
    weighed = [place for place in range(len(board.ranked)) if misfits.get(place) not in _BROKEN]
    fitting = [index for index, place in enumerate(weighed) if place not in misfits]
    if not fitting:
        return Verdict("none fits", misfits=misfits)
    rows = [board.rows[place] for place in weighed]
    found = Verdict("in doubt", weighed[fitting[0]], weighed, misfits)
    if doubts_among(rows, board.metric):
        return found
    if len(rows) == 1 and not query.min_score:
        return replace(found, outcome="only one")
    by, costs = _costs([rows[index] for index in fitting])
    cost = dict(zip(fitting, costs, strict=True))
    order = sorted(fitting, key=cost.__getitem__)
    choose_from = partial(choose, order=order, margin=query.margin / 100, min_score=query.min_score or None)
    choice = choose_from(*_tables(rows, board.metric))
    closeness = choice.closeness(choice.nearest)
    found = replace(
        found,
        subject=weighed[choice.nearest],
        closeness=closeness and replace(closeness, rival=weighed[closeness.rival]),
        adequacy=choice.adequacy(choice.nearest),
    )
    if choice.ship is None:
        too_low = all((each := choice.adequacy(index)) and each.finding == "missed" for index in fitting)
        return replace(found, outcome="none is good enough" if too_low else "undecided")
    is_unsure = board.metric == "correct" and any(run.summary.close_calls for row in rows for run in row.runs)
    return replace(
        found,
        outcome="ship",
        cheapest_by=by if cost[choice.ship] < math.inf and len(fitting) > 1 else None,
        rests_on_close_calls=is_unsure and choose_from(*_tables(rows, board.metric, True)).ship != choice.ship,
    )


def doubts_among(rows: Sequence[Row], metric: str) -> list[str]:
    """Why these rows' scores cannot carry a verdict."""
    runs = [run for row in rows for run in row.runs]
    doubts = [mixed_warning(metric)] if has_mixed_scorers(runs, metric) else []
    return list(dict.fromkeys(filter(None, [*doubts, *(doubts_about(run, metric) for run in runs)])))


def weights_size(row: Row) -> float:
    """In bytes, roughly. Infinite where it is not known."""
    return row.file_size or (row.parameters or math.inf) * _BYTES_A_WEIGHT.get(row.badge.entrant.precision or "", 2)


def _misfit(board: Board, row: Row, query: Query) -> Misfit | None:
    found = (
        _memory_misfit(row, query.max_memory) if query.max_memory else None,
        _latency_misfit(board, row, query.max_latency) if query.max_latency else None,
    )
    return min(filter(None, found), key=lambda misfit: misfit not in _BROKEN, default=None)


def _memory_misfit(row: Row, limit: float) -> Misfit | None:
    """It is much the same on any machine. Of a batch's memory, one user is only known to need the weights."""
    if not row.cost.memory:
        return "memory unknown"
    if as_shown(gigabytes(row.cost.memory)) <= limit:
        return None
    return "memory under load" if _batch(row) > 1 and weights_size(row) <= limit * 1e9 else "over memory"


def _latency_misfit(board: Board, row: Row, limit: float) -> Misfit | None:
    """Alone, an episode may be as many times faster as there were episodes side by side."""
    if row.cost.latency is None:
        return "latency unknown"
    if board.is_elsewhere(row):
        return "latency from elsewhere"
    if as_shown(seconds(row.cost.latency)) <= limit:
        return None
    return "latency under load" if _batch(row) > 1 and row.cost.latency / _batch(row) <= limit else "over latency"


def _batch(row: Row) -> int:
    """The most episodes that shared the machine while its figures were taken."""
    return max((min(run.info.concurrency, run.total) for run in row.runs if not run.summary.timed_alone), default=1)


def _costs(rows: Sequence[Row]) -> tuple[Literal["memory", "size"], list[float]]:
    """By memory, unless some was measured in another way than the rest and every size is known."""
    known = [row for row in rows if row.cost.memory or weights_size(row) < math.inf]
    alike = len({(row.hardware, row.cost.under_load) for row in known}) == 1
    if all(row.cost.memory for row in known) and (alike or math.inf in map(weights_size, known)):
        return "memory", [row.cost.memory or math.inf for row in rows]
    return "size", [weights_size(row) for row in rows]


def _tables(rows: Sequence[Row], metric: str, doubt_close_calls: bool = False) -> tuple[list[Any], list[Any]]:
    """For each column, the scores at worst and at best."""
    worst, best = [], []
    for column in rows[0].cells:
        runs = [row.cells[column].run for row in rows]
        cases, low, high = extremes(runs, metric)
        if doubt_close_calls:
            unsure = np.array([np.isin(cases, run.summary.close_calls) for run in runs])
            low, high = np.where(unsure, 0, low), np.where(unsure, 1, high)
        worst.append(low)
        best.append(high)
    return worst, best
