"""A reference that is a number, perhaps with a unit or a currency, such as "$1,200" or "30 days"."""

import re
from dataclasses import dataclass

from toolboard.scoring.number_words import spelled_numbers
from toolboard.scoring.numbers import Stated, plain_figures, scan
from toolboard.scoring.terms import SMALL_WORDS, plain_terms

_SAME_UNITS = (
    "$ dollar usd|€ euro eur|£ pound gbp lb|¥ yen jpy|% percent pct|km kilometre kilometer|m metre meter"
    "|cm centimetre centimeter|mm millimetre millimeter|kg kilogram kilo|g gram|mg milligram|l litre liter"
    "|ml millilitre milliliter|ft foot feet|inch|mi mile|oz ounce|s sec second|min minute|h hr hour|day|week|month"
    "|yr year|c celsius|f fahrenheit|w watt|kw kilowatt|v volt|gb gigabyte|mb megabyte|tb terabyte|cent|am|pm"
)
_UNITS = {name: names.split()[0] for names in _SAME_UNITS.split("|") for name in names.split()}
_LEAD = re.compile(r"^(?:(?:about|around|approximately|roughly|exactly|in|after|within|for|at|every|~) ?)+", re.I)
_UNIT = re.compile(r"[ -]?(?:°|degrees? (?=[CcFf])|U\.?S\.? (?=dollar))? ?([%$€£¥]|per cent|[^\W\d_]+)")
_ONLY_A_UNIT = re.compile(r"(?: ?[%$€£¥]| ?°[CF]?| ?[A-Z]{1,3}h?| ?[a-z]{1,3}[A-Z][a-z]?|(?: ?[a-z]{1,20}){1,2})?")


@dataclass(frozen=True)
class Quantity:
    number: Stated
    unit: str | None
    is_rough: bool = False
    """Whether the reference says that it is rounded, as "about 1,500" does."""


def as_quantity(reference: str) -> Quantity | None:
    """Not a code such as 00742, nor an ordinal, nor a name such as "10 Downing Street"."""
    text = plain_figures(_LEAD.sub("", " ".join(reference.split()).rstrip(".,")))
    text = re.sub(r"^[Aa]n? (?=(?:hour|day|week|month|year)$)", "1 ", text)
    spelled = [Stated(value, start, end, 1) for value, start, end in spelled_numbers(text)]
    numbers = scan(text) or spelled
    if len(numbers) != 1 or not abs(numbers[0].value) < 2**53:
        return None
    before, written, after = text[: numbers[0].start], text[numbers[0].start : numbers[0].end], text[numbers[0].end :]
    is_code = re.match(r"0[0-9]|[0-9]+[eE][0-9]+$", written) or re.match(r"(?:st|nd|rd|th|s)\b|[A-Z]$", after)
    if is_code or before.strip() not in ("", "$", "€", "£", "¥") or not _ONLY_A_UNIT.fullmatch(after):
        return None
    unit = unit_of(text, numbers[0])
    is_rough = bool(re.match(r"\s*(?:about|around|approximately|roughly|~)", reference, re.IGNORECASE))
    return Quantity(numbers[0], unit, is_rough) if unit or not after.strip(" °") else None


def unit_of(text: str, number: Stated) -> str | None:
    """Its currency, or the word after it, under one name for each unit."""
    if sign := re.search(r"[$€£¥]", text[max(0, number.start - 1) : number.start + 2].rstrip("$")):
        return sign[0]
    found = _UNIT.match(text, number.end)
    if not found or (found[1].lower() in SMALL_WORDS | {"a"} and found[1].lower() != "am"):
        return None
    word = "".join(plain_terms(found[1])) or found[1]
    return _UNITS.get(word, _UNITS.get(word.removesuffix("s"), word))


def is_measure(unit: str | None) -> bool:
    """As opposed to a thing that is counted, for which there may be many words."""
    return unit in _UNITS


def units_in(text: str) -> set[str]:
    return {_UNITS.get(term, term) for term in [*plain_terms(text), *re.findall("[%$€£¥]", text)]}
