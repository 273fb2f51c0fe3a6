"""Worked examples of one to three calls, whose thoughts say what is left to work out."""

import itertools
import random
from collections.abc import Iterator

from toolboard import Case

from .expressions import Expression, draw_expression, in_words, is_moderate, parse, solve, to_question
from .universe import Universe

UNIVERSE = -1
"""No case is set there."""
FIRST = ("add(negate(12), divide(36, 4))", "multiply(23, cos(14))", "subtract(74, 19)")
"""They vary in their tools too: shown only `a` and `b`, a small model gives every tool those. Shown `pi()`, it
leaves arguments out."""
COUNT = 51
"""The most that can be shown, and one to spare."""


def examples() -> list[Case]:
    rng, universe = random.Random("examples"), Universe.numbered(UNIVERSE)
    drawn = (draw_expression(rng, calls) for calls in itertools.cycle((3, 2, 1)))
    cases: list[Case] = []
    for expression in itertools.chain(map(parse, FIRST), drawn):
        try:
            answer, calls = solve(expression, universe)
        except (ValueError, ArithmeticError):
            continue
        if is_moderate(answer, calls):
            question, thoughts = to_question(expression, rng), list(_thoughts(expression, universe))
            world = {"universe": UNIVERSE}
            cases.append(Case(question=question, reference=answer, solution=calls, thoughts=thoughts, metadata=world))
        if len(cases) == COUNT:
            break
    return cases


def _thoughts(left: Expression | float, universe: Universe) -> Iterator[str]:
    while isinstance(left, Expression):
        first, rest = _step(left, universe)
        start = "" if first is left else f" First, {_said(first)}."
        yield f"Left to work out: {_said(left)}.{start} I need {first.name}."
        left = rest
    yield "I am done."  # were it to begin as the others do, a small model would repeat its last call


def _step(expression: Expression, universe: Universe) -> tuple[Expression, Expression | float]:
    """The part that is worked out first, and the expression with that part's value in its place."""
    for place, operand in enumerate(operands := list(expression.operands)):
        if isinstance(operand, Expression):
            first, operands[place] = _step(operand, universe)
            return first, Expression(expression.name, tuple(operands))
    return expression, solve(expression, universe)[0]


def _said(expression: Expression) -> str:
    return in_words(expression).removeprefix("(").removesuffix(")")
