"""Gives a wrong episode one label: the first thing that went wrong and was never put right."""

import json
from collections import Counter
from dataclasses import dataclass

from toolboard.records import Case, Episode, Failure, PlayedCall, ToolCall
from toolboard.scoring.number_answers import committed_numbers
from toolboard.scoring.numbers import is_close, numbers_in
from toolboard.scoring.routes import Route
from toolboard.text import mentions


@dataclass(frozen=True)
class Diagnosis:
    label: Failure
    step: int
    reason: str


def diagnose(case: Case, episode: Episode, route: Route) -> Diagnosis:
    last = max(len(episode.steps), 1)
    if episode.outcome == "context_full":
        return Diagnosis("context_full", last, "the conversation outgrew the model's context")
    found = _bad_replies(episode) if route.missing or episode.output is None else None
    if case.expected_steps and route.missing:
        stray = _first_stray(case, episode, route)
        found = min(filter(None, (stray, found)), key=lambda each: each.step, default=None)
    elif case.expected_steps and route.strays and not _forgot_the_result(case, episode, route):
        found = _needless_call(episode, *route.strays[0])
    if found:
        return found
    if episode.outcome == "step_limit":
        repeat = next(((n, call) for n, call in route.strays if _repeats(episode, n, call)), None)
        return _needless_call(episode, *repeat) if repeat else Diagnosis("step_limit", last, "ran out of steps")
    if not case.expected_steps:
        return Diagnosis("wrong_answer", last, "")
    if not episode.calls:
        return Diagnosis("no_tool_used", last, "no tool was called")
    if route.missing:
        return Diagnosis("stopped_early", last, f"never called {show_call(route.missing[0])}")
    if case.solution is None or case.reference is None:
        return Diagnosis("wrong_answer", last, "the expected tools were called")
    return Diagnosis("ignored_observation", last, "the calls were right, but the answer does not follow from them")


def show_call(call: ToolCall, length: int = 120) -> str:
    arguments = ", ".join(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in call.arguments.items())
    return f"{call.name}({arguments[:length]}{'…' * (len(arguments) > length)})"


def _bad_replies(episode: Episode) -> Diagnosis | None:
    """The first of the replies that could not be used, after which no call ever ran."""
    found = None
    for number, step in enumerate(episode.steps, 1):
        if step.fault:
            found = found or Diagnosis(step.fault, number, (step.error or "").rstrip("."))
        elif step.calls:
            found = None
    return found


def _first_stray(case: Case, episode: Episode, route: Route) -> Diagnosis | None:
    """The first call that stands where a missing one should."""
    names = Counter(call.name for call in route.missing)
    # A detour that was followed by the call that should have come next has been put right.
    solution, stray_steps = case.solution or [], {number for number, _ in route.strays}
    good = [n for n, step in enumerate(episode.steps, 1) if step.calls and n not in stray_steps]
    done_first = solution.index(route.missing[0]) if route.missing[0] in solution else 0
    since = good[min(done_first, len(good)) - 1] if good and done_first else 0
    strays = [(n, call) for n, call in route.strays if not episode.steps[n - 1].fault]
    strays = sorted(strays + route.early[:1], key=lambda each: each[0])
    for number, call in [each for each in strays if each[0] > since] or strays:
        if _repeats(episode, number, call) and (episode.outcome == "step_limit" or not names[call.name]):
            return _needless_call(episode, number, call)
        wanted = next((each for each in route.missing if each.name == call.name), None)
        if case.order_matters and route.missing[0].name != call.name:
            wanted = None
        did = f"step {number} called {show_call(call)}, expected {show_call(wanted or route.missing[0])}"
        if wanted is None:
            return Diagnosis("wrong_tool", number, did)
        ignored = _overlooked(case, episode, number, wanted, call)
        return Diagnosis("ignored_observation" if ignored else "wrong_arguments", number, did)
    return None


def _overlooked(case: Case, episode: Episode, number: int, wanted: ToolCall, call: PlayedCall) -> bool:
    """Whether the call lacks a value that an earlier observation, and not the question, had supplied."""
    seen = " ".join(each.observation for step in episode.steps[: number - 1] for each in step.calls if each.ok)
    given = json.dumps(call.arguments)
    return any(
        _holds(seen, value) and not _holds(case.question, value) and not _holds(given, value)
        for value in wanted.arguments.values()
    )


def _holds(text: str, value: object) -> bool:
    if isinstance(value, int | float):
        return any(is_close(number, value) for number in numbers_in(text))
    return isinstance(value, str) and mentions(text, value)


def _forgot_the_result(case: Case, episode: Episode, route: Route) -> bool:
    """All the right calls were made, and the answer owes nothing to the needless ones."""
    if episode.output is None or case.state is not None:
        return False
    stated = committed_numbers(episode.output)[1] if isinstance(case.reference, int | float) else []
    return not any(
        any(_holds(call.observation, number.value) for number in stated)
        or mentions(episode.output, call.observation.strip('"'))
        for _, call in route.strays
        if call.ok and call.observation != case.reference_text
    )


def _needless_call(episode: Episode, number: int, call: PlayedCall) -> Diagnosis:
    step = episode.steps[number - 1]
    if step.fault:
        return Diagnosis(step.fault, number, (step.error or "").rstrip("."))
    if _repeats(episode, number, call):
        return Diagnosis("looped", number, f"step {number} repeated {show_call(call)}")
    return Diagnosis("wrong_tool", number, f"step {number} called {show_call(call)}, which was not needed")


def _repeats(episode: Episode, number: int, call: PlayedCall) -> bool:
    earlier = [each for step in episode.steps[: number - 1] for each in step.calls]
    return any((each.name, each.arguments) == (call.name, call.arguments) for each in earlier)
