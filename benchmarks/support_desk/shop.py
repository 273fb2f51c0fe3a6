"""An invented shop, made from its name. Each customer has one order at each stage."""

import random
from dataclasses import dataclass
from functools import lru_cache

EXAMPLE_SHOP = "examples"
"""Its order numbers start with a letter that no other shop uses, so one that is copied finds nothing."""

RETURN_DAYS = 30
STAGES = ("pending", "shipped", "recent", "old")
"""The last two are delivered: within `RETURN_DAYS`, and longer ago."""

# fmt: off
FIRST_NAMES = ["Anouk", "Bashir", "Corin", "Delia", "Emeka", "Freya", "Goran", "Hana", "Ivo", "Junia", "Kasper", "Lila"]
LAST_NAMES = ["Ambry", "Belrose", "Corvane", "Dray", "Estlow", "Fennick", "Garrow", "Holt", "Iverne", "Jarrel", "Kesh"]
ITEMS = ["backpack", "blanket", "clock", "helmet", "jacket", "kettle", "lamp", "mug", "rug", "scarf", "tent", "toaster"]
COLORS = ["black", "blue", "brown", "orange", "pink", "purple", "red", "white", "yellow"]
STREETS = ["Alder", "Barley", "Clover", "Heron", "Juniper", "Larch", "Otter", "Plover", "Quarry", "Thistle", "Willow"]
STREET_KINDS = ["Lane", "Row", "Walk", "Way"]
TOWNS = ["Ashmere", "Brackwick", "Dunholt", "Elmstow", "Fenbury", "Glenmoor", "Kelworth", "Larkhaven", "Norcombe"]
DEPOTS = ["Arlby", "Bexmoor", "Carnwell", "Dovrin", "Eskley", "Farnock", "Gorsby", "Harlton", "Ilmworth", "Jesford"]
# fmt: on


@dataclass(frozen=True)
class Order:
    id: str
    name: str
    email: str
    item: str
    color: str
    price: int
    address: str
    status: str
    days_since_delivery: int | None
    depot: str | None
    """Where the parcel is, while it is on its way."""

    @property
    def stage(self) -> str:
        if self.days_since_delivery is None:
            return self.status
        return "recent" if self.days_since_delivery <= RETURN_DAYS else "old"


def make_address(rng: random.Random) -> str:
    return f"{rng.randint(2, 98)} {rng.choice(STREETS)} {rng.choice(STREET_KINDS)}, {rng.choice(TOWNS)}"


@lru_cache(maxsize=256)
def make_shop(name: str) -> tuple[Order, ...]:
    rng = random.Random(f"shop/{name}")
    numbers = iter(rng.sample(range(1000, 10_000), 4 * len(STAGES)))
    orders = []
    for first, last in zip(rng.sample(FIRST_NAMES, 4), rng.sample(LAST_NAMES, 4), strict=True):
        address = make_address(rng)
        for stage, item in zip(rng.sample(STAGES, len(STAGES)), rng.sample(ITEMS, len(STAGES)), strict=True):
            days = {"recent": rng.randint(2, RETURN_DAYS - 2), "old": rng.randint(RETURN_DAYS + 3, 90)}.get(stage)
            orders.append(
                Order(
                    id=f"{'Z' if name == EXAMPLE_SHOP else rng.choice('ABCDEFGH')}{next(numbers)}",
                    name=f"{first} {last}",
                    email=f"{first}.{last}@example.com".lower(),
                    item=item,
                    color=rng.choice(COLORS),
                    price=rng.randint(12, 140),
                    address=address,
                    status="delivered" if days else stage,
                    days_since_delivery=days,
                    depot=rng.choice(DEPOTS) if stage == "shipped" else None,
                )
            )
    return tuple(orders)
