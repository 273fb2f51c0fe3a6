"""Relational Data: chained look-ups across three tables of invented users, locations and foods.

The 17 tools follow LangChain Benchmarks (MIT; see NOTICE.md). The data, the instructions and the cases are written
here. Answers are typed, and one that names a rival candidate fails, so listing everything does not pass.
"""

import random

from toolboard import Case, Draw, Environment, Episode, Score, Task, ToolCall, grade_answer

from .examples import examples
from .questions import LEVELS, ask
from .tools import make_tools
from .world import World, make_world

CLASSIC_WORLD = "classic"
CASES_PER_WORLD = 100


def world_of(case: Case) -> World:
    return make_world(str(case.metadata.get("world", CLASSIC_WORLD)))


def environment(case: Case) -> Environment:
    return Environment(make_tools(world_of(case)))


def classic() -> list[Case]:
    """One case of each kind of question."""
    kinds = [(level, kind) for level, kinds in LEVELS.items() for kind in kinds]
    return [
        ask(kind, CLASSIC_WORLD, random.Random(f"classic/{index}"), distract=index % 4 == 3).model_copy(
            update={"difficulty": level}
        )
        for index, (level, kind) in enumerate(kinds)
    ]


def generate(draw: Draw) -> Case:
    world = f"{draw.seed}/{draw.index // CASES_PER_WORLD}"
    distract = draw.difficulty > 1 and draw.rng.random() < 0.25
    return ask(draw.rng.choice(LEVELS[draw.difficulty]), world, draw.rng, distract)


def grade(case: Case, episode: Episode) -> Score:
    return grade_answer(episode.output, case.reference, world_of(case).candidates(case.reference), case.question)


def same_call(case: Case, expected: ToolCall, given: ToolCall) -> bool:
    """The two weather tools are one, and a search may use part of the name."""
    if len({call.name.replace("current_weather_for", "weather_at") for call in (expected, given)}) > 1:
        return False
    wanted, got = (str(next(iter(call.arguments.values()), "")).strip().lower() for call in (expected, given))
    return got in (wanted, *wanted.split()) if expected.name.startswith("find_") else got == wanted


task = Task(
    name="relational-data",
    aliases=["Tool Usage - Relational Data"],
    description="Chained look-ups across three tables.",
    instructions=(
        "Answer the question from a database of users, locations and foods, which you can read only through the "
        "tools. Never guess an id: find it first. Give only what was asked for as your answer."
    ),
    environment=environment,
    cases=classic(),
    generate=generate,
    levels=len(LEVELS),
    examples=examples(),
    grade=grade,
    same_call=same_call,
)
