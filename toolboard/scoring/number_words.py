"""Turns whole numbers that are spelled out in English into figures."""

import re

_ONES = "zero one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = dict(zip(f"{_ONES} {_TEENS} {_TENS}".split(), [*range(20), *range(20, 100, 10)], strict=True))
SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}

_DIGIT = f"(?:{_ONES.replace(' ', '|')})"
_UNDER_100 = rf"(?:(?:{_TENS.replace(' ', '|')})(?:[ -]{_DIGIT}\b)?|{_TEENS.replace(' ', '|')}|{_DIGIT})\b"
_GROUP = rf"{_UNDER_100}(?: hundred\b(?: (?:and )?{_UNDER_100})?)?"
_SCALE = rf" (?:{'|'.join(SCALES)})\b"
_SPELLED = re.compile(
    rf"(?<![\w-])(?:minus |negative )?{_GROUP}(?:{_SCALE} (?:and )?{_GROUP}){{0,3}}(?:{_SCALE})?",
    re.IGNORECASE | re.ASCII,
)
_PRONOUN = re.compile(
    r"\b(?:no|this|that|which|the|any|each|every|some) one\b|\bone (?:of|another|can|must|should|may|would|moment)\b",
    re.IGNORECASE,
)
_FRACTION = re.compile(r"\b(?:point|half|halves|thirds?|quarters?|fifths?|tenths?|dozen)\b", re.IGNORECASE)


def in_figures(text: str) -> str:
    """Text with a spelled fraction stays as it is: "two and a half" must not pass for 2."""
    if _FRACTION.search(text):
        return text
    return _SPELLED.sub(lambda found: str(_value(found[0])), _PRONOUN.sub("it", text))


def _value(spelled: str) -> int:
    parts = re.findall("[a-z]+", spelled.lower())
    total = group = 0
    for part in parts:
        if part in SCALES:
            total, group = total + group * SCALES[part], 0
        else:
            group = group * 100 if part == "hundred" else group + _VALUES.get(part, 0)
    return -(total + group) if parts[0] in ("minus", "negative") else total + group
