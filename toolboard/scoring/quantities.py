"""A number with a unit or a currency, such as "$1,200" or "30 days", however its figures are written."""

import re
from decimal import Decimal

from toolboard.scoring.number_words import SCALES, in_figures
from toolboard.scoring.numbers import ORDINARY_NUMBER
from toolboard.text import mentions

_UNIT = r"[%$€£¥]|°?[^\W\d_]{1,20}(?: [^\W\d_]{1,20})?"
_QUANTITY = re.compile(rf"-?(?P<currency>[$€£¥] ?)?(?P<number>-?{ORDINARY_NUMBER})(?: ?(?P<unit>{_UNIT}))?")


def is_quantity(text: str) -> bool:
    """A bare number is not one: compared as text, it may be a version, where 3.10 is not 3.1."""
    found = _QUANTITY.fullmatch(text.strip())
    return bool(found and (found["currency"] or found["unit"]))


def in_plain_figures(text: str) -> str:
    """With no thousands marks or idle zeros, and a space before each unit."""

    def plain(found: re.Match[str]) -> str:
        figures = f"{Decimal(found[1].replace(',', '')) * SCALES.get(found[2], 1):f}"
        return (figures.rstrip("0").rstrip(".") if "." in figures else figures) + " "

    scale = "|".join(SCALES)
    return re.sub(rf"(?<![\w.,:])({ORDINARY_NUMBER})(?![0-9]|[.,:][0-9])(?: ({scale})\b)?", plain, in_figures(text))


def with_unit(answer: str, quantity: str, question: str) -> str:
    """To "How many days?", a bare "30" means 30 days."""
    found = _QUANTITY.fullmatch(quantity.strip())
    unit = found and found["unit"]
    is_bare = not any(character.isalpha() for character in answer)
    return f"{answer} {unit}" if unit and is_bare and mentions(question, unit) else answer
