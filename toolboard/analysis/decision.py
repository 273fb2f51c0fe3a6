"""The filters, the limits, the board and the verdict as one value. The app, the terminal and the exports draw it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from toolboard.analysis import wording
from toolboard.analysis.board import Board, Row, available_metrics, available_weights, build_board
from toolboard.analysis.case_sets import case_groups, group_key
from toolboard.analysis.changes import Change, find_changes
from toolboard.analysis.query import Query, require_known
from toolboard.analysis.verdict import Verdict, reach_verdict
from toolboard.errors import InputError
from toolboard.store.run import Run


@dataclass(frozen=True)
class Decision:
    """Its words are made from the board's names when they are asked for, so the names can be changed last."""

    query: Query
    board: Board
    verdict: Verdict
    changes: Sequence[Change]

    @property
    def subject(self) -> Row | None:
        return None if self.verdict.subject is None else self.board.rows[self.verdict.subject]

    @property
    def winner(self) -> Row | None:
        return self.subject if self.verdict.outcome == "ship" else None

    @property
    def sentence(self) -> str:
        return wording.sentence(self.verdict, self.board, self.query)

    @property
    def caveats(self) -> list[str]:
        return wording.caveats(self.verdict, self.board, self.query)

    @property
    def left_out(self) -> list[tuple[str, str]]:
        """The name of each entrant that could not be chosen, and why."""
        rows = [(row.badge.label, self.why_left_out(place)) for place, row in enumerate(self.board.rows)]
        absent = [(badge.label, reason) for badge, reason in self.board.absent]
        return [(label, reason) for label, reason in rows + absent if reason]

    def why_left_out(self, place: int) -> str:
        return wording.why_left_out(self.verdict, self.board, self.query, place)

    @property
    def trade_offs(self) -> list[str]:
        return [wording.trade_off(change, self.board) for change in self.changes]

    @property
    def command(self) -> str:
        """It names the tasks, since the default ones depend on what else has been run."""
        return replace(self.query, tasks=self.query.tasks or tuple(self.board.columns)).command()

    def records(self) -> list[dict[str, Any]]:
        """A plain record for each row."""
        sentence, winner = self.sentence, self.winner
        return [
            record | {"recommended": row is winner, "left_out": self.why_left_out(place) or None, "verdict": sentence}
            for place, (row, record) in enumerate(zip(self.board.rows, self.board.records(), strict=True))
        ]

    def report(self) -> dict[str, Any]:
        return {
            "outcome": self.verdict.outcome,
            "entrant": self.winner and self.winner.badge.label,
            "sentence": self.sentence,
            "caveats": self.caveats,
            "warnings": self.board.warnings,
            "left_out": [{"entrant": label, "reason": reason} for label, reason in self.left_out],
            "trade_offs": self.trade_offs,
            **{name: getattr(self.query, name) for name in ("margin", "min_score", "max_memory", "max_latency")},
            "hardware": self.board.hardware,
            "cases": {name: group.description for name, group in self.board.columns.items()},
            "command": self.command,
        }


def decide(runs: Sequence[Run], query: Query = Query()) -> Decision:  # noqa: B008
    """`runs` come newest first. Refuses a query that names what no run has."""
    _require_runs(query.runs, {run.id for run in runs})
    runs = [run for run in runs if not query.runs or run.id in query.runs]
    if runs:
        columns = {name for run in runs for name in (run.column, run.info.column)}
        require_known(query.tasks, sorted(columns | {run.info.task for run in runs}), "No run has the task")
        require_known(query.precisions, query.precisions and available_weights(runs), "No run has the precision")
        if query.metric != "correct":
            require_known([query.metric], available_metrics(runs), "No run has the score")
    board = build_board(runs, replace(query, case_sets=case_set_keys(runs, query)))
    return Decision(query, board, reach_verdict(board, query), find_changes(board))


def case_set_keys(runs: Sequence[Run], query: Query) -> list[str]:
    """The keys of the groups that it asks for, whether by those or by a run."""
    if not query.case_sets:
        return []
    keys = {group.key: group.key for groups in case_groups(runs).values() for group in groups}
    keys |= {run.id: group_key(run) for run in runs}
    _require_runs(query.case_sets, keys)
    return [keys[each] for each in query.case_sets]


def _require_runs(wanted: Any, known: Any) -> None:
    if unknown := [each for each in wanted if each not in known]:
        raise InputError(f"There is no run {unknown[0]!r}; a run's id is the name of its folder.")
