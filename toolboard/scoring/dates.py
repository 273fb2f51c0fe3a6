"""Finds the dates in a text: in figures, or with an English month."""

import contextlib
import re
from dataclasses import dataclass
from datetime import date

_MONTHS = "january february march april may june july august september october november december"
_NAMES = [month[:3] for month in _MONTHS.split()]
_MONTH = rf"(?P<month>{'|'.join([*_MONTHS.split(), 'sept', *_NAMES])})\b\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4})"
_YEAR_AND_NOTE = r"(?P<year>1\d{3}|20\d\d)(?:[1-9]{1,2}(?=[.,](?!\d)| [a-z(]|$))?"
"""A page's footnote mark may have run into it: "in 19911." is 1991, as no year has five digits."""


def _patterns(*patterns: str) -> list[re.Pattern[str]]:
    return [re.compile(rf"\b{each}(?!\d)".replace(" ", r"[ \xa0]"), re.IGNORECASE | re.ASCII) for each in patterns]


_DAYS = _patterns(
    rf"{_YEAR}[-/](?P<month>\d{{1,2}})[-/](?P<day>\d{{1,2}})",
    rf"{_DAY} (?:of )?{_MONTH},? {_YEAR}[1-9]{{0,2}}",
    rf"{_MONTH} (?:the )?{_DAY},? {_YEAR}[1-9]{{0,2}}",
    rf"{_DAY}-{_MONTH}-{_YEAR}",
    rf"{_YEAR}[年년] ?(?P<month>\d{{1,2}})[月월] ?(?P<day>\d{{1,2}})[日일]",
    rf"(?P<day>\d{{1,2}})[./](?P<month>\d{{1,2}})[./]{_YEAR}",
    rf"(?P<month>\d{{1,2}})/(?P<day>\d{{1,2}})/{_YEAR}",
)
_PARTS = _patterns(
    rf"{_DAY}(?=(?:[-–]| to )\d{{1,2}}(?:st|nd|rd|th)? {_MONTH},? {_YEAR})",
    rf"{_MONTH},? (?:of )?{_YEAR_AND_NOTE}",
    rf"{_DAY} (?:of )?(?!(?-i:may)){_MONTH}",
    rf"(?!(?-i:may)){_MONTH} (?:the )?{_DAY}\b",
    rf"(?<![$€£.,]){_YEAR_AND_NOTE}(?![.,]\d|s\b|'s)",
)


@dataclass(frozen=True)
class Dated:
    """A day, a month, a year, or a day of any year, and where it stands in a text."""

    value: tuple[int | None, int | None, int | None]
    start: int
    end: int

    def __str__(self) -> str:
        year, month, day = self.value
        return " ".join(str(part) for part in (day, month and _MONTHS.split()[month - 1].title(), year) if part)


def dates_in(text: str) -> list[date]:
    """03/04/2025 gives both of its readings, so it passes a check only where both would."""
    return [date(year or 1, month or 1, day or 1) for year, month, day in (each.value for each in _read(text, _DAYS))]


def scan_dates(text: str) -> list[Dated]:
    """Whole and partial ones, in their order. One that has two readings is there twice."""
    found = _read(text, _DAYS)
    taken = {at for each in found for at in range(each.start, each.end)}
    for each in _read(text, _PARTS):
        if taken.isdisjoint(span := range(each.start, each.end)):
            found.append(each)
            taken.update(span)
    return sorted(dict.fromkeys(found), key=lambda each: each.start)


def as_date(text: str) -> Dated | None:
    """The date that is the whole of `text`, but for an "on" or an "in", if it can be read in only one way."""
    text = re.sub(r"^(?:(?:on|in|by|since|around|the) )+", "", text.strip(" .:"), flags=re.IGNORECASE)
    found = scan_dates(text)
    is_whole = len(found) == 1 and (found[0].start, found[0].end) == (0, len(text))
    return found[0] if is_whole and not re.search(r"\d{5}", text) else None


def _read(text: str, patterns: list[re.Pattern[str]]) -> list[Dated]:
    dates = []
    for found in (found for pattern in patterns for found in pattern.finditer(text)):
        year, month, day = (_number(found.groupdict().get(part)) for part in ("year", "month", "day"))
        with contextlib.suppress(ValueError):
            date(2000 if year is None else year, 1 if month is None else month, 1 if day is None else day)
            dates.append(Dated((year, month, day), *found.span()))
    return dates


def _number(part: str | None) -> int | None:
    if part is None:
        return None
    return int(part) if part.isdecimal() else _NAMES.index(part[:3].lower()) + 1
