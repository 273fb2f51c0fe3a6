"""Compares an answer with a reference in which every sign counts, such as `x^2 - 1`, `\\sqrt{2}` or the grade A+."""

import re

from toolboard.records import Score
from toolboard.scoring.committed import marked_answer
from toolboard.scoring.numbers import with_carets
from toolboard.text import excerpt

_SIGNS = re.compile(
    r"\\[a-zA-Z]{2}|[\w)}] ?[\^=<>*] ?[\w({\\-]|[\w)}] ?\+ ?[\w(\\]"
    r"|\b[a-z] ?- ?[0-9]|^[A-Z]{1,2}[+-]$|^[(\[].*[0-9].*,.*[)\]]$"
)
_DRESS = re.compile(r"\\(?:left|right|displaystyle|[,;!()\[\]])|\$|`|\*\*|\^\{?\\circ\}?|°")
_IN_WORDS = re.compile(
    r"\b([A-Z]{1,2})[ -](?:(?i:positive|plus)(?= \(\1\+)|(?i:negative|minus)(?= \(\1-)) \((\1[-+])\)"
)
"""A blood group or a grade that is spelled out first: "A positive (A+)"."""


def is_formula(reference: str) -> bool:
    has_words = re.search(r"(?<![\\a-zA-Z{])[a-zA-Z]{4}", reference)
    return bool(_SIGNS.search(reference.strip())) and not has_words and len(reference) < 200


def grade_formula(reference: str, answer: str) -> Score:
    """Sign for sign, but for spaces and LaTeX's dress. No algebra is done, so a wrong one is a close call."""
    said = marked_answer(answer) or answer
    spaced = r"\s*".join(map(re.escape, "".join(_bare(reference).split())))
    opens, closes = r"(?:^|[=:]|\b(?!not\b|or\b)[a-zA-Z]{2,} )\s*", r"\s*(?:$|\.(?![0-9])|\n| (?!or\b)[a-z]{2})"
    right = bool(re.search(f"{opens}{spaced}{closes}", _bare(_IN_WORDS.sub(r"\2", said))))
    return Score(value=right, explanation=f"answered {excerpt(said)}", close=not right and said is not answer)


def _bare(text: str) -> str:
    text = re.sub(r"\\[dt]frac", r"\\frac", _DRESS.sub("", with_carets(text))).replace("−", "-")
    return re.sub(r"\{(\w)\}", r"\1", re.sub(r"\\text\{([^{}]*)\}", r"\1", text)).strip(" .")
