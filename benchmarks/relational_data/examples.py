"""Worked examples of one to three calls, whose thoughts say which id is known and what is still needed.

Each has a world of its own, so that no id comes twice and invites copying.
"""

import random
from collections.abc import Iterator

from toolboard import Case, ToolCall

from .questions import LEVELS, ask

KINDS = ((1, 3), (3, 0), (2, 2), (2, 4), (2, 1), (1, 4), (3, 2), (2, 0), (1, 2), (3, 3), (2, 3), (1, 1), (3, 1), (1, 0))
"""Each is a level, and a place in it."""
COUNT = 51
"""The most that can be shown, and one to spare."""

_WANTED = {
    "get_user_name": "name",
    "get_user_email": "email address",
    "get_user_location": "location id",
    "get_user_favorite_color": "favorite color",
    "get_city_for_location": "city",
    "get_weather_at_location": "weather",
    "get_current_time_for_location": "time",
    "get_food_calories": "calories",
    "get_food_allergic_ingredients": "allergens",
}


def examples() -> list[Case]:
    cases = []
    for index in range(COUNT):
        level, place = KINDS[index % len(KINDS)]
        world = f"example/{index}"
        case = ask(LEVELS[level][place], world, random.Random(world), distract=False)
        cases.append(case.model_copy(update={"thoughts": list(_thoughts(case))}))
    return cases


def _thoughts(case: Case) -> Iterator[str]:
    calls = case.solution or []
    wanted = _WANTED.get(calls[-1].name, "user id")
    for place, call in enumerate(calls):
        yield _before(call, "The question gives" if place == 0 else "Now I have")
    yield f"Now I have the {wanted}, which is what was asked."


def _before(call: ToolCall, source: str) -> str:
    if not call.arguments:
        return "The question gives no id: it is about the user who is asking. I need that user's id."
    [(parameter, value)] = call.arguments.items()
    if call.name.startswith("find_"):
        table = call.name.split("_")[1]
        return f"The question gives no id, only the name {value}. I search the {table} for it."
    return f"{source} the {parameter.replace('_', ' ')} {value}. I need its {_WANTED[call.name]}."
