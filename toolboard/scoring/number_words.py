"""Numbers that are spelled out in English."""

import re
from collections.abc import Iterator

_ONES = "zero one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = dict(zip(f"{_ONES} {_TEENS} {_TENS} a".split(), [*range(20), *range(20, 100, 10), 1], strict=True))
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth
fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
ORDINALS = _ORDINALS.split()
SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}

_DIGIT = f"(?:{_ONES.replace(' ', '|')})"
_UNDER_100 = rf"(?:(?:{_TENS.replace(' ', '|')})(?:[ -]{_DIGIT}\b)?|{_TEENS.replace(' ', '|')}|{_DIGIT})\b"
_GROUP = rf"(?:{_UNDER_100}|a(?= (?:hundred|{'|'.join(SCALES)})\b))(?: hundred\b(?: (?:and )?{_UNDER_100})?)?"
_SCALE = rf" (?:{'|'.join(SCALES)})\b"
_SPELLED = re.compile(
    rf"(?<![\w-])(?:minus |negative )?{_GROUP}(?:{_SCALE},? (?:and )?{_GROUP}){{0,3}}(?:{_SCALE})?",
    re.IGNORECASE | re.ASCII,
)
_PRONOUN_BEFORE = re.compile(r"\b(?:no|this|that|which|the|any|each|every|some) $", re.IGNORECASE)
_PRONOUN_AFTER = re.compile(r" (?:of|another|can|must|should|may|would|moment)\b", re.IGNORECASE)
_FRACTION_BEFORE = re.compile(r"\b(?:point (?:\w+ )?|half |(?:quarters?|thirds?) of )$", re.IGNORECASE)
_FRACTION_AFTER = re.compile(
    rf"(?: and (?:a|{_DIGIT}))?[ -](?:point {_DIGIT}|half|halves|thirds?|quarters?|fifths?|tenths?|dozen)\b",
    re.IGNORECASE,
)
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fifth": 5, "tenth": 10}
_FRACTION = re.compile(
    rf"\b(?:(?P<whole>{_UNDER_100}) and )?(?:(?P<count>a|{_DIGIT})[ -]|(?=half))(?P<part>{'|'.join(_PARTS)})s?\b"
    rf"(?:(?: of)?(?: a)?(?P<scale>{_SCALE}))?",
    re.IGNORECASE | re.ASCII,
)


def spelled_fractions(text: str) -> Iterator[tuple[float, int, int]]:
    """Such as "half", "three quarters" and "two and a half million", each with its start and end."""
    for found in _FRACTION.finditer(text):
        value = _value(found["whole"] or "zero") + _value(found["count"] or "one") / _PARTS[found["part"].lower()]
        yield value * SCALES.get((found["scale"] or "").strip().lower(), 1), *found.span()


def spelled_numbers(text: str) -> Iterator[tuple[int, int, int]]:
    """Each value with its start and end. Not the pronoun "one", and no part of a fraction: "two and a half"."""
    for found in _SPELLED.finditer(text):
        before = text[max(0, found.start() - 16) : found.start()]
        is_pronoun = found[0].lower() == "one" and (
            _PRONOUN_BEFORE.search(before) or _PRONOUN_AFTER.match(text, found.end())
        )
        if not (is_pronoun or _FRACTION_BEFORE.search(before) or _FRACTION_AFTER.match(text, found.end())):
            yield _value(found[0]), *found.span()


def _value(spelled: str) -> int:
    parts = re.findall("[a-z]+", spelled.lower())
    total = group = 0
    for part in parts:
        if part in SCALES:
            total, group = total + group * SCALES[part], 0
        else:
            group = group * 100 if part == "hundred" else group + _VALUES.get(part, 0)
    return -(total + group) if parts[0] in ("minus", "negative") else total + group
