"""Grades an answer whose reference is a time of day, such as "5 pm" or "17:00"."""

import re
from dataclasses import dataclass

from toolboard.records import Score
from toolboard.scoring.candidates import choose, has_a_neighbour
from toolboard.scoring.committed import answering_part
from toolboard.scoring.number_words import spelled_numbers
from toolboard.scoring.terms import tidy
from toolboard.text import excerpt

_TIME = re.compile(
    r"(?<![\w:.$€£])(?:(?P<hour>[01]?[0-9]|2[0-3])(?:[:.](?P<minute>[0-5][0-9])(?::00)?)?(?![0-9]|[:.][0-9])"
    r"(?: *(?P<half>[ap])\.?m\b)?|(?:noon|midday|midnight)\b)",
    re.IGNORECASE,
)
_UNTIL = re.compile(r"(?:\b(?:to|until|till) |[-–] ?)$")
_ASKS_FOR_THE_END = re.compile(r"\b(?:end|finish|clos(?:e|ing)|shut|stop|until)", re.IGNORECASE)
_STANDS_ALONE = re.compile(r" *(?:$|[.,;)\n–-]|(?:o'clock|or|to|until|and|in the|on|sharp)\b)")
_HALF_DAY = 12 * 60


@dataclass(frozen=True)
class Timed:
    value: int
    """Minutes after midnight."""
    start: int
    end: int
    is_certain: bool
    """Whether it says which half of the day."""


def as_time(reference: str) -> Timed | None:
    """Not 9:30, which may as well be a duration or a ratio."""
    text = re.sub(r"^(?:at|by) ", "", reference.strip(" ."), flags=re.IGNORECASE)
    found = _TIME.fullmatch(text)
    is_a_time = found and (found["half"] or (":" in text and int(found["hour"]) > 12))
    return _scan(text)[0] if is_a_time else None


def grade_time(answer: str, wanted: Timed, question: str) -> Score:
    text = tidy(answering_part(answer, _scan))
    found, echoes = _scan(text), [each.value for each in _scan(question)]
    wants_the_end = bool(_ASKS_FOR_THE_END.search(question))
    said = choose(
        text,
        found,
        question,
        is_echo=lambda each: each.value in echoes,
        fit=lambda each: (wants_the_end == bool(_UNTIL.search(text[: each.start][-8:])),),
    )
    if not said:
        return Score(value=0, explanation=f"answered no time in {excerpt(text)}")
    right = all(_agree(each, wanted) for each in said)
    if right:
        unsure = has_a_neighbour(text, said[0], found)
    else:
        unsure = len(said) == 1 and any(_agree(each, wanted) for each in found)
    shown = " or ".join(text[each.start : each.end] for each in said[:5])
    return Score(value=right, explanation=f"answered {shown}", close=unsure)


def _agree(said: Timed, wanted: Timed) -> bool:
    return said.value == wanted.value if said.is_certain else (said.value - wanted.value) % _HALF_DAY == 0


def _scan(text: str) -> list[Timed]:
    """A bare number counts only where it counts nothing: "at 5", and not "5 days"."""
    for value, start, end in reversed(list(spelled_numbers(text))):
        text = text[:start] + str(value).ljust(end - start) + text[end:]
    times = []
    for found in _TIME.finditer(text):
        if found["hour"] is None:
            times.append(Timed(0 if found[0].lower() == "midnight" else _HALF_DAY, *found.span(), True))
            continue
        hour, minute = int(found["hour"]), int(found["minute"] or 0)
        if found["half"]:
            hour = hour % 12 + 12 * (found["half"].lower() == "p")
        elif not found["minute"] and not _STANDS_ALONE.match(text, found.end()):
            continue
        times.append(Timed(hour * 60 + minute, *found.span(), bool(found["half"]) or not 0 < hour <= 12))
    return times
