"""An invented world, made from its name. Nothing in it follows from common knowledge, not even a food's allergens."""

import random
from dataclasses import dataclass
from functools import lru_cache

# fmt: off
FIRST_NAMES = [
    "Amara", "Bruno", "Celia", "Dmitri", "Elif", "Farid", "Greta", "Hiro", "Ines", "Jonas", "Keiko", "Lamar", "Mirela",
    "Nadia", "Omar", "Priya", "Quentin", "Rosa", "Stellan", "Tomas", "Uma", "Viktor", "Wanda", "Ximena", "Yusuf",
]
LAST_NAMES = [
    "Abbot", "Brandt", "Castell", "Dunmore", "Eklund", "Farrow", "Gallo", "Hartwig", "Ibarra", "Jessop", "Kovar",
    "Lindo", "Marsh", "Novak", "Okoro", "Pryce", "Quill", "Renner", "Sato", "Thorne", "Ulrich", "Vance", "Wexler",
]
CITY_STARTS = ["Ash", "Bram", "Cold", "Dun", "Elm", "Fen", "Glen", "Hollow", "Kes", "Lark", "Mar", "Nor", "Oak"]
CITY_ENDS = ["bury", "combe", "ford", "haven", "mere", "stead", "wick", "worth"]
FLAVOURS = ["Smoky", "Spiced", "Crispy", "Rustic", "Glazed", "Baked", "Tangy", "Herbed", "Roasted", "Chilled"]
DISHES = ["Dumplings", "Stew", "Flatbread", "Salad", "Pie", "Noodles", "Soup", "Fritters", "Tart", "Curry"]
COLORS = ["amber", "beige", "crimson", "indigo", "lavender", "magenta", "maroon", "ochre", "silver", "teal", "violet"]
WEATHER = ["breezy", "cloudy", "drizzly", "foggy", "frosty", "hazy", "humid", "snowy", "stormy", "sunny"]
ALLERGENS = ["celery", "egg", "gluten", "lupin", "milk", "mustard", "peanut", "sesame", "shellfish", "soy"]
# fmt: on


@dataclass(frozen=True)
class Location:
    id: int
    city: str
    time: str
    weather: str


@dataclass(frozen=True)
class Food:
    id: int
    name: str
    calories: int
    allergens: list[str]


@dataclass(frozen=True)
class User:
    id: int
    name: str
    email: str
    location: Location
    color: str
    foods: list[Food]


@dataclass(frozen=True)
class World:
    users: list[User]
    locations: list[Location]
    foods: list[Food]

    @property
    def current_user(self) -> User:
        return self.users[len(self.users) // 2]

    def candidates(self, answer: object) -> list[str]:
        """All the values of the same sort as `answer`."""
        sorts = [
            COLORS,
            WEATHER,
            ALLERGENS,
            [user.name for user in self.users],
            [user.email for user in self.users],
            [location.city for location in self.locations],
            [location.time for location in self.locations],
            [food.name for food in self.foods],
        ]
        example = answer[0] if isinstance(answer, list) and answer else answer
        return next((sort for sort in sorts if example in sort), [])


@lru_cache(maxsize=64)
def make_world(name: str) -> World:
    rng = random.Random(f"world/{name}")
    ids = iter(rng.sample(range(1000, 10_000), 40))
    cities = rng.sample([start + end for start in CITY_STARTS for end in CITY_ENDS], 8)
    locations = [
        Location(next(ids), city, f"{rng.randint(10, 23)}:{rng.randint(1, 59):02d}", weather)
        for city, weather in zip(cities, rng.sample(WEATHER, 8), strict=True)
    ]
    dishes = rng.sample([f"{flavour} {dish}" for flavour in FLAVOURS for dish in DISHES], 12)
    foods = [
        Food(next(ids), dish, calories, sorted(rng.sample(ALLERGENS, rng.randint(1, 3))))
        for dish, calories in zip(dishes, rng.sample(range(101, 900), 12), strict=True)
    ]
    count = rng.randint(12, 20)
    users = [
        User(
            id=next(ids),
            name=f"{first} {last}",
            email=f"{first[0]}{last[:4]}{rng.randint(10, 99)}@example.com".lower(),
            location=rng.choice(locations),
            color=rng.choice(COLORS),
            foods=rng.sample(foods, rng.randint(2, 3)),
        )
        for first, last in zip(rng.sample(FIRST_NAMES, count), rng.sample(LAST_NAMES, count), strict=True)
    ]
    return World(users, locations, foods)
