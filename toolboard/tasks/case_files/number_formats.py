"""A number or a time as a spreadsheet's cell shows it.

Decoration is left off, as an answer need not repeat it: currency signs, units and thousands marks. A whole date is
written as YYYY-MM-DD, since a workbook's short date follows the settings of whoever opens it. In any other format, it
is also right as it is shown.
"""

import re
from datetime import datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from typing import Any, Self

_SHORT_DATE = "mm-dd-yy"
"""What openpyxl calls the format that follows the reader's settings."""


class Shown(str):
    """A cell that shows less than it stores, or shows it otherwise. As an answer, either is right."""

    stored: str

    @classmethod
    def of(cls, text: str, stored: str) -> Self:
        cell = cls(text)
        cell.stored = stored
        return cell


def shown(value: Any, number_format: str, epoch: datetime) -> str:
    from openpyxl.styles.numbers import is_date_format
    from openpyxl.utils.datetime import from_excel

    if isinstance(value, bool):
        return str(value).upper()
    # Without quoted text, escapes, padding, colours and locales. Excel allows a format 255 characters.
    plain = re.sub(r'"[^"]*"|\\[^-]|[_*].|\[(?![hms]+\])[^\]]*\]|\\', "", number_format[:255].lower())
    pattern = plain.split(";")[0].strip()
    if isinstance(value, int | float) and is_date_format(number_format[:255]) and 0 <= value < 2_958_466:
        value = from_excel(value, epoch, timedelta=pattern.startswith("["))
    if not isinstance(value, int | float):
        return _moment(value, pattern)
    if spelled := _spelled(value, number_format[:255]):
        return Shown.of(spelled, f"{value:.15g}")
    sign = "%" if "%" in pattern else ""
    stored = f"{value * 100:.12g}" if sign else str(value) if isinstance(value, int) else f"{value:.15g}"
    if not re.search("[0#?]", pattern) or not Decimal(stored).is_finite():
        return stored + sign
    text = _number(Decimal(stored), pattern)
    same = re.fullmatch(r"-?\d+(\.\d+)?", text) and Decimal(text) == Decimal(stored)
    return text + sign if same else Shown.of(text + sign, stored + sign)


def _spelled(value: float, number_format: str) -> str | None:
    """Where the format puts a word in the number's place, as "Yes";;"No" does, or lays out a phone number."""
    sections = number_format.split(";")
    at = 0 if value > 0 else 1 if value < 0 else 2
    if word := re.fullmatch(r'"([^"]*\w[^"]*)"', sections[at] if at < len(sections) else ""):
        return word[1]
    layout = sections[-1].replace("\\", "")
    if re.fullmatch(r"\([0#]{3}\) ?[0#]{3}-[0#]{4}", layout) and re.fullmatch(r"\d{10}", str(value)):
        digits = iter(str(value))
        return re.sub("[0#]", lambda _: next(digits), layout)
    return None


def _number(value: Decimal, pattern: str) -> str:
    if fraction := re.search(r"([#0] +)?[?#0]+/([1-9]\d*|[?#0]+)", pattern):
        return _fraction(value, bool(fraction[1]), fraction[2])
    if re.fullmatch(r"0+(-0+)+", pattern) and value >= 0:  # a code, such as 00000-0000
        digits = f"{value:.0f}".zfill(pattern.count("0"))
        rest = iter(digits)
        return re.sub("0", lambda _: next(rest), pattern) if len(digits) == pattern.count("0") else digits
    whole, _, decimals = re.sub(r"[^0#?.]", "", pattern.partition("e")[0]).partition(".")
    if re.search("e[-+]", pattern):
        return f"{float(value):.{len(decimals)}E}"
    if thousands := re.search(r"[0#?](,+)(?![,0#?])", pattern):
        value = value.scaleb(-3 * len(thousands[1]))
    rounded = value.quantize(Decimal(1).scaleb(-len(decimals)), ROUND_HALF_UP, Context(prec=5000))
    before, _, after = f"{rounded.copy_abs():f}".partition(".")
    after = after.rstrip("0").ljust(decimals.count("0"), "0")
    return ("-" if rounded < 0 else "") + before.zfill(whole.count("0")) + (f".{after}" if after else "")


def _fraction(value: Decimal, mixed: bool, below: str) -> str:
    size = abs(Fraction(value))
    denominator = int(below) if below[0] in "123456789" else size.limit_denominator(10 ** len(below) - 1).denominator
    above = round(size * denominator)
    whole, above = divmod(above, denominator) if mixed else (0, above)
    parts = [str(whole) if whole or not above else "", f"{above}/{denominator}" if above else ""]
    return ("-" if value < 0 else "") + " ".join(parts).strip()


def _moment(value: Any, pattern: str) -> str:
    has_clock = bool(re.search("[hs]", pattern))
    if isinstance(value, timedelta):
        return _clock(round(value.total_seconds()), pattern)
    if isinstance(value, time):
        stored = value.isoformat("seconds" if value.second else "minutes")
        text = _clock(value.hour * 3600 + value.minute * 60 + value.second, pattern) if has_clock else stored
        return text if text == stored else Shown.of(text, stored)
    if not isinstance(value, datetime):
        return str(value)
    day = value.date().isoformat()
    if has_clock and not re.search("[dy]", pattern):
        return _moment(value.time(), pattern)
    if has_clock and value.time() != time():
        return f"{day} {_moment(value.time(), re.sub('^[^h]*', '', pattern))}"
    parts = {"dddd": "%A", "ddd": "%a", "mmmm": "%B", "mmm": "%B", "yyyy": "%Y", "yy": "%Y"}
    fields = re.findall("d+|m+|y+", pattern)
    if len(fields) in (1, 2) and all(field in parts for field in fields):
        return Shown.of(value.strftime(" ".join(parts[field] for field in fields)), day)
    if sorted(field[0] for field in fields) == ["d", "m"]:
        return Shown.of(f"{value.day} {value:%B}", day)
    return day if pattern == _SHORT_DATE or (written := _date(value, pattern)) == day else Shown.of(day, written)


def _date(value: datetime, pattern: str) -> str:
    codes = {"dddd": "%A", "ddd": "%a", "dd": "%d", "mmmm": "%B", "mmm": "%b", "mm": "%m", "yyyy": "%Y", "yy": "%y"}
    parts = {field: value.strftime(code) for field, code in codes.items()} | {"d": value.day, "m": value.month}
    if not re.fullmatch(r"(?:(?:d{1,4}+|m{1,4}+|yyyy|yy)(?:[-/.]|, | |\Z)){3,4}", pattern):
        return value.date().isoformat()
    return re.sub("d+|m+|y+", lambda field: str(parts[field[0]]), pattern)


def _clock(seconds: int, pattern: str) -> str:
    half = ""
    if re.search("am/pm|a/p", pattern):
        half = " PM" if seconds >= 12 * 3600 else " AM"
        seconds = (seconds - 3600) % (12 * 3600) + 3600
    fields = re.findall("h+|m+|s+", re.sub("am/pm|a/p", "", pattern))
    parts = []
    for field in fields:
        count, seconds = divmod(seconds, {"h": 3600, "m": 60, "s": 1}[field[0]])
        parts.append(str(count).zfill(min(len(field), 2)))
    return ":".join(parts) + half
