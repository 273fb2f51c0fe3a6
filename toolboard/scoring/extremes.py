"""Finds an answer that puts the reference at the wrong end of a scale, as "Paris is lowest" does for "highest"."""

import re

from toolboard.scoring.committed import SENTENCE_END
from toolboard.scoring.terms import SMALL_WORDS

# "Most" and "least" are not here: the most affordable has the lowest price.
_SCALES = (
    ("highest largest biggest greatest maximum", "lowest smallest fewest minimum"),
    ("longest tallest", "shortest"),
    ("oldest eldest", "youngest newest"),
    ("earliest", "latest"),
    ("fastest quickest", "slowest"),
    ("best", "worst"),
    ("heaviest", "lightest"),
    ("hottest warmest", "coldest coolest"),
    ("nearest closest", "farthest furthest"),
)
_OPPOSITES = [(set(one.split()), set(other.split())) for scale in _SCALES for one, other in (scale, scale[::-1])]
_BREAK = re.compile(rf"{SENTENCE_END.pattern}|[,;]| (?:and|but|while|whereas|though|although|so|because) ")
_LONGEST = 30
"""Words. A longer answer may well speak of both ends."""


def is_at_the_other_end(answer: str, reference: str, question: str) -> bool:
    if len(answer.split()) > _LONGEST:
        return False
    parts = re.split(rf"(?<!\w){re.escape(reference.strip())}(?!\w)", answer, flags=re.IGNORECASE)
    if len(parts) != 2:
        return False
    before, after = parts
    asked = _following(question[-400:].strip().rpartition("\n")[2])
    said = _following(f"{_BREAK.split(before)[-1]}, {_BREAK.split(after)[0]}")
    # The biggest savings may come from the lowest price, so they must be extremes of the same thing.
    return any(
        not asked[wanted] or said[given] in ("", asked[wanted])
        for end, other in _OPPOSITES
        if other.isdisjoint(asked) and end.isdisjoint(said)
        for wanted in end.intersection(asked)
        for given in other.intersection(said)
    )


def _following(text: str) -> dict[str, str]:
    """Each word, with the next one if that may be its noun."""
    pairs = re.findall(r"([a-z]+)(?=(?: ([a-z]+))?)", text.lower())
    return {word: "" if after in SMALL_WORDS else after for word, after in pairs}
