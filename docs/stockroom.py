"""A task as a user might write it: three tools, 96 questions with their answers, and no worked examples."""

from toolboard import Case, Task

KINDS = ["lamp", "chair", "kettle", "rug", "desk", "mirror", "clock", "vase"]
NAMES = [f"{colour} {kind}" for colour in ("red", "blue", "green", "white") for kind in KINDS]
CODES = {name: f"P{100 + place * 37 % 211}" for place, name in enumerate(NAMES)}
STOCK = {code: 3 + place * 29 % 83 for place, code in enumerate(CODES.values())}
PRICES = {code: 12 + place * 53 % 170 for place, code in enumerate(CODES.values())}


def find_product(name: str) -> str:
    """Gives the code of the product with this name."""
    return CODES.get(name.lower().strip(), "There is no product of that name.")


def get_stock(code: str) -> int | str:
    """Gives how many units of the product with this code are in stock."""
    return STOCK.get(code, "There is no product with that code.")


def get_price(code: str) -> int | str:
    """Gives the price in euros of the product with this code."""
    return PRICES.get(code, "There is no product with that code.")


task = Task(
    name="stockroom",
    instructions="You answer questions about our stockroom.",
    tools=[find_product, get_stock, get_price],
    cases=[
        Case(question=question, reference=answer)
        for name, code in CODES.items()
        for question, answer in (
            (f"How many units of {code} are in stock?", STOCK[code]),
            (f"What does the {name} cost?", PRICES[code]),
            (f"How many of the {name} do we have left?", STOCK[code]),
        )
    ],
)
