"""Multiverse Math: composing calls, and trusting the tools over what the model knows.

The tools, their behaviour and the 20 classic questions are from LangChain Benchmarks (MIT; see NOTICE.md). The
instructions, the descriptions and the generated cases are written here.
"""

import json
import math
from pathlib import Path

from toolboard import Case, Draw, Environment, Episode, Score, Task, ToolCall
from toolboard.scoring.rules import grade_reference

from .examples import examples
from .expressions import draw_expression, is_moderate, ordinary_value, parse, solve, to_question
from .universe import Universe

INSTRUCTIONS = (
    "You do mathematics in another universe, where the operations give other results than the ones you know. "
    "Never work anything out yourself: use the tools, as few times as you can, and trust what they return. "
    "Give the final number alone as your answer."
)
TOLERANCE = 1e-4


def environment(case: Case) -> Environment:
    return Environment(Universe.numbered(int(str(case.metadata.get("universe", 0)))).tools())


def classic() -> list[Case]:
    cases = []
    for line in Path(__file__).with_name("classic.jsonl").read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        expression = parse(row["solution"])
        _, calls = solve(expression, Universe())
        cases.append(
            Case(
                question=row["question"],
                reference=row["reference"],
                solution=calls,
                order_matters=expression.is_chain,
                difficulty=min(len(calls), 5),
            )
        )
    return cases


def generate(draw: Draw) -> Case:
    """The difficulty is the number of calls. The seed picks the universe; seed 0 is the classic one."""
    universe = Universe.numbered(draw.seed)
    while True:
        expression = draw_expression(draw.rng, calls=draw.difficulty)
        try:
            answer, calls = solve(expression, universe)
            guesses = [ordinary_value(expression), *expression.numbers]
        except (ValueError, ArithmeticError):
            continue
        # No step may be so small, or an angle so large, that copying it to six places would spoil the answer.
        steady = is_moderate(answer, calls) and abs(solve(expression, universe, places=6)[0] - answer) < 5e-5
        if steady and all(abs(abs(answer) - abs(guess)) > 0.01 for guess in guesses):
            return Case(
                question=to_question(expression, draw.rng),
                reference=answer,
                solution=calls,
                order_matters=expression.is_chain,
                metadata={"universe": draw.seed},
            )


def grade(case: Case, episode: Episode) -> Score:
    """No rounding is forgiven: the ordinary result is often near this universe's."""
    rules = case.rules.model_copy(update={"tolerance": TOLERANCE} if case.rules.tolerance is None else {})
    return grade_reference(case.model_copy(update={"rules": rules}), episode.output)


def same_call(case: Case, expected: ToolCall, given: ToolCall) -> bool:
    """A sum or a product may take its operands in either order."""
    if expected.name != given.name or expected.arguments.keys() != given.arguments.keys():
        return False
    wanted, got = ([call.arguments[key] for key in expected.arguments] for call in (expected, given))
    if expected.name in ("add", "multiply"):
        wanted, got = sorted(wanted), sorted(got)
    return all(math.isclose(a, b, rel_tol=0, abs_tol=TOLERANCE) for a, b in zip(wanted, got, strict=True))


task = Task(
    name="multiverse-math",
    aliases=["Multiverse Math"],
    description="Composing calls, and trusting the tools over what the model knows.",
    instructions=INSTRUCTIONS,
    environment=environment,
    cases=classic(),
    generate=generate,
    levels=5,
    examples=examples(),
    grade=grade,
    same_call=same_call,
)
