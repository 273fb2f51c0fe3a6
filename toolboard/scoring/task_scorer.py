"""The scorer that every run has: its task's own grader, or else the rules for that family of task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from toolboard.records import Case, Episode, Grader, Score, ToolCall, fingerprint
from toolboard.scoring.calls import wants_a_question, wants_calls
from toolboard.scoring.meaning import identity, open_meaning
from toolboard.scoring.rules import key_of

SCORING_REVISION = 12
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
        semantic = [identity()] if self.needs_meaning(case) else []
        return fingerprint([SCORING_REVISION, self.family, self.schema, self.code, *semantic])

    def prepare(self, cases: Sequence[Case], report: Callable[[str], None], download: bool = True) -> None:
        """Loads what these cases need. Raises `ToolboardError` if that cannot be had."""
        if any(map(self.needs_meaning, cases)):
            open_meaning(report, download)

    def needs_meaning(self, case: Case) -> bool:
        """Whether the semantic grader may be asked about an answer to this case."""
        by_other_means = self.grade or self.schema or (wants_calls(case) and case.solution) or wants_a_question(case)
        is_unanswerable = self.family == "RAG" and case.rules.must_refuse
        return self.grader == "auto" and not by_other_means and not is_unanswerable and bool(key_of(case).free_text)
