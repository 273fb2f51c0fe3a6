"""Grades a final answer by rule: finds what it commits to, and compares that as the reference's kind demands."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from pydantic import JsonValue

from toolboard.records import Score, as_text
from toolboard.scoring.choices import as_letter, committed_letters, listed_options, offered_words
from toolboard.scoring.committed import without_echo
from toolboard.scoring.date_answers import grade_date
from toolboard.scoring.dates import as_date
from toolboard.scoring.extremes import is_at_the_other_end
from toolboard.scoring.formulas import grade_formula, is_formula
from toolboard.scoring.number_answers import grade_number
from toolboard.scoring.numbers import Stated, plain_figures, scan, show
from toolboard.scoring.period_answers import grade_period
from toolboard.scoring.quantities import Quantity, as_quantity
from toolboard.scoring.text_answers import Meaning, grade_alternative, grade_items, grade_text, is_alternative, is_code
from toolboard.scoring.times import as_time, grade_time
from toolboard.scoring.verdicts import as_verdict, committed_verdict
from toolboard.text import excerpt, mentions

LONGEST_ANSWER = 20_000
"""Characters. Of a longer one, the two ends are read."""

_ASKS_WHEN = re.compile(r"\b(?:when|year|date)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Comparison:
    how: str
    """In a few plain words."""
    grade: Callable[[str], Score] | None
    """None for free text, whose references are graded together."""


@dataclass(frozen=True)
class Key:
    """All that an answer is held against."""

    references: Sequence[JsonValue]
    """Any one is enough."""
    question: str = ""
    prompt: str = ""
    """All that the model was shown, if that is more than the question."""
    rivals: Sequence[str] = ()
    choices: Sequence[str] = ()
    match: str | None = None
    tolerance: float | None = None

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return [_comparison(reference, self) for reference in self.references]

    @cached_property
    def years(self) -> set[int]:
        return {year for each in self.references if (date := as_date(as_text(each))) and (year := date.value[0])}

    @cached_property
    def free_text(self) -> list[str]:
        return [as_text(each) for each, way in zip(self.references, self.comparisons, strict=True) if not way.grade]


def grade_answer(answer: str | None, reference: JsonValue, rivals: Iterable[str] = (), question: str = "") -> Score:
    """`rivals` are the wrong candidates: an answer that names one fails, so listing them all does not pass.

    A number or a rival that `question` holds may be repeated freely, as in "47 ferries in 2023". It needs no model.
    """
    return grade_by_key(answer, Key([reference], question, rivals=list(rivals)))


def grade_by_key(answer: str | None, key: Key, meaning: Meaning | None = None) -> Score:
    """With `meaning`, that decides free text where the rules find nothing against the answer."""
    expected = "expected " + " or ".join(map(_shown, key.references[:3])) + (" or…" if key.references[3:] else "")
    if answer is None or not answer.strip():
        return Score(value=0, explanation=f"gave no answer, {expected}")
    best = _best_score(answer, key, meaning)
    if not best.value and any(answer.strip() == as_text(each).strip() for each in key.references):
        return Score(value=1, explanation=f"answered {excerpt(answer)}")  # a reference may itself hedge
    return best if best.value else best.model_copy(update={"explanation": f"{best.explanation}, {expected}"})


def _best_score(answer: str, key: Key, meaning: Meaning | None) -> Score:
    if key.match != "exact":
        if len(answer) > LONGEST_ANSWER:
            answer = f"{answer[: LONGEST_ANSWER // 2]}\n{answer[-LONGEST_ANSWER // 2 :]}"
        answer = without_echo(answer, key.prompt or key.question, [as_text(each) for each in key.references])
        if not answer.strip():
            return Score(value=0, explanation="only repeated what it was shown")
    scores, free_text = [], []
    for reference, way in zip(map(as_text, key.references), key.comparisons, strict=True):
        if key.match is None and (by_its_years := grade_period(answer, reference, key.question)):
            scores.append(by_its_years)
        elif way.grade:
            scores.append(way.grade(answer))
        else:
            free_text.append(reference)
    if free_text and not any(score.value and not score.close for score in scores):
        scores.append(grade_text(answer, free_text, key.question, key.rivals, meaning))
    # A sure pass before an unsure one, and an unsure failure before a sure one.
    best = max(scores, key=lambda score: (score.value, score.close != bool(score.value)))
    texts = [each for each in map(as_text, key.references) if mentions(answer, each)] if best.value else []
    if texts and key.match is None and all(is_at_the_other_end(answer, each, key.question) for each in texts):
        return Score(value=0, explanation=f"answered {excerpt(answer)} (the opposite of what was asked)", close=True)
    return best


def _comparison(reference: JsonValue, key: Key) -> Comparison:
    text = as_text(reference)
    if key.match == "exact":
        return Comparison("letter for letter", partial(_grade_exactly, text))
    if isinstance(reference, list) or key.match == "contains":
        items = [as_text(each) for each in reference] if isinstance(reference, list) else [text]
        how = "by having every item" if len(items) > 1 else "by its words"
        return Comparison(how, partial(grade_items, items=items or ["none"], question=key.question, rivals=key.rivals))
    if isinstance(reference, dict):
        return Comparison("as JSON", partial(_grade_json, reference))
    options = key.choices or listed_options(key.question)
    if isinstance(reference, str) and (letter := as_letter(text, options)):
        return Comparison("as a choice", partial(_grade_choice, letter, options))
    if (verdict := as_verdict(text)) is not None:
        return Comparison("as yes or no", partial(_grade_verdict, verdict, key.question))
    if key.match is None and (time := as_time(text)):
        return Comparison("as a time of day", partial(grade_time, wanted=time, question=key.question))
    date, quantity = as_date(text), _quantity(reference, key)
    if date and key.match is None and (not quantity or _asks_for_a_year(key.question)):
        grade = partial(grade_date, wanted=date, question=key.question, accepted_years=key.years)
        return Comparison("as a date", grade)
    if quantity:
        how = "as a number" if key.tolerance is None else f"as a number, within {show(key.tolerance)}"
        return Comparison(how, partial(grade_number, wanted=quantity, question=key.question, tolerance=key.tolerance))
    if is_alternative(text, offered := offered_words(key.question), key.question):
        return Comparison(
            "as a choice", partial(grade_alternative, reference=text, offered=offered, question=key.question)
        )
    if is_formula(text):
        return Comparison("as a formula", partial(grade_formula, text))
    if is_code(text):
        return Comparison("by its words", partial(grade_items, items=[text], question=key.question, rivals=key.rivals))
    return Comparison("by its words", None)


def _quantity(reference: JsonValue, key: Key) -> Quantity | None:
    if isinstance(reference, int | float):
        written = scan(repr(reference))
        return Quantity(written[0] if written else Stated(reference, 0, 0), None)
    if key.match == "numeric" and len(numbers := scan(plain_figures(as_text(reference)))) == 1:
        return Quantity(numbers[0], None)
    return as_quantity(as_text(reference))


def _asks_for_a_year(question: str) -> bool:
    return bool(_ASKS_WHEN.search(question[-300:])) and not re.search(r"\bhow (?:many|much|old|long)\b", question, re.I)


def _shown(reference: JsonValue) -> str:
    text = show(reference) if isinstance(reference, float) else as_text(reference)
    return text if len(text) <= 200 else excerpt(text, 200)


def _grade_exactly(reference: str, answer: str) -> Score:
    right = answer.strip() == reference.strip()
    return Score(value=right, explanation=f"answered {excerpt(answer)}" + ("" if right else ", which must be exact"))


def _grade_json(reference: JsonValue, answer: str) -> Score:
    try:
        right = json.loads(answer[answer.find("{") : answer.rfind("}") + 1]) == reference
    except (ValueError, RecursionError):
        right = False
    return Score(value=right, explanation=f"answered {excerpt(answer)}")


def _grade_choice(letter: str, options: Sequence[str], answer: str) -> Score:
    picked = committed_letters(answer, options)
    said = " or ".join(picked) or f"no option in {excerpt(answer)}"
    # Prose that names several options may pick one by its sense alone.
    unsure = len(picked) > 1 and letter in picked and len(answer.split()) > 6
    return Score(value=picked == [letter], explanation=f"chose {said}", close=unsure)


def _grade_verdict(verdict: bool, question: str, answer: str) -> Score:
    said = committed_verdict(answer, question)
    if said is None:  # it may have answered in other words
        return Score(value=0, explanation=f"answered neither yes nor no in {excerpt(answer)}", close=True)
    return Score(value=said is verdict, explanation=f"answered {as_text(said)}")
