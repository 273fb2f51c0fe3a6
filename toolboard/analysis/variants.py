"""A task's own settings, such as chunk size, compared within that task. Overall uses only one of them."""

from toolboard.analysis.board import Board, Row
from toolboard.store.run import Run


def variant_rows(board: Board) -> list[tuple[str, Row, Run]]:
    """Where a column was run in other variants than its default: each entrant's newest complete run in each."""
    rows = {row.badge.id: row for row in board.rows}
    found = []
    for column, group in board.columns.items():
        newest = {
            (run.entrant_id, run.info.variant): run
            for run in reversed(group.runs)
            if run.played and run.entrant_id in rows
        }
        if any(run.info.has_other_variant for run in newest.values()):
            ordered = sorted(newest.values(), key=lambda run: -run.metrics.get(board.metric, 0))
            found += [(column, rows[run.entrant_id], run) for run in ordered]
    return found
