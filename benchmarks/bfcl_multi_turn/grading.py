"""Grades by BFCL's rules: an episode's calls and the key's are played again, turn by turn, each on new services.

After each turn whose key has calls, the agent must have made a call, the services' states must be equal, and each of
the key's results must be among the agent's so far. A turn with an empty key is not checked by itself, but what the
agent changed in it counts in the next.
"""

import json
from collections import Counter
from typing import Any

from toolboard import Case, Episode, Score, ToolCall

from .world import World

_ABSENT = object()


def grade(case: Case, episode: Episode) -> Score:
    key: Any = case.reference
    agent, ideal = World(case), World(case)
    results: Counter[str] = Counter()
    changed_unasked: dict[str, int] = {}
    played = iter(episode.turns)
    for number, entries in enumerate(key, 1):
        expected = [ToolCall.model_validate(entry) for entry in entries]
        made = [call for step in next(played, []) for call in step.calls]
        before = {} if expected else agent.state()
        # Those that are not `ok` were refused before they reached a service.
        results.update(agent.call(call.name, **call.arguments) for call in made if call.ok)
        if not expected:
            changed_unasked |= {name: number for name, value in agent.state().items() if value != before.get(name)}
            continue
        wanted = [(call, ideal.call(call.name, **call.arguments)) for call in expected]
        if not made:
            said = f"turn {number}: made no call, expected {_show(expected[0])}"
            return Score(value=0, explanation=said, failure="stopped_early" if episode.calls else "no_tool_used")
        missing = _first_missing(wanted, results)
        state, right = agent.state(), ideal.state()
        if wrong := [name for name in right if state.get(name, _ABSENT) != right[name]]:
            if early := next((name for name in wrong if name in changed_unasked), None):
                said = f"turn {changed_unasked[early]}: changed {early}, though the request could not yet be met"
                said += f"; after turn {number}, {_difference(early, state.get(early, _ABSENT), right[early])}"
                return Score(value=0, explanation=said, failure="acted_without_asking")
            said = f"after turn {number}, {_difference(wrong[0], state.get(wrong[0], _ABSENT), right[wrong[0]])}"
            return _mistake(said, made, expected, missing)
        if missing:
            return _mistake(f"turn {number}: no call gave the result of {_show(missing)}", made, expected, missing)
        changed_unasked.clear()
    if episode.outcome != "answered":
        return Score(value=0, explanation="the conversation was not finished")
    return Score(value=1, explanation="the state and the results match the key's after each turn")


def _first_missing(wanted: list[tuple[ToolCall, str]], results: Counter[str]) -> ToolCall | None:
    needed: Counter[str] = Counter()
    for call, result in wanted:
        needed[result] += 1
        if needed[result] > results[result]:
            return call
    return None


def _mistake(said: str, made: list[Any], expected: list[ToolCall], missing: ToolCall | None) -> Score:
    """Labelled by the calls of the turn that failed."""
    names = {call.name for call in made}
    if missing and missing.name in names:
        was_run = any(call.ok and call.name == missing.name for call in made)
        return Score(value=0, explanation=said, failure="wrong_arguments" if was_run else "invalid_arguments")
    if names - {call.name for call in expected}:
        return Score(value=0, explanation=said, failure="wrong_tool")
    return Score(value=0, explanation=said, failure="stopped_early" if missing else "wrong_arguments")


def _difference(where: str, given: Any, right: Any) -> str:
    """The innermost place at which two unequal values first differ."""
    if isinstance(given, list) and isinstance(right, list):
        given, right = dict(enumerate(given)), dict(enumerate(right))
    if isinstance(given, dict) and isinstance(right, dict):
        name = next(name for name in right | given if given.get(name, _ABSENT) != right.get(name, _ABSENT))
        return _difference(f"{where}[{name!r}]", given.get(name, _ABSENT), right.get(name, _ABSENT))
    return f"{where} is {_short(given)}, expected {_short(right)}"


def _show(call: ToolCall) -> str:
    return f"{call.name}({', '.join(f'{name}={_short(value)}' for name, value in call.arguments.items())})"


def _short(value: object) -> str:
    text = "nothing" if value is _ABSENT else json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 80 else f"{text[:80]}…"
