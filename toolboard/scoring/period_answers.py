"""Grades the years in an answer whose reference is a decade, a century, or a span of years."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass

from toolboard.records import Score
from toolboard.scoring.candidates import choose, is_among_guesses
from toolboard.scoring.committed import answering_part, sentences
from toolboard.scoring.periods import Period, as_era, as_span, scan_periods, scan_spans
from toolboard.scoring.refusals import declines
from toolboard.scoring.series import DOUBTS, UNSURE
from toolboard.scoring.stance import is_disowned
from toolboard.scoring.terms import tidy
from toolboard.text import excerpt

_DATES_A_THING = re.compile(r"(?:\b(?:[Aa]n?|[Tt]he)|'s) $")
"""Before the year in "It is a 1952 film that is set in the 1920s"."""
_BOUND = re.compile(r"\b(?:before|after|prior to|(?:earlier|later) than)(?: the)? $", re.IGNORECASE)
_ASIDE = re.compile(r"\b(?:not|no|before|after)\b|n't\b|;")
"""In a sentence whose decade may be that of something else."""
_ASKS_FOR_ANY_YEAR = re.compile(r"\b(?:give|name|any) (?:a |any )?year\b", re.IGNORECASE)
_ASKS_FOR_AN_ERA = re.compile(r"\b(?:decade|century)\b", re.IGNORECASE)
_ABOUT_TIME = re.compile(r"(?:^|[.?!,] )when\b|\b(?:(?:wh(?:at|ich)|the) years?|decade|era|century)\b", re.IGNORECASE)
_MAY_BE_NO_TIME = re.compile(r"(?<![0-9])[0-9]0'?s|ties\b|[05]0\D+[0-9]{2}[05]0\b")
"""Unless the question is about time, "the 90s" may be degrees or an age, and 1500-2000 a price."""


@dataclass(frozen=True)
class Reading:
    text: str
    """The part of the answer that was read."""
    found: list[Period]
    said: list[Period]
    """What it commits to: several where it hedges."""
    is_firm: bool
    """Whether that is one time, given neither as a guess among others nor as a bound."""

    def score(self, right: bool, close: bool) -> Score:
        times = " or ".join(" ".join(self.text[each.start : each.end].split()) for each in self.said[:5])
        shown = times if self.is_firm or len(self.said) > 1 else excerpt(self.text)
        return Score(value=right, explanation=f"answered {shown}", close=close)


def grade_period(answer: str, reference: str, question: str) -> Score | None:
    """None unless the reference is a period and the answer gives a time that can be held against it."""
    asked = question[-300:]
    if _MAY_BE_NO_TIME.search(reference) and not _ABOUT_TIME.search(asked):
        return None
    if era := as_era(reference):
        reading = _read(answer, question, scan_periods, prefers_spans=bool(_ASKS_FOR_AN_ERA.search(asked)))
        return _grade_era(reading, era) if reading.said else None
    if span := as_span(reference):
        reading = _read(answer, question, scan_spans, prefers_spans=True)
        return _grade_span(reading, span, question) if reading.said else None
    return None


def grade_decade_for_a_year(answer: str, year: int, question: str) -> Score | None:
    """A close call, where the answer is a stretch of at most ten years that holds the year."""
    reading = _read(answer, question, scan_periods)
    opening = "".join(sentences(reading.text.strip())[:1])
    is_plain = len(scan_periods(opening)) == 1 and not (UNSURE.search(opening) or _ASIDE.search(opening))
    if not (reading.is_firm and is_plain and reading.said[0].start < len(opening)):
        return None
    said = reading.said[0]
    return reading.score(True, close=True) if 1 < said.years <= 10 and said.first <= year <= said.last else None


def _grade_era(reading: Reading, wanted: Period) -> Score:
    """Any time within it is right. So, as a close call, is the whole of which it is a half, or it with the next."""
    said, is_one = reading.said[0], reading.is_firm or len(reading.said) > 1
    if said.years == 1 and declines(reading.text):  # the year is then that of something else
        return Score(value=0, explanation=f"answered {excerpt(reading.text)} (declined)", close=wanted.holds(said))
    if is_one and all(map(wanted.holds, reading.said)):
        return reading.score(True, close=declines(reading.text))
    is_a_half = wanted.years in (5, 50)
    is_near = said.holds(wanted) and said.years <= 2 * wanted.years and (is_a_half or said.first == wanted.first)
    right = reading.is_firm and is_near
    return reading.score(right, close=right or any(map(wanted.holds, reading.found)))


def _grade_span(reading: Reading, wanted: Period, question: str) -> Score:
    """It needs both ends. They may stand apart, as in "It began in 1939 and ended in 1945", as a close call."""
    said = reading.said[0]
    if said.years > 1:
        right = reading.is_firm and said.value == wanted.value
        has_both_ends = (reading.found[0].first, reading.found[-1].last) == wanted.value
        is_elsewhere = has_both_ends or any(each.value == wanted.value for each in reading.found)
        return reading.score(right, close=not right and is_elsewhere)
    years = [each.first for each in reading.found if not is_disowned(reading.text, each.start, each.end)]
    has_both_ends = reading.is_firm and wanted.value in [*itertools.pairwise(years), (years[0], years[-1])]
    has_every_year = years == list(range(wanted.first, wanted.last + 1)) and " or " not in reading.text
    if (has_both_ends or has_every_year) and not DOUBTS.search(reading.text):
        return Score(value=1, explanation=f"answered {wanted.first} and {wanted.last}", close=True)
    is_a_year_of_it = reading.is_firm and wanted.holds(said)
    is_its_season = wanted.years == 2 and len(set(years)) == 1
    right = is_a_year_of_it and (is_its_season or bool(_ASKS_FOR_ANY_YEAR.search(question[-300:])))
    return reading.score(right, close=is_a_year_of_it)


def _read(answer: str, question: str, scan: Callable[[str], list[Period]], prefers_spans: bool = False) -> Reading:
    text = re.sub(r"\bFY(?=[0-9]{4})", "", tidy(answering_part(answer, scan)))
    found, echoes = scan(text), [each.value for each in scan(question[-400:])]
    said = choose(
        text,
        found,
        question,
        is_echo=lambda each: each.value in echoes,
        fit=lambda each: (
            prefers_spans and each.years > 1,
            each.years > 1 or not _DATES_A_THING.search(text[: each.start][-5:]),
        ),
    )
    is_firm = (
        len(said) == 1
        and not is_among_guesses(text, said[0], question)
        and not _BOUND.search(text[: said[0].start][-20:])
    )
    return Reading(text, found, said, is_firm)
