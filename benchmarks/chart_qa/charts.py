"""What a chart says. Names and values are drawn apart, so neither a name nor a place tells anything of a value."""

import random
from dataclasses import dataclass
from typing import Literal

Kind = Literal["bar", "line", "pie", "table"]
KINDS: tuple[Kind, ...] = ("bar", "line", "pie", "table")

LOWEST, HIGHEST = 12, 98
LEAST_GAP = 6
"""Between any two values of a series, so that the drawing shows their order too."""

# fmt: off
NAMES = {
    "city": ("Paris", "Rome", "Oslo", "Lima", "Cairo", "Tokyo", "Dublin", "Berlin", "Madrid", "Lisbon", "Vienna",
             "Athens", "Prague", "Sydney", "Boston", "Denver", "Seoul", "Delhi", "Lagos", "Dallas"),
    "country": ("France", "Spain", "Italy", "Japan", "Kenya", "Chile", "Peru", "India", "Egypt", "Brazil", "Canada",
                "Norway", "Poland", "Greece", "Mexico", "Ghana", "Nepal", "Cuba", "Sweden", "Ireland"),
    "seller": ("Alice", "Bruno", "Carla", "David", "Elena", "Felix", "Greta", "Henry", "Irene", "Jonas", "Karen",
               "Lucas", "Maria", "Nina", "Oscar", "Paula", "Rosa", "Simon", "Tessa", "Victor"),
}
YEARS = range(1981, 2025)
SERIES = ("Online", "Retail", "Export", "Wholesale", "Rental", "Outlet")
# fmt: on


@dataclass(frozen=True)
class Chart:
    kind: Kind
    title: str
    noun: str
    """What its labels are, such as "city"."""
    labels: list[str]
    series: dict[str, list[int]]


def make_chart(rng: random.Random, kind: Kind, title: str, series: int = 1, measure: str = "Sales") -> Chart:
    """Of two series, the first is above the second at exactly one label."""
    count = 5 if series == 1 else 4
    if kind == "line":
        first = rng.choice(YEARS[:-count])
        noun, labels = "year", [str(first + step) for step in range(count)]
    else:
        noun = rng.choice(list(NAMES))
        labels = rng.sample(NAMES[noun], count)
    values = _values(rng, count * series)
    if series == 1:
        return Chart(kind, title, noun, labels, {measure: values})
    above = rng.randrange(count)
    pairs = [sorted(values[2 * place : 2 * place + 2], reverse=place == above) for place in range(count)]
    names = rng.sample(SERIES, 2)
    return Chart(kind, title, noun, labels, {name: [pair[side] for pair in pairs] for side, name in enumerate(names)})


def _values(rng: random.Random, count: int) -> list[int]:
    """In any order, and at least `LEAST_GAP` apart."""
    slack = sorted(rng.sample(range(LOWEST, HIGHEST + 1 - (LEAST_GAP - 1) * (count - 1)), count))
    return rng.sample([value + (LEAST_GAP - 1) * place for place, value in enumerate(slack)], count)
