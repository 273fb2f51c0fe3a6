"""The scorer that every run has: its task's own grader, or else the rules for that family of task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from toolboard.records import Case, Episode, Grader, Score, ToolCall, fingerprint

SCORING_REVISION = 2
"""Raise this when a change in this package can change a score. Stored runs are then graded again."""


@dataclass(frozen=True)
class TaskScorer:
    """All that grading needs of a task, so that a stored run can be graded again without it."""

    family: str
    schema: dict[str, Any] | None = None
    grade: Callable[[Case, Episode], Score | bool] | None = None
    same_call: Callable[[Case, ToolCall, ToolCall], bool] | None = None
    code: str = ""
    """The version of those two functions."""
    grader: Grader = "rules"

    def version(self, case: Case) -> str:
        """Of whatever grades this case. It loads nothing."""
        return fingerprint([SCORING_REVISION, self.family, self.schema, self.code])

    def prepare(self, cases: Sequence[Case], report: Callable[[str], None], download: bool = True) -> None:
        """Loads what these cases need. Raises `ToolboardError` if that cannot be had."""
