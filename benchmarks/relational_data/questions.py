"""The kinds of question, by difficulty. Each gives its text, its answer and the calls that find it."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from toolboard import Case, ToolCall

from .world import Food, Location, User, World, make_world

DISTRACTIONS = (
    "I have been at my desk for 6 hours. ",
    "My neighbour adopted 2 cats last week. ",
    "This is for a quiz in room 214. ",
    "I missed my bus this morning. ",
)
_PARAMETERS = {"users": "name", "locations": "city", "foods": "food"}


@dataclass(frozen=True)
class Subjects:
    """Whom and what a question may be about."""

    world: World
    user: User
    other: User
    place: Location
    food: Food


Asked = tuple[str, Any, list[ToolCall]]
Kind = Callable[[Subjects], Asked]


def find(table: str, name: str) -> ToolCall:
    return ToolCall(name=f"find_{table}_by_name", arguments={_PARAMETERS[table]: name})


def get(what: str, row: User | Location | Food) -> ToolCall:
    return ToolCall(name=f"get_{what}", arguments={f"{type(row).__name__.lower()}_id": row.id})


def home(user: User, what: str) -> list[ToolCall]:
    return [find("users", user.name), get("user_location", user), get(what, user.location)]


def meals(user: User, what: str) -> list[ToolCall]:
    return [find("users", user.name), get("user_favorite_foods", user), *(get(what, food) for food in user.foods)]


ME = ToolCall(name="get_current_user_id")

# fmt: off
LEVELS: dict[int, list[Kind]] = {
    1: [
        lambda s: (f"What is the name of the user with id {s.user.id}?", s.user.name, [get("user_name", s.user)]),
        lambda s: (f"Which city is the location with id {s.place.id}?", s.place.city,
                   [get("city_for_location", s.place)]),
        lambda s: (f"How many calories are in the food with id {s.food.id}?", s.food.calories,
                   [get("food_calories", s.food)]),
        lambda s: (f"What is the favorite color of the user with id {s.user.id}?", s.user.color,
                   [get("user_favorite_color", s.user)]),
        lambda s: (f"What is the user id of {s.user.name}?", s.user.id, [find("users", s.user.name)]),
    ],
    2: [
        lambda s: (f"What is the email address of {s.user.name}?", s.user.email,
                   [find("users", s.user.name), get("user_email", s.user)]),
        lambda s: (f"What is the weather in {s.place.city}?", s.place.weather,
                   [find("locations", s.place.city), get("weather_at_location", s.place)]),
        lambda s: (f"Which allergens are in {s.food.name}?", s.food.allergens,
                   [find("foods", s.food.name), get("food_allergic_ingredients", s.food)]),
        lambda s: (f"How many calories are in {s.food.name}?", s.food.calories,
                   [find("foods", s.food.name), get("food_calories", s.food)]),
        lambda s: ("What is my email address?", s.world.current_user.email,
                   [ME, get("user_email", s.world.current_user)]),
    ],
    3: [
        lambda s: (f"In which city does {s.user.name} live?", s.user.location.city,
                   home(s.user, "city_for_location")),
        lambda s: (f"What time is it where {s.user.name} lives?", s.user.location.time,
                   home(s.user, "current_time_for_location")),
        lambda s: (f"What is the weather where {s.user.name} lives?", s.user.location.weather,
                   home(s.user, "weather_at_location")),
        lambda s: ("In which city do I live?", s.world.current_user.location.city,
                   [ME, *home(s.world.current_user, "city_for_location")[1:]]),
    ],
    4: [
        lambda s: (f"What are the names of the favorite foods of {s.user.name}?", [food.name for food in s.user.foods],
                   meals(s.user, "food_name")),
        lambda s: (f"What are the favorite colors of {s.user.name} and {s.other.name}?",
                   sorted({s.user.color, s.other.color}),
                   [call for user in (s.user, s.other)
                    for call in (find("users", user.name), get("user_favorite_color", user))]),
        lambda s: (f"Do {s.user.name} and {s.other.name} live in the same location? Answer yes or no.",
                   s.user.location == s.other.location,
                   [call for user in (s.user, s.other)
                    for call in (find("users", user.name), get("user_location", user))]),
        lambda s: (f"How many calories has the richest of the favorite foods of {s.user.name}?",
                   max(food.calories for food in s.user.foods), meals(s.user, "food_calories")),
    ],
    5: [
        lambda s: (f"How many calories do the favorite foods of {s.user.name} have in total?",
                   sum(food.calories for food in s.user.foods), meals(s.user, "food_calories")),
        lambda s: (f"Which allergens are found in any of the favorite foods of {s.user.name}?",
                   sorted({allergen for food in s.user.foods for allergen in food.allergens}),
                   meals(s.user, "food_allergic_ingredients")),
        lambda s: (f"In which cities do {s.user.name} and {s.other.name} live?",
                   sorted({s.user.location.city, s.other.location.city}),
                   home(s.user, "city_for_location") + home(s.other, "city_for_location")),
    ],
}
# fmt: on


def ask(kind: Kind, world_name: str, rng: random.Random, distract: bool) -> Case:
    world = make_world(world_name)
    user = rng.choice(world.users)
    others = [each for each in world.users if each is not user]
    # Neighbours half the time, so that always saying no does not pay.
    neighbours = [each for each in others if each.location == user.location]
    other = rng.choice(neighbours if neighbours and rng.random() < 0.5 else others)
    question, answer, calls = kind(Subjects(world, user, other, rng.choice(world.locations), rng.choice(world.foods)))
    solution = [call for index, call in enumerate(calls) if call not in calls[:index]]
    return Case(
        question=(rng.choice(DISTRACTIONS) if distract else "") + question,
        reference=answer,
        solution=solution,
        order_matters=len(solution) < 4,
        metadata={"world": world_name},
    )
