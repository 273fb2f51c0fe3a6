"""Finds an answer that puts the reference at the wrong end of a scale, as "Paris is lowest" does for "highest"."""

import re

from toolboard.scoring.committed import SENTENCE_END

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
    asked = _words(question[-400:].strip().rpartition("\n")[2])
    said = _words(f"{_BREAK.split(before)[-1]} {_BREAK.split(after)[0]}")
    return any(asked & end and said & other and not (asked & other or said & end) for end, other in _OPPOSITES)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]+", text.lower()))
