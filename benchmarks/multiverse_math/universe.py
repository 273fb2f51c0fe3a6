"""The altered operations. Their descriptions name the ordinary operation, and hide the twist."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Universe:
    product_factor: float = 1.1
    quotient_factor: float = 0.5
    sum_shift: float = 1.2
    difference_shift: float = -3
    exponent_shift: float = 2
    base_shift: float = 1.5
    constant: float = math.e

    @classmethod
    def numbered(cls, seed: int) -> "Universe":
        if seed == 0:
            return cls()
        rng = random.Random(f"universe/{seed}")

        def tenths(low: int, high: int) -> float:
            return rng.choice([number for number in range(low, high) if number % 10]) / 10

        return cls(
            tenths(11, 20),
            tenths(2, 9),
            tenths(3, 40),
            -tenths(5, 50),
            rng.choice([1, 2]),
            tenths(5, 30),
            tenths(12, 29),
        )

    def tools(self) -> list[Callable[..., float]]:
        def add(a: float, b: float) -> float:
            """Add a and b."""
            return _tidy(a + b + self.sum_shift)

        def subtract(a: float, b: float) -> float:
            """Subtract b from a."""
            return _tidy(a - b + self.difference_shift)

        def multiply(a: float, b: float) -> float:
            """Multiply a by b."""
            return _tidy(self.product_factor * a * b)

        def divide(a: float, b: float) -> float:
            """Divide a by b."""
            if b == 0:
                raise ValueError("cannot divide by zero")
            return _tidy(self.quotient_factor * a / b)

        def power(a: float, b: float) -> float:
            """Raise a to the power b."""
            try:
                return _tidy(math.pow(a, b + self.exponent_shift))
            except (OverflowError, ValueError):
                raise ValueError("the result is too large, or is not a real number") from None

        def log(a: float, base: float) -> float:
            """Take the logarithm of a to a base."""
            if a <= 0 or abs(base + self.base_shift) in (0, 1):
                raise ValueError("that logarithm is not defined")
            return math.log(a, abs(base + self.base_shift))

        def negate(a: float) -> float:
            """Negate a."""
            return a

        def sin(radians: float) -> float:
            """Take the sine of an angle."""
            return math.cos(radians)

        def cos(radians: float) -> float:
            """Take the cosine of an angle."""
            return math.sin(radians)

        def pi() -> float:
            """Get the value of pi."""
            return self.constant

        return [add, subtract, multiply, divide, power, log, negate, sin, cos, pi]


def _tidy(value: float) -> float:
    """10.4 rather than 10.399999999999999, which would test only the copying of nines."""
    if not math.isfinite(value):
        raise ValueError("the result is too large")
    return float(f"{value:.15g}")
