"""Finds the dates in a text: in figures, or with an English month."""

import contextlib
import re
from datetime import date

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>(?:{'|'.join(_MONTHS)})[a-z]*)\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_DATES = [
    re.compile(rf"\b{pattern}(?!\d)", re.IGNORECASE | re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})[-/](?P<month>\d{1,2})[-/](?P<day>\d{1,2})",
        rf"{_DAY} (?:of )?{_MONTH},? (?P<year>\d{{4}})",
        rf"{_MONTH} {_DAY},? (?P<year>\d{{4}})",
        r"(?P<day>\d{1,2})[./](?P<month>\d{1,2})[./](?P<year>\d{4})",
        r"(?P<month>\d{1,2})/(?P<day>\d{1,2})/(?P<year>\d{4})",
    )
]


def dates_in(text: str) -> list[date]:
    """03/04/2025 gives both of its readings, so it passes a check only where both would."""
    dates = []
    for found in (found for pattern in _DATES for found in pattern.finditer(text)):
        month = int(found["month"]) if found["month"].isdecimal() else _MONTHS.index(found["month"][:3].lower()) + 1
        with contextlib.suppress(ValueError):
            dates.append(date(int(found["year"]), month, int(found["day"])))
    return dates


def as_date(text: str) -> date | None:
    """The date that is the whole of `text`, if it can be read in only one way."""
    readings = set(dates_in(text))
    return readings.pop() if len(readings) == 1 and any(each.fullmatch(text.strip()) for each in _DATES) else None


def in_iso_form(text: str) -> str:
    """With each date that has one reading written as YYYY-MM-DD."""
    for pattern in _DATES:
        text = pattern.sub(lambda found: str(as_date(found[0]) or found[0]), text)
    return text
