from stock import STOCK

from toolboard import Case, Task, ToolCall


def count_stock(item: str) -> int:
    """Count how many of an item are in stock."""
    if item not in STOCK:
        raise ValueError(f"the items are {', '.join(STOCK)}")
    return STOCK[item]


def case(item: str) -> Case:
    call = ToolCall(name="count_stock", arguments={"item": item})
    return Case(question=f"How many of the item {item} are in stock?", reference=STOCK[item], solution=[call])


def grade(case: Case, episode) -> bool:
    """Stricter than the built-in grader: the number must stand alone."""
    return episode.output == str(case.reference)


task = Task(
    name="shop",
    instructions="Look the answer up with the tools. Give the number alone.",
    tools=[count_stock],
    cases=[case("lamp"), case("desk"), case("shelf")],
    examples=[case("stool")],
    grade=grade,
)
