"""The one number grammar, and when two numbers are the same."""

import math
import re
import unicodedata
from dataclasses import dataclass

from toolboard.scoring.number_words import SCALES
from toolboard.scoring.terms import set_apart

TOLERANCE = 1e-4
ORDINARY_NUMBER = r"(?:0|[1-9][0-9]{0,2}(?:,[0-9]{3})+|[1-9][0-9]*)(?:\.[0-9]+)?"
"""With no sign, and no leading zero, which would make it a code."""

_SCALES = SCALES | {"hundred": 100, "lakh": 10**5, "crore": 10**7}
_SHORT_SCALES = {"k": 10**3, "m": 10**6, "bn": 10**9}
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺", "0123456789-+")
_MINUS = re.compile(r"(^|[:=] |\b(?:is|was|be|to|of|equals) )(?:minus|negative) (?=[$€£]?[0-9])", re.IGNORECASE)
_SPACED = re.compile(r"(?<![\w.,:-])[1-9][0-9]{0,2}(?: [0-9]{3}){0,3} 0[0-9]{2}(?: [0-9]{3}){0,3}(?![\w-])")
"""Such as 12 000. With no group that opens with 0, it may be two numbers."""
_PLAIN = r"[0-9]{1,30}(?:\.[0-9]+)?"
_NUMBER = re.compile(
    rf"""
    (?<![\w.])(?P<sign>(?<![)\]])[-+][$€£]?)?
    (?: (?:(?P<whole>[0-9]{{1,6}})\ (?=[1-9]/[1-9][0-9]?\b))?+
    (?: \\[dt]?frac\{{(?P<top>-?{_PLAIN})\}}\{{(?P<bottom>-?{_PLAIN})\}}
      | (?P<digits>[0-9]{{1,3}}(?:[,\u202f\u2009\u00a0][0-9]{{3}})+(?![0-9])(?:\.[0-9]+)?
                 | [0-9]++(?:\.[0-9]++)? | \.[0-9]++)
        (?: [eE](?P<power>[-+]?[0-9]{{1,4}})
          | \ ?(?:×|x|\*|·|\\times|\\cdot)\ ?10(?:\^|\*\*)[{{(]?(?P<ten>[-+]?[0-9]{{1,4}})[}})]?
          | /(?P<over>{_PLAIN})
        )?
    ))(?!\.?[0-9])
    (?: \ ?(?P<scale>(?i:{"|".join(_SCALES)})|(?<=[0-9])(?:k|K|M|bn))\b )?
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Stated:
    value: float
    start: int
    end: int
    step: float = 0
    """What its last digit is worth: 0.01 for 33.33, and 100,000 for 1.2 million. A fraction has none."""
    scale: int = 1


def is_close(first: float, second: float) -> bool:
    """Within the tolerance, which shrinks for small numbers: 0 is not 0.00005."""
    tolerance = min(TOLERANCE, max(abs(first), abs(second)) / 100)
    return abs(first - second) <= max(tolerance * (1 + 1e-6), 1e-12)


def rounds_to(exact: float, rounded: Stated, digits: int) -> bool:
    """Whether `exact`, written to as many places, is `rounded`, which keeps at least that many digits."""
    if not rounded.step or not math.isfinite(rounded.step):
        return False
    keeps_enough = abs(rounded.value) / rounded.step >= 10 ** (digits - 1) - 1e-6
    return keeps_enough and abs(exact - rounded.value) <= rounded.step * (0.5 + 1e-6)


def numbers_in(text: str) -> list[float]:
    return [number.value for number in scan(plain_figures(text))]


def as_number(text: str, loosely: bool = False) -> int | float | None:
    """The number that is the whole of `text`. A code like 00742 counts only `loosely`, as does a unit."""
    numbers = numbers_in(text)
    plain = re.fullmatch(f"[-+−]?{ORDINARY_NUMBER}", text.strip())
    if len(numbers) != 1 or not (plain or loosely) or not abs(numbers[0]) < 2**53:
        return None
    return int(numbers[0]) if numbers[0].is_integer() else numbers[0]


def show(number: float) -> str:
    return f"{number:.10g}"


def with_carets(text: str) -> str:
    return re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺]+", lambda found: "^" + found[0].translate(_SUPERSCRIPTS), text)


def plain_figures(text: str) -> str:
    """With the typographer's and LaTeX's ways of writing a number turned into those that `scan` reads."""
    text = re.sub(r"<<[^<>\n]{0,200}>>|\\(?=[$%])|\\!", "", text)  # GSM8K's sums for a calculator, and escapes
    text = re.sub(r"\b(of|in|is|was|are|has|from|with)(?=[0-9])", r"\1 ", text)
    text = re.sub("(?<=[0-9])(?=[¼-¾⅐-⅞])", " ", with_carets(text))
    text = re.sub("[０-９．％¼-¾⅐-⅞]", lambda found: unicodedata.normalize("NFKC", found[0]), text)
    text = _MINUS.sub(r"\1-", set_apart(text.replace("⁄", "/")))
    text = re.sub(r"(?<![-\w.,])([0-9][0-9.]{0,9}(?: degrees?| ?°[CF]?)?) below zero", r"-\1", text)
    text = re.sub(r"(?<![0-9])–(?=[0-9])", "-", text.replace("−", "-"))
    text = re.sub(r"(?<![^\W_])_++|(?<=[0-9])_++(?!\w)", "", text)  # Markdown's emphasis
    text = _SPACED.sub(lambda found: found[0].replace(" ", "\u202f"), text)
    text = re.sub(r"(?<=[$€£])([0-9][0-9.]{0,9})m\b", r"\1M", text)  # with no currency, it may be metres
    # A lone comma that cannot be grouping thousands is a decimal comma.
    text = re.sub(r"(?<![0-9,.(])([0-9]++),([0-9]{1,2}|[0-9]{4,})(?![0-9)]|[,.][0-9])", r"\1.\2", text)
    return text.replace("{,}", ",").replace("\\,", "\u202f")


def scan(text: str) -> list[Stated]:
    numbers = []
    for found in _NUMBER.finditer(text):
        digits = found["top"] or re.sub(r"[^0-9.]", "", found["digits"])
        power = int(found["power"] or found["ten"] or 0)
        scale = (_SCALES | _SHORT_SCALES).get((found["scale"] or "").lower(), 1)
        value, step = float(f"{digits}e{power}"), float(f"1e{power - len(digits.partition('.')[2])}")
        if divisor := found["bottom"] or found["over"]:
            value, step = value / float(divisor) if float(divisor) else math.nan, 0
        value = (value + int(found["whole"] or 0)) * scale
        sign = -1 if (found["sign"] or "").startswith("-") else 1
        numbers.append(Stated(sign * value, *found.span(), step * scale, scale))
    return numbers
