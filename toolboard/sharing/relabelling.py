"""Redacts a decision after it is made, so that what is shared says what its owner saw, under other names at most."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from toolboard.analysis.board import Cell, Row, matches
from toolboard.analysis.decision import Decision
from toolboard.analysis.entrants import badges
from toolboard.analysis.judges import doubts_about
from toolboard.analysis.machines import machine_of
from toolboard.analysis.metrics import source_of
from toolboard.sharing.redaction import Redactor, redacted
from toolboard.store.run import Run

PRIVATE = "[private]"
"""In place of a search for something that redaction takes out."""


def relabelled(decision: Decision, runs: Sequence[Run]) -> Decision:
    """`runs` are those that it was made from."""
    board, query, shown = decision.board, decision.query, cache(redacted)
    runs = [run for run in runs if not query.runs or run.id in query.runs]
    shown_names = badges([shown(run) for run in runs])
    names = {run.entrant_id: shown_names[shown(run).entrant_id] for run in runs}

    @cache
    def score_name(name: str) -> str:
        """An evaluator names its scores, and a label is a part of its metric's name."""
        holder = next((run for run in runs if source_of(name) in run.summary.scorers), None)
        return Redactor(holder.info).text(name) if holder else name

    def cell(old: Cell, metric: str) -> Cell:
        return replace(
            old, run=shown(old.run), warning=old.warning and doubts_about(shown(old.run), score_name(metric))
        )

    def row(old: Row) -> Row:
        return replace(
            old,
            badge=names[old.badge.id],
            hardware=machine_of([shown(run) for run in old.runs]),
            cells={name: cell(each, board.metric) for name, each in old.cells.items()},
            added={score_name(name): cell(each, name) for name, each in old.added.items()},
        )

    board = replace(
        board,
        measure=replace(board.measure, name=score_name(board.metric)),
        added={score_name(name): is_share for name, is_share in board.added.items()},
        rows=[row(each) for each in board.rows],
        columns={
            name: replace(group, holders=list(map(shown, group.holders))) for name, group in board.columns.items()
        },
        absent=[(names[badge.id], reason) for badge, reason in board.absent],
    )
    if query.search and not any(matches(query.search, each.badge) for each in board.rows):
        query = replace(query, search=PRIVATE)
    return replace(decision, board=board, query=replace(query, metric=board.metric))
