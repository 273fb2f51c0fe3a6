"""Finds the stretches of years in a text: decades, centuries, and spans such as 1939-45."""

import re
from dataclasses import dataclass

from toolboard.scoring.dates import scan_dates
from toolboard.scoring.number_words import ORDINALS

_NTH = [*ORDINALS, "twenty-first"]
_DECADES = ("twenties", "thirties", "forties", "fifties", "sixties", "seventies", "eighties", "nineties")
_PARTS = {"": (0, 10), "early": (0, 4), "mid": (3, 8), "late": (6, 10)}
"""Where each begins and ends, in tenths of the whole."""
_BC = r"(?P<bc> B\.?C(?:\.?E)?\b)"
_ERA = re.compile(
    r"(?<![\w'-])(?:(?P<part>early|mid|late)(?:[- ](?:to|and)[- ](?P<last_part>mid|late))?[- ]{1,2})?"
    r"(?:(?P<decade>(?:1[0-9]|20)[0-9]0)'?s"
    rf"|(?:'?(?P<short>[2-9])0'?s|(?:nineteen[- ])?(?P<spelled>{'|'.join(_DECADES)}))"
    rf"|(?:(?P<century>[12]?[0-9])(?:st|nd|rd|th)|(?P<nth>{'|'.join(_NTH)}))[- ]century(?:{_BC}| A\.?D\b| C\.?E\b)?)\b",
    re.IGNORECASE | re.ASCII,
)
_AN_AGE = re.compile(r"\b(?:his|her|their|my|your|our) $", re.IGNORECASE)
_EARLY_YEAR = re.compile(
    rf"\b(?:A\.?D\.? (?=[0-9])|(?=[0-9]+ [ABC]\.?[DCE]\b|[0-9]+ BCE))(?P<year>[0-9]{{1,4}})\b{_BC}?"
)
_SHORT_END = re.compile(r" ?[-–—/] ?([0-9]{2})\b(?![-/]| [A-Z][a-z]{2,8},? [0-9]{4})")
_UNTIL = re.compile(
    r",? ?(?:to|until|till|through|[-–—/]) ?"
    r"|[^0-9]{0,120}\b(?:until|(?:end|finish|conclud|clos|dissolv|di)(?:ed|e?s|ing)?(?: date)?(?: in| on|:)) ",
    re.IGNORECASE,
)
_LEAD = re.compile(r"^(?:(?:sometime|during|in|from|between|around|the) )+| season$", re.IGNORECASE)


@dataclass(frozen=True)
class Period:
    value: tuple[int, int]
    """Its first and its last year."""
    start: int
    end: int

    @property
    def years(self) -> int:
        return self.value[1] - self.value[0] + 1

    def holds(self, other: "Period") -> bool:
        return self.value[0] <= other.value[0] and other.value[1] <= self.value[1]


def as_era(reference: str) -> Period | None:
    """The decade, the century, or the part of one, that is the whole of `reference`."""
    return _whole(text := _bare(reference), scan_eras(text))


def as_span(reference: str) -> Period | None:
    """The two years that are the whole of `reference`, as in "1939-45" and "from 1939 to 1945"."""
    text = _bare(reference)
    return _whole(text, scan_spans(text)) if re.fullmatch(r"[0-9]{4}\D{1,9}[0-9]{2,4}", text) else None


def scan_eras(text: str) -> list[Period]:
    """Decades and centuries. Two that meet, as in "the late 1960s and early 1970s", are one."""
    eras: list[Period] = []
    for found in _ERA.finditer(text.replace("\xa0", " ")):
        if _AN_AGE.search(text[: found.start()][-8:]):
            continue
        era = Period(_years_of(found), *found.span())
        is_joined = eras and re.fullmatch(r" (?:and|to)(?: the)? ", text[eras[-1].end : era.start])
        if is_joined and eras[-1].value[1] + 1 == era.value[0]:
            earlier = eras.pop()
            era = Period((earlier.value[0], era.value[1]), earlier.start, era.end)
        eras.append(era)
    return eras


def scan_years(text: str) -> list[Period]:
    """Of each date, and such as "AD 628". A year before Christ is negative."""
    years = {
        each.start: Period((year, year), each.start, each.end) for each in scan_dates(text) if (year := each.value[0])
    }
    for found in _EARLY_YEAR.finditer(text):
        year = int(found["year"]) * (-1 if found["bc"] else 1)
        years[found.start("year")] = Period((year, year), *found.span())
    return sorted(years.values(), key=lambda each: each.start)


def scan_spans(text: str) -> list[Period]:
    """With the years that stand alone. "It began in 1939 and ended in 1945" is one span."""
    spans: list[Period] = []
    for year in scan_years(text):
        first = year.value[0]
        if spans and spans[-1].years == 1 and spans[-1].value[0] < first and _runs_to(text, spans[-1], year):
            spans[-1] = Period((spans[-1].value[0], first), spans[-1].start, year.end)
        elif short := _SHORT_END.match(text, year.end):
            spans.append(Period((first, first + (int(short[1]) - first) % 100), year.start, short.end()))
        else:
            spans.append(year)
    return spans


def _runs_to(text: str, first: Period, last: Period) -> bool:
    gap = text[first.end : last.start]
    return bool(_UNTIL.fullmatch(gap)) or (gap == " and " and text[: first.start].lower().endswith("between "))


def _bare(reference: str) -> str:
    text = " ".join(reference.split()).strip(" .")
    return _LEAD.sub("", re.sub(r"(?i)^between ([0-9]{4}) and", r"\1 to", text))


def _whole(text: str, found: list[Period]) -> Period | None:
    return found[0] if len(found) == 1 and (found[0].start, found[0].end) == (0, len(text)) else None


def _years_of(era: re.Match[str]) -> tuple[int, int]:
    if era["decade"]:
        first = int(era["decade"])
        length = 100 if first % 100 == 0 and first < 2000 else 10  # "the 1800s" are a century
    elif era["short"] or era["spelled"]:
        first, length = 1900 + 10 * int(era["short"] or _DECADES.index(era["spelled"].lower()) + 2), 10
    else:
        nth = int(era["century"] or _NTH.index(era["nth"].lower()) + 1)
        first, length = 100 * (-nth if era["bc"] else nth - 1), 100
    begins, ends = _PARTS[(era["part"] or "").lower()][0], _PARTS[(era["last_part"] or era["part"] or "").lower()][1]
    return first + length * begins // 10, first + length * ends // 10 - 1
