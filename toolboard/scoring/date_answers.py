"""Grades an answer whose reference is a day, a month or a year."""

import itertools
import re

from toolboard.records import Score
from toolboard.scoring.candidates import choose, is_among_guesses
from toolboard.scoring.committed import marked_answer
from toolboard.scoring.dates import Dated, scan_dates
from toolboard.scoring.terms import tidy
from toolboard.text import excerpt

_ASKS_FOR_THE_END = re.compile(r"\b(?:end|ends|finish|close|stop|expire|until|die|leave|last|latest|recent)\b", re.I)
_UNTIL = re.compile(r" ?(?:to|until|till|through|[-–]) ?")


def grade_date(answer: str, wanted: Dated, question: str) -> Score:
    """It may be more precise than the reference. It may leave out the year of a day, but a person should check."""
    marked = marked_answer(answer)
    text = tidy(marked if marked and scan_dates(marked) else answer)
    found, echoes = scan_dates(text), [each.value for each in scan_dates(question)]
    ends = {second for first, second in itertools.pairwise(found) if _UNTIL.fullmatch(text[first.end : second.start])}
    wants_the_end = bool(_ASKS_FOR_THE_END.search(question))
    said = choose(
        text,
        found,
        question,
        is_echo=lambda each: each.value in echoes,
        fit=lambda each: (
            _is_as_precise(each, wanted),
            wants_the_end and each in ends,
            wants_the_end or each not in ends,
        ),
    )
    if not said:
        return Score(value=0, explanation=f"answered no date in {excerpt(text)}")
    if len(said) == 1 and is_among_guesses(text, said[0], question):
        return Score(value=0, explanation=f"answered {excerpt(text)} (hedged)")
    lacks_year = said[0].value[0] is None and wanted.value[0] is not None
    only_year = bool(re.search(r"\b(?:what|which) year\b", question, re.IGNORECASE))
    precise = _is_as_precise(said[0], wanted) or only_year or (lacks_year and wanted.value[2] is not None)
    right = precise and all(_agree(each, wanted) for each in said)
    unsure = lacks_year if right else len(said) == 1 and any(_agree(each, wanted) for each in found)
    return Score(value=right, explanation=f"answered {' or '.join(map(str, said[:5]))}", close=unsure)


def _is_as_precise(said: Dated, wanted: Dated) -> bool:
    return all(given or not needed for given, needed in zip(said.value, wanted.value, strict=True))


def _agree(said: Dated, wanted: Dated) -> bool:
    shared = [given == needed for given, needed in zip(said.value, wanted.value, strict=True) if given and needed]
    return bool(shared) and all(shared)
