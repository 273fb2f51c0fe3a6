"""Finds the stretches of years in a text: decades, centuries, and spans such as 1939-45."""

import re
from dataclasses import dataclass

from toolboard.scoring.dates import scan_dates
from toolboard.scoring.number_words import ORDINALS

_NTH = [*ORDINALS, "twenty-first"]
_DECADES = ("twenties", "thirties", "forties", "fifties", "sixties", "seventies", "eighties", "nineties")
_PARTS = {
    **dict.fromkeys(("early", "start", "beginning", "first half"), (0, 5)),
    **dict.fromkeys(("mid", "middle"), (3, 8)),
    **dict.fromkeys(("late", "end", "second half"), (5, 10)),
}
"""Where each begins and ends, in tenths of the whole."""
_BC = r"(?P<bc>\ B\.?\ ?C(?:\.?E)?\b)"
_ERA = re.compile(
    rf"""(?<![\w'])
    (?: (?P<part>{"|".join(map(re.escape, _PARTS))})
        (?:[- ](?:to|and)[- ](?P<last_part>mid|late))? (?:\ of\ the\ |[- ]{{1,2}}) )?
    (?: (?P<decade>(?:1[0-9]|20)[0-9]0)'?s                                     # 1980s
      | '?(?P<short>[2-9])0'?s | (?P<spelled>{"|".join(_DECADES)})             # '80s, eighties
      | (?: (?P<century>[12]?[0-9])(?:st|nd|rd|th) | (?P<nth>{"|".join(_NTH)}) )
        (?: [- ]centur(?:y|ies) (?:{_BC} | \ A\.?D\b | \ C\.?E\b)?  # 12th century
          | (?=(?:[-–]|\ (?:and|or|to)\ )[^.;]{{0,30}}centur) )                # the first of "12th or 13th century"
    )\b""",
    re.IGNORECASE | re.ASCII | re.VERBOSE,
)
_AN_AGE = re.compile(r"\b(?:his|her|their|my|your|our) $", re.IGNORECASE)
_YEAR_WITH_ERA = re.compile(rf"\b(?:AD (?=[0-9])|(?=[0-9]+ (?:AD|CE|BCE?)\b))(?P<year>[0-9]{{1,4}})\b{_BC}?")
"""Such as "AD 628" and "447 BC"."""
_SHORT_END = re.compile(r" ?[-–—/] ?([0-9]{2}|(?<=[0-9][-–/])[0-9])\b(?![-/]| [A-Z][a-z]{2,8},? [0-9]{4})")
"""The 45 of 1939-45, and not the day of "1939 - 2 September 1945"."""
_RUNS_TO = re.compile(r" ?(?:to|until|till|through|thru|[-–—/]) ?(?:the )?")
_LEAD = re.compile(r"^(?:(?:sometime|during|in|from|between|around|the) )+| season$", re.IGNORECASE)
_A_MONTH = re.compile(r"[0-9]{4}[-/](?:0[1-9]|1[0-2])")


@dataclass(frozen=True)
class Period:
    first: int
    last: int
    """Years. One before Christ is negative."""
    start: int
    end: int

    @property
    def value(self) -> tuple[int, int]:
        return self.first, self.last

    @property
    def years(self) -> int:
        return self.last - self.first + 1

    def holds(self, other: "Period") -> bool:
        return self.first <= other.first and other.last <= self.last


def as_era(reference: str) -> Period | None:
    """The decade, the century, or the part of one, that is the whole of `reference`. "The 1900s" may be either."""
    text = _bare(reference)
    return None if re.search("1[0-9]00'?s", text) else _whole(text, _eras(text))


def as_span(reference: str) -> Period | None:
    """The two years that are the whole of `reference`, as in "from 1939 to 1945". 2011-12 may be a month."""
    text = _bare(reference)
    is_two_years = re.fullmatch(r"[0-9]{4}\D{1,9}[0-9]{2,4}", text) and not _A_MONTH.fullmatch(reference.strip())
    return _whole(text, scan_spans(text)) if is_two_years else None


def scan_periods(text: str) -> list[Period]:
    """Decades, centuries, spans and years, in their order."""
    return _joined(text, sorted(_eras(text) + _years(text), key=lambda each: each.start))


def scan_spans(text: str) -> list[Period]:
    """With the years that stand alone."""
    return _joined(text, _years(text))


def _eras(text: str) -> list[Period]:
    found = _ERA.finditer(text.replace("\xa0", " "))
    return [Period(*_years_of(each), *each.span()) for each in found if not _AN_AGE.search(text[: each.start()][-8:])]


def _years(text: str) -> list[Period]:
    years = {}
    for date in scan_dates(text):
        if year := date.value[0]:
            short = _SHORT_END.match(text, date.end)
            later = (int(short[1]) - year) % 10 ** len(short[1]) if short else 0
            # 1999-00 turns the century, and 2024-03 does not.
            is_a_span = short and (year % 100 + later < 100 or later < 30)
            last, end = (year + later, short.end()) if short and is_a_span else (year, date.end)
            years[date.start] = Period(year, last, date.start, end)
    for found in _YEAR_WITH_ERA.finditer(text):
        year = int(found["year"]) * (-1 if found["bc"] else 1)
        years[found.start("year")] = Period(year, year, *found.span())
    return sorted(years.values(), key=lambda each: each.start)


def _joined(text: str, periods: list[Period]) -> list[Period]:
    """Two are one where the first runs to the second, or meets it as in "the late 1960s and early 1970s"."""
    joined = periods[:1]
    for later in periods[1:]:
        earlier = joined[-1]
        gap, is_between = text[earlier.end : later.start], text[: earlier.start].lower().endswith("between ")
        meets = earlier.last + 1 == later.first and later.years > 1
        if earlier.last < later.first and (_RUNS_TO.fullmatch(gap) or (gap == " and " and (is_between or meets))):
            joined[-1] = Period(earlier.first, later.last, earlier.start, later.end)
        else:
            joined.append(later)
    return joined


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
    begins, _ = _PARTS.get((era["part"] or "").lower(), (0, 10))
    _, ends = _PARTS.get((era["last_part"] or era["part"] or "").lower(), (0, 10))
    return first + length * begins // 10, first + length * ends // 10 - 1
