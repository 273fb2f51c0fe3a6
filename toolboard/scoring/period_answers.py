"""Grades an answer whose reference is a decade, a century, or a span of years."""

import re
from collections.abc import Callable

from toolboard.records import Score
from toolboard.scoring.candidates import choose, is_among_guesses
from toolboard.scoring.committed import marked_answer
from toolboard.scoring.periods import Period, scan_eras, scan_spans, scan_years
from toolboard.scoring.terms import tidy
from toolboard.text import excerpt

_DATES_A_WORK = re.compile(r"\ban? $")
"""Before the year in "It is a 1952 film that is set in the 1920s"."""
_ASKS_FOR_ANY_YEAR = re.compile(r"\b(?:give|name|any) (?:a |any )?year\b", re.IGNORECASE)


def grade_era(answer: str, wanted: Period, question: str) -> Score:
    """Any time within it is right. The whole decade or century for a part of one is a close call."""
    text, found, said = _committed(answer, question, _eras_and_years, lambda each: True)
    if not said or (len(said) == 1 and is_among_guesses(text, said[0], question)):
        return _no_answer(text, said)
    is_within = all(map(wanted.holds, said))
    is_vague = len(said) == 1 and said[0].holds(wanted) and said[0].years <= 2.5 * wanted.years
    unsure = not is_within and len(said) == 1 and (is_vague or any(map(wanted.holds, found)))
    return Score(value=is_within or is_vague, explanation=_shown(text, said), close=unsure)


def grade_span(answer: str, wanted: Period, question: str) -> Score:
    """It needs both ends. One of the two years of a season, such as 1979-80, is a close call."""
    text, found, said = _committed(answer, question, scan_spans, lambda each: each.years > 1)
    if not said or (len(said) == 1 and is_among_guesses(text, said[0], question)):
        return _no_answer(text, said)
    if all(each.value == wanted.value for each in said):
        return Score(value=1, explanation=_shown(text, said))
    is_a_year_of_it = len(said) == 1 and said[0].years == 1 and wanted.holds(said[0])
    right = is_a_year_of_it and (wanted.years == 2 or bool(_ASKS_FOR_ANY_YEAR.search(question[-300:])))
    unsure = is_a_year_of_it or (len(said) == 1 and any(each.value == wanted.value for each in found))
    return Score(value=right, explanation=_shown(text, said), close=unsure)


def grade_decade_for_a_year(answer: str, year: int, question: str) -> Score | None:
    """Where the answer is a stretch of at most ten years that holds the year. It is a close call."""
    text, _, said = _committed(answer, question, _eras_and_years, lambda each: True)
    if len(said) != 1 or is_among_guesses(text, said[0], question):
        return None
    is_about_then = 1 < said[0].years <= 10 and said[0].value[0] <= year <= said[0].value[1]
    return Score(value=1, explanation=_shown(text, said), close=True) if is_about_then else None


def _eras_and_years(text: str) -> list[Period]:
    return sorted(scan_eras(text) + scan_years(text), key=lambda each: each.start)


def _committed(
    answer: str, question: str, scan: Callable[[str], list[Period]], fits: Callable[[Period], bool]
) -> tuple[str, list[Period], list[Period]]:
    """The text that holds the answer, all that `scan` finds in it, and those that it commits to."""
    marked = marked_answer(answer)
    text = tidy(marked if marked and scan(marked) else answer)
    found, echoes = scan(text), [each.value for each in scan(question[-400:])]
    said = choose(
        text,
        found,
        question,
        is_echo=lambda each: each.value in echoes,
        fit=lambda each: (fits(each), not _DATES_A_WORK.search(text[: each.start][-4:])),
    )
    return text, found, said


def _no_answer(text: str, said: list[Period]) -> Score:
    if said:
        return Score(value=0, explanation=f"answered {excerpt(text)} (hedged)")
    return Score(
        value=0, explanation=f"answered no date in {excerpt(text)}", close=True
    )  # it may name an age or a reign


def _shown(text: str, said: list[Period]) -> str:
    return "answered " + " or ".join(" ".join(text[each.start : each.end].split()) for each in said[:5])
