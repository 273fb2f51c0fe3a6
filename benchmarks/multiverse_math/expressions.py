"""Expression trees: read from the classic file or drawn at random, solved through the tools, and put into words."""

import ast
import math
import operator
import random
from collections.abc import Callable
from dataclasses import dataclass

from toolboard import ToolCall

from .universe import Universe


@dataclass(frozen=True)
class Operation:
    parameters: tuple[str, ...]
    ordinary: Callable[..., float]
    phrase: str
    commands: tuple[str, ...] = ()


OPERATIONS = {
    "add": Operation(("a", "b"), operator.add, "the sum of {} and {}", ("Add {} and {}.", "What is {} plus {}?")),
    "subtract": Operation(("a", "b"), operator.sub, "{} minus {}", ("Subtract {1} from {0}.",)),
    "multiply": Operation(
        ("a", "b"), operator.mul, "the product of {} and {}", ("Multiply {} by {}.", "What is {} times {}?")
    ),
    "divide": Operation(("a", "b"), operator.truediv, "{} divided by {}", ("Divide {} by {}.",)),
    "power": Operation(("a", "b"), math.pow, "{} to the power of {}", ("Raise {} to the power of {}.",)),
    "log": Operation(("a", "base"), math.log, "the logarithm of {} to base {}"),
    "negate": Operation(("a",), operator.neg, "the negation of {}"),
    "sin": Operation(("radians",), math.sin, "the sine of {} radians"),
    "cos": Operation(("radians",), math.cos, "the cosine of {} radians"),
    "pi": Operation((), lambda: math.pi, "pi"),
}
_DRAWN = ["add", "subtract", "multiply", "divide"] * 3 + ["power", "log", "negate", "sin", "cos"]


@dataclass(frozen=True)
class Expression:
    name: str
    operands: tuple["Expression | float", ...]

    @property
    def is_chain(self) -> bool:
        """Whether each call needs the one before, so that only one order works."""
        inner = [each for each in self.operands if isinstance(each, Expression)]
        return len(inner) < 2 and all(each.is_chain for each in inner)

    @property
    def numbers(self) -> list[float]:
        return [
            number for each in self.operands for number in (each.numbers if isinstance(each, Expression) else [each])
        ]


def parse(text: str) -> Expression:
    def convert(call: ast.Call) -> Expression:
        operands = (convert(each) if isinstance(each, ast.Call) else ast.literal_eval(each) for each in call.args)
        return Expression(ast.unparse(call.func), tuple(operands))

    body = ast.parse(text, mode="eval").body
    assert isinstance(body, ast.Call)
    return convert(body)


def draw_expression(rng: random.Random, calls: int, inner: bool = False) -> Expression:
    if inner and calls == 1 and rng.random() < 0.08:
        return Expression("pi", ())
    name = rng.choice(_DRAWN)

    def operand(size: int, highest: int) -> Expression | float:
        return draw_expression(rng, size, inner=True) if size else rng.randint(2, highest)

    if len(OPERATIONS[name].parameters) == 1:
        return Expression(name, (operand(calls - 1, 99),))
    if name in ("power", "log"):
        return Expression(
            name, (operand(calls - 1, 12 if name == "power" else 99), operand(0, 3 if name == "power" else 10))
        )
    left = rng.randint(0, calls - 1)
    return Expression(name, (operand(left, 99), operand(calls - 1 - left, 30)))


def solve(expression: Expression, universe: Universe, places: int | None = None) -> tuple[float, list[ToolCall]]:
    """The value, and the calls that reach it. `places` rounds each result before it is used again."""
    tools = {tool.__name__: tool for tool in universe.tools()}
    calls = []

    def value_of(node: Expression | float) -> float:
        if not isinstance(node, Expression):
            return node
        arguments = dict(zip(OPERATIONS[node.name].parameters, map(value_of, node.operands), strict=True))
        calls.append(ToolCall(name=node.name, arguments=arguments))
        value = tools[node.name](**arguments)
        # Twelve digits, because the last ones of a sine or a logarithm differ between machines.
        return float(f"{value:.12g}") if places is None else round(value, places)

    return value_of(expression), calls


def is_moderate(answer: float, calls: list[ToolCall]) -> bool:
    values = [answer, *(value for call in calls for value in call.arguments.values())]
    return all(0.01 <= abs(value) <= 1e6 for value in values)


def ordinary_value(node: Expression | float) -> float:
    if not isinstance(node, Expression):
        return node
    return OPERATIONS[node.name].ordinary(*map(ordinary_value, node.operands))


def to_question(expression: Expression, rng: random.Random) -> str:
    operation = OPERATIONS[expression.name]
    form = rng.choice([*operation.commands, f"What is {operation.phrase}?", f"Calculate {operation.phrase}."])
    return form.format(*map(in_words, expression.operands))


def in_words(node: Expression | float) -> str:
    """Brackets leave only one way to group it."""
    if not isinstance(node, Expression):
        return str(node)
    phrase = OPERATIONS[node.name].phrase.format(*map(in_words, node.operands))
    return f"({phrase})" if node.operands else phrase
