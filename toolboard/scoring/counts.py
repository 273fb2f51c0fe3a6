"""Whether a number in prose counts the thing that was asked about, going by the words beside it."""

import re

from toolboard.scoring.committed import SENTENCE_END
from toolboard.scoring.numbers import Stated
from toolboard.scoring.quantities import is_measure, unit_of, units_in

WEIGHTS = {"names it": 5, "names nothing": 2, "total": 8, "describes": -5, "one": -3, "opening": 3}
"""On the scale of `relevance.WEIGHTS`."""

_NOUN = re.compile(r"(?: (?!(?:of|and|or|per|in|to|for)\b)[^\W\d]+){1,2}")
_TOTAL_BEFORE = re.compile(
    r"(?:\b(?:total(?: of| is)?|totall?ing|making|that makes|comes to)"
    r"|(?:^|[,.;] )(?:so|therefore|thus)\b,?(?: [a-z']+){0,5}) [$€£*]*$",
    re.IGNORECASE,
)
_TOTAL_AFTER = re.compile(r"(?: [a-z]+){0,2} (?:in all|in total|altogether)\b")
_DESCRIBES_BEFORE = re.compile(r"(?:[a-zA-Z]-?|± ?)$")
_DESCRIBES_AFTER = re.compile(r"(?:st|nd|rd|th|s)\b|-[a-z]")
"""As in "carbon-14", "the 50th star" and "a two-term limit"."""


def weight_as_a_count(text: str, number: Stated, units: set[str], has_the_unit: bool) -> float:
    """`units` are the words for what is counted."""
    before, after, unit = text[: number.start][-60:], text[number.end :][:60], unit_of(text, number)
    noun = _NOUN.match(after)
    names_it = has_the_unit or (not is_measure(unit) and bool(noun and units & units_in(noun[0])))
    features = {
        "names it": names_it,
        "names nothing": unit is None and not names_it,
        "total": (names_it or unit is None) and bool(_TOTAL_BEFORE.search(before) or _TOTAL_AFTER.match(after)),
        "describes": bool(_DESCRIBES_BEFORE.search(before) or _DESCRIBES_AFTER.match(after)),
        "one": text[number.start : number.end].lower() == "one",
        "opening": not SENTENCE_END.search(text[: number.start].lstrip()),
    }
    return sum(WEIGHTS[name] * value for name, value in features.items())
