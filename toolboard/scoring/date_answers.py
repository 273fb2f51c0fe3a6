"""Grades an answer whose reference is a day, a month or a year."""

import itertools
import re
from collections.abc import Collection

from toolboard.records import Score
from toolboard.scoring.candidates import choose, has_a_neighbour, is_among_guesses
from toolboard.scoring.committed import answering_part
from toolboard.scoring.dates import Dated, scan_dates
from toolboard.scoring.period_answers import grade_decade_for_a_year
from toolboard.scoring.series import UNSURE
from toolboard.scoring.terms import tidy
from toolboard.text import excerpt

RECENT_FROM = 2020
"""People accept "in 1990" for a day in 1990. Of a recent day, such as an order's, the year says next to nothing."""
DECADES_BEFORE = 2000
"""To a plain "when", people also accept "in the 1930s" for 1931."""

_ASKS_EXACTLY = re.compile(r"\b(?:year|date|exact)", re.IGNORECASE)
_ENDING = r"\b(?:end|finish|complete|close|stop|expire|die)(?:s|e?d|es|ped)?\b"
_ASKS_FOR_THE_END = re.compile(rf"{_ENDING}|\b(?:until|leave|last|latest|recent)\b", re.IGNORECASE)
_ASKS_FOR_THE_LAST = re.compile(r"\b(?:(?<![Tt]he )last(?= (?!year|month|week)[a-z])|last time|most recently)\b")
_CUTOFF = re.compile(
    r"\b[Aa]s of my (?:last |latest )?(?:knowledge|training|update)(?: (?:cut-?off|data|date|update))* \(?(?:in |of )?$"
)
"""Before the date at which a model says that its knowledge ends."""
_ENDS = re.compile(rf"{_ENDING}(?: on| in)? $", re.IGNORECASE)
_BOUND = re.compile(r"\b(?:before|after) $", re.IGNORECASE)
_SEASON = re.compile(r"\b(\d\d)(\d\d)[-–/](\d\d)\b(?![-/])")
_UNTIL = re.compile(r" ?(?:to|until|till|through|[-–]) ?")


def grade_date(answer: str, wanted: Dated, question: str, accepted_years: Collection[int] = ()) -> Score:
    """It may be more precise than the reference. One that is less precise is a close call, pass or fail.

    Where there are several `accepted_years`, a reply may tell of them together.
    """
    text = tidy(answering_part(answer, scan_dates))
    found = [each for each in scan_dates(text) if not _CUTOFF.search(text[: each.start][-90:])]
    echoes = [each.value for each in scan_dates(question)]
    ends = {second for first, second in itertools.pairwise(found) if _UNTIL.fullmatch(text[first.end : second.start])}
    wants_the_end = bool(_ASKS_FOR_THE_END.search(question))
    if re.search(_ENDING, question, re.IGNORECASE):
        ends |= {each for each in found if _ENDS.search(text[: each.start][-20:])}
    said = choose(
        text,
        found,
        question,
        is_echo=lambda each: each.value in echoes,
        fit=lambda each: (
            _is_as_precise(each, wanted) or bool(each.value[2] and wanted.value[2]),
            wants_the_end and each in ends,
            wants_the_end or each not in ends,
        ),
    )
    if not said:
        by_decade = None if found else _by_its_decade(answer, wanted, question)
        return by_decade or Score(value=0, explanation=f"answered no date in {excerpt(text)}")
    row = _told_with(text, found, said[0])
    if row and _ASKS_FOR_THE_LAST.search(question[-300:]):
        said = row[-1:]
    elif row and len(accepted_years) > 1 and 3 * sum(each.value[0] in accepted_years for each in row) >= len(row):
        right = any(_agree(each, wanted) and _is_as_precise(each, wanted) for each in row)
        return Score(value=right, explanation=f"answered {text[row[0].start : row[-1].end]}", close=right)
    elif len(said) == 1 and is_among_guesses(text, said[0], question):
        return Score(value=0, explanation=f"answered {excerpt(text)} (hedged)")
    only_year = bool(re.search(r"\b(?:what|which) year\b", question, re.IGNORECASE))
    is_vague = not _is_as_precise(said[0], wanted) and not (only_year and said[0].value[0])
    right = all(_agree(each, wanted) for each in said) and (not is_vague or _will_do(said[0], wanted, question))
    if right:
        alike = [each for each in found if _is_as_precise(each, wanted) and each.value not in echoes]
        is_a_bound = _BOUND.search(text[: said[0].start][-12:]) is not None
        unsure = is_vague or is_a_bound or has_a_neighbour(text, said[0], alike)
    else:
        unsure = len(said) == 1 and any(_agree(each, wanted) for each in found)
    unsure = unsure or _is_in_a_season(wanted, text)
    return Score(value=right, explanation=f"answered {' or '.join(map(str, said[:5]))}", close=unsure)


def _by_its_decade(answer: str, wanted: Dated, question: str) -> Score | None:
    year, month, _ = wanted.value
    if not year or month or year >= DECADES_BEFORE or _ASKS_EXACTLY.search(question[-300:]):
        return None
    return grade_decade_for_a_year(answer, year, question)


def _told_with(text: str, found: list[Dated], said: Dated) -> list[Dated]:
    """All of "won in 1977, 1984 and 2019", where the reply says that each is so."""
    rows = [[found[0]]]
    for first, second in itertools.pairwise(found):
        is_later = (first.value[0] or 0) < (second.value[0] or 0)
        if is_later and text[first.end : second.start] in (", ", " and ", ", and "):
            rows[-1].append(second)
        else:
            rows.append([second])
    row = next(each for each in rows if said in each)
    is_told = len(row) > 1 and "and" in text[row[-2].end : row[-1].start] and text[row[-1].end :][:1] in ".,;"
    return row if is_told and text[: row[0].start].endswith((" in ", " on ")) and not UNSURE.search(text) else []


def _is_in_a_season(wanted: Dated, text: str) -> bool:
    """Whether it is a year at either end of a span such as 1997-98, which names two."""
    years = {int(century + year) for century, *ends in _SEASON.findall(text) if ends[0] < ends[1] for year in ends}
    return wanted.value[0] in years and not wanted.value[1]


def _will_do(vague: Dated, wanted: Dated, question: str) -> bool:
    """A day without its year; or, to a plain "when", the year or the month of a day that is long past."""
    if (year := vague.value[0]) is None:
        return wanted.value[2] is not None
    return (
        year < RECENT_FROM and str(year) not in question and not re.search(r"\b(?:date|day|month)\b", question.lower())
    )


def _is_as_precise(said: Dated, wanted: Dated) -> bool:
    return all(given or not needed for given, needed in zip(said.value, wanted.value, strict=True))


def _agree(said: Dated, wanted: Dated) -> bool:
    shared = [given == needed for given, needed in zip(said.value, wanted.value, strict=True) if given and needed]
    return bool(shared) and all(shared)
