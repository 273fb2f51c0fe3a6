"""The 17 tools over one world."""

from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from typing import Any, TypeVar

from .world import Food, Location, User, World

Row = TypeVar("Row", User, Location, Food)


def make_tools(world: World) -> list[Callable[..., Any]]:
    def find_users_by_name(name: str) -> list[dict[str, Any]]:
        """Search for users. The best match comes first."""
        return _search(name, "name", {user.id: user.name for user in world.users})

    def find_locations_by_name(city: str) -> list[dict[str, Any]]:
        """Search for locations. The best match comes first."""
        return _search(city, "city", {location.id: location.city for location in world.locations})

    def find_foods_by_name(food: str) -> list[dict[str, Any]]:
        """Search for foods. The best match comes first."""
        return _search(food, "name", {each.id: each.name for each in world.foods})

    def list_user_ids() -> list[int]:
        """List the ids of all users."""
        return [user.id for user in world.users]

    def get_current_user_id() -> int:
        """Get the id of the user who is asking."""
        return world.current_user.id

    def get_user_name(user_id: int) -> str:
        """Get a user's name."""
        return _row(world.users, user_id).name

    def get_user_email(user_id: int) -> str:
        """Get a user's email address."""
        return _row(world.users, user_id).email

    def get_user_location(user_id: int) -> int:
        """Get the id of the location where a user lives."""
        return _row(world.users, user_id).location.id

    def get_user_favorite_color(user_id: int) -> str:
        """Get a user's favorite color."""
        return _row(world.users, user_id).color

    def get_user_favorite_foods(user_id: int) -> list[int]:
        """Get the ids of a user's favorite foods."""
        return [food.id for food in _row(world.users, user_id).foods]

    def get_city_for_location(location_id: int) -> str:
        """Get a location's city."""
        return _row(world.locations, location_id).city

    def get_weather_at_location(location_id: int) -> str:
        """Get the weather at a location."""
        return _row(world.locations, location_id).weather

    def get_current_weather_for_location(location_id: int) -> str:
        """Get the current weather at a location."""
        return _row(world.locations, location_id).weather

    def get_current_time_for_location(location_id: int) -> str:
        """Get the current time at a location."""
        return _row(world.locations, location_id).time

    def get_food_name(food_id: int) -> str:
        """Get a food's name."""
        return _row(world.foods, food_id).name

    def get_food_calories(food_id: int) -> int:
        """Get the calories in a food."""
        return _row(world.foods, food_id).calories

    def get_food_allergic_ingredients(food_id: int) -> list[str]:
        """Get the allergens in a food."""
        return _row(world.foods, food_id).allergens

    return [
        find_users_by_name,
        find_locations_by_name,
        find_foods_by_name,
        list_user_ids,
        get_current_user_id,
        get_user_name,
        get_user_email,
        get_user_location,
        get_user_favorite_color,
        get_user_favorite_foods,
        get_city_for_location,
        get_weather_at_location,
        get_current_weather_for_location,
        get_current_time_for_location,
        get_food_name,
        get_food_calories,
        get_food_allergic_ingredients,
    ]


def _row(table: Sequence[Row], wanted: int) -> Row:
    for row in table:
        if row.id == wanted:
            return row
    raise ValueError(f"there is no {type(table[0]).__name__.lower()} with id {wanted}")


def _search(query: str, label: str, names: dict[int, str]) -> list[dict[str, Any]]:
    query = query.strip().lower()[:100]

    def likeness(key: int) -> tuple[bool, float]:
        return query in names[key].lower(), SequenceMatcher(None, query, names[key].lower()).ratio()

    return [{"id": key, label: names[key]} for key in sorted(names, key=likeness, reverse=True)[:3]]
