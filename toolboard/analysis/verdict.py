"""Which one to ship: the cheapest entrant within the limits that is shown to be close to the best of those."""

from dataclasses import dataclass
from math import isclose

from toolboard.analysis.board import Board, Row, shared_scores
from toolboard.analysis.choice import choose
from toolboard.analysis.judges import judge_warning
from toolboard.errors import InputError


@dataclass(frozen=True)
class Verdict:
    sentence: str
    entrant: str | None = None


def decide(board: Board, margin: float = 10, memory_gb: float | None = None, latency: float | None = None) -> Verdict:
    """`margin` is in percentage points. `choose` says what it takes to be shown within it."""
    if not 0 <= margin <= 100 or (memory_gb or 0) < 0 or (latency or 0) < 0:
        raise InputError("The margin must be between 0 and 100 points, and a limit cannot be negative.")
    if not board.is_share or board.measure.better != "higher":
        return Verdict(f"A verdict needs a share of which more is better, and {board.metric} is not one.")
    if not board.ranked:
        return Verdict(
            "No entrant has run all the chosen tasks on the same cases. Choose fewer tasks, or run the rest."
        )

    def within(value: float | None, limit: float | None, row: Row) -> bool:
        return not limit or (value is not None and value <= limit and row.hardware == board.hardware)

    rows = [
        row
        for row in board.ranked
        if within(row.memory and row.memory / 1e9, memory_gb, row) and within(row.latency, latency, row)
    ]
    if not rows:
        return Verdict(f"No entrant is known to meet those limits on {board.hardware}.")
    if len(rows) == 1:
        only = "within the limits" if len(board.ranked) > 1 else "that is ranked"
        return Verdict(f"{rows[0].badge.label} is the only entrant {only}, so there is nothing to weigh it against.")
    tables = shared_scores(rows, board.metric)
    best, doubt = (
        rows[0].badge.label,
        next(filter(None, (judge_warning(run, board.metric) for row in rows for run in row.runs)), ""),
    )
    measured = all(row.memory and row.hardware == board.hardware for row in rows)
    cost = [(row.memory if measured else row.parameters) or float("inf") for row in rows]
    order = sorted(range(len(rows)), key=cost.__getitem__)
    if tables and (index := choose(tables, tables, order, margin / 100).ship) is not None:
        label = rows[index].badge.label
        shown = f"shown to be within {margin:g} points of every rival"
        if cost[index] < float("inf"):
            shown = f"the cheapest by {'memory' if measured else 'size'} that is {shown}"
        return Verdict(f"Ship {label}: it is {shown}. {doubt}".strip(), label)
    first, second = (row.overall.value if row.overall else 0 for row in rows[:2])
    return Verdict(
        f"The data cannot tell yet. {best} {'shares the lead' if isclose(first, second) else 'leads'}, but no entrant "
        f"is shown to be within {margin:g} points of every rival. Run more cases, or allow a wider margin."
    )
