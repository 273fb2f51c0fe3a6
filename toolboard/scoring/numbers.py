"""The one number grammar: which number does an answer finally state?"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

TOLERANCE = 1e-4
ORDINARY_NUMBER = r"(?:0|[1-9][0-9]{0,2}(?:,[0-9]{3})+|[1-9][0-9]*)(?:\.[0-9]+)?"
"""With no sign, and no leading zero, which would make it a code."""

_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺", "0123456789-+")
_PLAIN = r"[0-9]{1,30}(?:\.[0-9]+)?"
_NUMBER = re.compile(
    rf"""
    (?<![\w.])(?P<sign>(?<![)\]])[-+][$€£]?)?
    (?: \\[dt]?frac\{{(?P<top>-?{_PLAIN})\}}\{{(?P<bottom>-?{_PLAIN})\}}
      | (?P<digits>[0-9]{{1,3}}(?:[,\u202f\u2009\u00a0][0-9]{{3}})+(?![0-9])(?:\.[0-9]+)?
                 | [0-9]++(?:\.[0-9]++)? | \.[0-9]++)
        (?: [eE](?P<power>[-+]?[0-9]{{1,4}})
          | \ ?(?:×|x|\*|·|\\times|\\cdot)\ ?10(?:\^|\*\*)[{{(]?(?P<ten>[-+]?[0-9]{{1,4}})[}})]?
          | /(?P<over>{_PLAIN})
        )?
    )(?!\.?[0-9])
    """,
    re.VERBOSE,
)
_OPERATOR = r"(?:[-+×÷/^]|\*\*?|\\times|\\cdot|\\div)"
_BETWEEN_OPERANDS = re.compile(rf"\)*(?: {_OPERATOR} |{_OPERATOR})[({{]*")
_INSIDE_CALL = re.compile(r"\w\([^()]*$")
_DENIED = re.compile(r"(?:\bnot|n't|\binstead of|\brather than)[\s*`$]*$", re.IGNORECASE)
_PRECISION = re.compile(r"\s*(?:decimal|significant|d\.?p\b|s\.?f\b)", re.IGNORECASE)
_HEDGE = re.compile(
    r"(?: [a-z]+)?[\W_]*(?:or|maybe|perhaps|possibly)\b[\W_]*"
    r"(?:(?:maybe|perhaps|possibly|else|it|is|could|might|may|be|about)\b[\W_]*)*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Stated:
    value: float
    start: int
    end: int


def is_close(first: float, second: float) -> bool:
    return abs(first - second) <= TOLERANCE * (1 + 1e-6)


def final_numbers(answer: str, echoes: Sequence[float] = ()) -> list[float]:
    """The last number that is stated as a result; several where it hedges between them; none where there is none.

    Not results: an operand, a call's argument, a denied number ("not 5") and a count of decimal places.
    Nor are `echoes`, the question's own numbers, if there is any other.
    """
    text = _normalise(answer)
    numbers = _scan(text)
    operands = {
        index + side
        for index in range(len(numbers) - 1)
        if _BETWEEN_OPERANDS.fullmatch(text, numbers[index].end, numbers[index + 1].start)
        for side in (0, 1)
    }
    stated = [
        number
        for index, number in enumerate(numbers)
        if index not in operands
        and not _PRECISION.match(text, number.end)
        and not _DENIED.search(before := text[max(0, number.start - 40) : number.start])
        and not _INSIDE_CALL.search(before)
    ]
    while len(stated) > 1 and stated[-1].value in echoes and not _hedges(text, stated):
        stated.pop()
    if len(stated) > 1 and not is_close(stated[-2].value, stated[-1].value) and _hedges(text, stated):
        return [stated[-2].value, stated[-1].value]
    return [number.value for number in stated[-1:]]


def numbers_in(text: str) -> list[float]:
    return [number.value for number in _scan(_normalise(text))]


def as_number(text: str, loosely: bool = False) -> int | float | None:
    """The number that is the whole of `text`. A code like 00742 counts only `loosely`, as does a unit."""
    numbers = numbers_in(text)
    plain = re.fullmatch(f"[-+−]?{ORDINARY_NUMBER}", text.strip())
    if len(numbers) != 1 or not (plain or loosely) or not abs(numbers[0]) < 2**53:
        return None
    return int(numbers[0]) if numbers[0].is_integer() else numbers[0]


def show(number: float) -> str:
    return f"{number:.10g}"


def _hedges(text: str, stated: list[Stated]) -> bool:
    gap = text[stated[-2].end : stated[-1].start][:80]
    if gap.strip() == "and" and text[: stated[-2].start].rstrip().lower().endswith("between"):
        return True
    in_a_list = len(stated) > 2 and re.fullmatch(r"[,;|\s]+", text[stated[-3].end : stated[-2].start])
    only_numbers = not any(character.isalpha() for character in text)
    return bool(_HEDGE.fullmatch(gap) or ((in_a_list or only_numbers) and re.fullmatch(r"[,;|\s]+(and )?", gap)))


def _normalise(text: str) -> str:
    text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺]+", lambda found: "^" + found[0].translate(_SUPERSCRIPTS), text)
    text = re.sub(r"(?<![0-9])–(?=[0-9])", "-", text.replace("−", "-"))
    text = re.sub(r"(?<![^\W_])_++|(?<=[0-9])_++(?!\w)", "", text)  # Markdown's emphasis
    # A lone comma that cannot be grouping thousands is a decimal comma.
    text = re.sub(r"(?<![0-9,.(])([0-9]++),([0-9]{1,2}|[0-9]{4,})(?![0-9)]|[,.][0-9])", r"\1.\2", text)
    return text.replace("{,}", ",").replace("\\,", "\u202f")


def _scan(text: str) -> list[Stated]:
    numbers = []
    for found in _NUMBER.finditer(text):
        digits = found["top"] or re.sub(r"[^0-9.]", "", found["digits"])
        value = float(f"{digits}e{found['power'] or found['ten'] or 0}")
        divisor = float(found["bottom"] or found["over"] or 1)
        value = value / divisor if divisor else math.nan
        numbers.append(Stated(-value if (found["sign"] or "").startswith("-") else value, *found.span()))
    return numbers
