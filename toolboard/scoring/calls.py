"""Grades a case that brings its own tools, which are never run: by the calls in the first reply."""

import re

from toolboard.records import Case, Episode, Failure, Score, ToolCall
from toolboard.scoring.failures import show_call
from toolboard.scoring.refusals import declines
from toolboard.scoring.routes import SameCall, compare_route
from toolboard.text import excerpt, requests_in


def wants_calls(case: Case) -> bool:
    """An empty solution counts: it asks for no call."""
    return case.tools is not None and case.solution is not None


def wants_a_question(case: Case) -> bool:
    """Its reference only asks the user for something, in place of a call. That can be done in any words."""
    if not (wants_calls(case) and not case.solution and isinstance(case.reference, str)):
        return False
    asking, rest = requests_in(case.reference), case.reference.lower()
    for sentence in asking:
        rest = rest.replace(sentence, "")
    tells_something = re.search(r"\d", rest) or declines(rest) or case.conversation[-1]["role"] == "tool"
    return bool(asking) and not tells_something


def grade_question(answer: str) -> Score:
    asking = requests_in(answer)
    said = f"asked {excerpt(asking[0])}" if asking else "asked the user for nothing"
    return Score(value=bool(asking), explanation=said, failure="wrong_answer")


def grade_calls(case: Case, episode: Episode, same: SameCall | None) -> Score:
    """The calls of one reply are made side by side, so their order does not count."""
    if episode.outcome != "answered" or any(step.fault for step in episode.steps[:1]):
        return Score(value=0, explanation="the reply could not be used")
    first = episode.model_copy(update={"steps": episode.steps[:1]})
    route = compare_route(case.model_copy(update={"order_matters": False}), first, same)
    if not first.calls and not route.missing and not (episode.output or "").strip():
        return Score(value=0, explanation="gave no answer")
    if not route.missing and not route.strays:
        return Score(value=1, explanation=f"called {_listed(list(first.calls))}")
    return Score(
        value=0,
        explanation=f"called {_listed(list(first.calls))}, expected {_listed(case.solution or [])}",
        failure=_failure(bool(first.calls), route.missing, [call for _, call in route.strays]),
    )


def _failure(called: bool, missing: list[ToolCall], strays: list[ToolCall]) -> Failure:
    if not strays:
        return "stopped_early" if called else "no_tool_used"
    wanted = {call.name for call in missing}
    return "wrong_arguments" if all(call.name in wanted for call in strays) else "wrong_tool"


def _listed(calls: list[ToolCall]) -> str:
    return ", ".join(map(show_call, calls[:10])) or "nothing"
