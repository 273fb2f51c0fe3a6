"""Lines an episode's calls up with the reference solution."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from toolboard.records import Case, Episode, PlayedCall, ToolCall
from toolboard.scoring.numbers import TOLERANCE

SameCall = Callable[[Case, ToolCall, ToolCall], bool]


@dataclass(frozen=True)
class Route:
    missing: list[ToolCall]
    """Reference calls that were never made, in their order."""
    strays: list[tuple[int, PlayedCall]]
    """Calls that match no reference call, each with its step, counted from 1."""
    early: list[tuple[int, PlayedCall]]
    """Where order matters, reference calls that were made though an earlier one never was."""


def same_value(expected: Any, given: Any) -> bool:
    if isinstance(expected, dict) and isinstance(given, dict):
        return expected.keys() == given.keys() and all(same_value(expected[key], given[key]) for key in expected)
    if isinstance(expected, list) and isinstance(given, list):
        return len(expected) == len(given) and all(map(same_value, expected, given))
    if isinstance(expected, float) or isinstance(given, float):
        numeric = all(type(each) in (int, float) for each in (expected, given))
        return numeric and math.isclose(expected, given, rel_tol=0, abs_tol=TOLERANCE)
    return bool(expected == given) and isinstance(expected, bool) == isinstance(given, bool)


def same_call(case: Case, expected: ToolCall, given: ToolCall) -> bool:
    """Where the case brings the tool, an argument that is left out has its default."""
    properties = next((tool.properties for tool in case.tools or () if tool.name == expected.name), {})
    defaults = {
        key: each["default"] for key, each in properties.items() if isinstance(each, dict) and "default" in each
    }
    return expected.name == given.name and same_value(defaults | expected.arguments, defaults | given.arguments)


def compare_route(case: Case, episode: Episode, same: SameCall | None) -> Route:
    """A case that names its steps but gives no arguments is compared by name."""
    if case.solution is None:
        expected, same = [ToolCall(name=name) for name in case.expected_steps or ()], lambda _, a, b: a.name == b.name
    else:
        expected, same = case.solution, same or same_call
    made = [(number, call) for number, step in enumerate(episode.steps, 1) for call in step.calls]
    fits = [[call.ok and same(case, wanted, call) for _, call in made] for wanted in expected]
    pairs = _in_order(fits, len(made)) if case.order_matters else _in_any_order(fits)
    missed = [index for index in range(len(expected)) if index not in pairs.values()]
    return Route(
        missing=[expected[index] for index in missed],
        strays=[each for index, each in enumerate(made) if index not in pairs],
        early=[made[index] for index in pairs if case.order_matters and missed and pairs[index] > missed[0]],
    )


def _in_order(fits: list[list[bool]], calls: int) -> dict[int, int]:
    """The longest common subsequence, from call to reference call, preferring the earliest calls."""
    best = [[0] * (calls + 1) for _ in range(len(fits) + 1)]
    for row in reversed(range(len(fits))):
        for call in reversed(range(calls)):
            matched = best[row + 1][call + 1] + 1 if fits[row][call] else 0
            best[row][call] = max(matched, best[row + 1][call], best[row][call + 1])
    pairs, row, call = {}, 0, 0
    while row < len(fits) and call < calls:
        if fits[row][call]:
            pairs[call] = row
            row, call = row + 1, call + 1
        elif best[row][call + 1] >= best[row + 1][call]:
            call += 1
        else:
            row += 1
    return pairs


def _in_any_order(fits: list[list[bool]]) -> dict[int, int]:
    """The largest matching: a call that fits two reference calls must not starve one of them."""
    pairs: dict[int, int] = {}

    def place(row: int, tried: set[int]) -> bool:
        for call in sorted((call for call, fit in enumerate(fits[row]) if fit), key=pairs.__contains__):
            if call not in tried:
                tried.add(call)
                if call not in pairs or place(pairs[call], tried):
                    pairs[call] = row
                    return True
        return False

    for row in range(len(fits)):
        place(row, set())
    return pairs
