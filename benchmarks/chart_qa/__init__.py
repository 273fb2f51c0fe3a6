"""Chart QA: questions on bar, line and pie charts and on tables, which are drawn from seeds.

Levels 1 to 4 ask about one chart of a single series, and levels 5 and 6 about another, of two series.
"""

import random
from functools import lru_cache

from toolboard import Case, Draw, Task

from . import questions
from .charts import KINDS, Chart, make_chart
from .drawing import draw_chart

# fmt: off
FIRMS = ("Harbor", "Summit", "Meadow", "Falcon", "Willow", "Copper", "Beacon", "Canyon", "Maple", "Orchard", "Granite",
         "Lantern", "Anchor", "Cedar", "Prairie", "Glacier")
TRADES = ("Bakery", "Books", "Coffee", "Cycles", "Dairy", "Flowers", "Foods", "Games", "Hotels", "Motors", "Music",
          "Paints", "Shoes", "Tools", "Toys", "Travel")
# fmt: on


def _title(rng: random.Random, chart: Chart) -> questions.Fields:
    rivals = [word for word in (*FIRMS, *TRADES) if word not in chart.title.split()]
    what = "table" if chart.kind == "table" else "chart"
    return {"question": f"What is the title of the {what}?", "reference": chart.title, "rivals": rivals}


_LEVELS = (
    (1, _title),
    (1, questions.value_of),
    (1, questions.extreme),
    (1, questions.difference),
    (2, questions.value_of),
    (2, questions.comparison),
)
"""How many series the chart has, and what is asked."""


@lru_cache(maxsize=2)
def chart_for(seed: int | str, place: int, series: int) -> tuple[Chart, Case]:
    """With a case that holds its picture, which is then drawn and stored once for all its questions."""
    rng = random.Random(f"{seed}/chart/{place}/{series}")
    kinds = [kind for kind in KINDS if series == 1 or kind != "pie"]
    chart = make_chart(rng, kinds[place % len(kinds)], f"{rng.choice(FIRMS)} {rng.choice(TRADES)}", series)
    return chart, Case(question=chart.title, images=[draw_chart(chart)])


def _case(rng: random.Random, seed: int | str, index: int, level: int) -> Case:
    series, ask = _LEVELS[level - 1]
    chart, drawn = chart_for(seed, index // len(_LEVELS), series)
    return Case(**ask(rng, chart), images=drawn.images, difficulty=level, metadata={"kind": chart.kind})


def generate(draw: Draw) -> Case:
    return _case(draw.rng, draw.seed, draw.index, draw.difficulty)


task = Task(
    name="chart-qa",
    description="Questions on pictures of charts and tables, for models that can see.",
    instructions="Answer the question about the image. Give the answer alone, in a few words.",
    cases=[_case(random.Random(index), "classic", index, index % len(_LEVELS) + 1) for index in range(24)],
    generate=generate,
    levels=len(_LEVELS),
)
