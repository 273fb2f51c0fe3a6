"""The ways in which an episode can be played."""

from collections.abc import Callable

from toolboard.targets import native, react
from toolboard.targets.attempt import Attempt
from toolboard.targets.briefing import Briefing

Solver = Callable[[Attempt, Briefing], str]
SOLVERS: dict[str, Solver] = {"react": react.solve, "native": native.solve}


def from_log(attempt: Attempt, briefing: Briefing) -> str:
    """Takes the answer that the case came with, and asks no model."""
    attempt.amend(text=attempt.case.output or "", final=attempt.case.output or "")
    return attempt.case.output or ""
