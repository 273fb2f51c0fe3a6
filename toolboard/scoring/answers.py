"""Grades a final answer against a typed reference: a number, yes or no, a date, a quantity, or names."""

import json
import re
from collections.abc import Iterable, Sequence
from string import ascii_uppercase

from pydantic import JsonValue

from toolboard.records import Score, as_text
from toolboard.scoring.dates import as_date, dates_in, in_iso_form
from toolboard.scoring.number_words import in_figures
from toolboard.scoring.numbers import final_numbers, is_close, numbers_in, show
from toolboard.scoring.quantities import in_plain_figures, is_quantity, with_unit
from toolboard.text import excerpt, mentions, words

_DENIAL = r"(?:not|no|never|isn t|wasn t|aren t|hasn t|haven t|doesn t|didn t)(?: yet| been| be| a| an| the| in)*"


def grade_answer(answer: str | None, reference: JsonValue, rivals: Iterable[str] = (), question: str = "") -> Score:
    """`rivals` are the wrong candidates: an answer that names one fails, so listing them all does not pass.

    A number or a rival that `question` holds may be repeated freely, as in "47 ferries in 2023".
    """
    rivals = [rival for rival in rivals if not mentions(question, rival)]
    expected = f"expected {show(reference) if isinstance(reference, float) else as_text(reference)}"
    if answer is None or not answer.strip():
        return Score(value=0, explanation=f"gave no answer, {expected}")
    if isinstance(reference, bool):
        right, stated = _yes_or_no(answer) is reference, excerpt(answer)
    elif isinstance(reference, int | float):
        echoes = [each for each in numbers_in(in_figures(question)) if not is_close(each, reference)]
        has_figures = any(each not in echoes for each in numbers_in(answer))
        numbers = final_numbers(answer if has_figures else in_figures(answer), echoes)
        right = len(numbers) == 1 and is_close(numbers[0], reference)
        stated = " or ".join(map(show, numbers)) or f"no number in {excerpt(answer)}"
    elif isinstance(reference, dict):
        right, stated = _json_or_none(answer) == reference, excerpt(answer)
    elif isinstance(reference, str) and (day := as_date(reference)):
        others = [str(each) for each in set(dates_in(answer)) - set(dates_in(question))]
        right, stated = _names_exactly(in_iso_form(answer), [str(day)], others), excerpt(answer)
    elif isinstance(reference, str) and is_quantity(reference):
        said = with_unit(in_plain_figures(answer), reference, question)
        right = _names_exactly(said, [in_plain_figures(reference)], map(in_plain_figures, rivals))
        stated = excerpt(answer)
    else:
        wanted = [as_text(item) for item in reference] if isinstance(reference, list) else [as_text(reference)]
        right, stated = _names_exactly(answer, wanted or ["none"], rivals), excerpt(answer)
    return Score(value=right, explanation=f"answered {stated}" + ("" if right else f", {expected}"))


def grade_choice(answer: str | None, letter: str, choices: Sequence[str]) -> Score:
    """By the one letter that it picks, or else the one option whose text it gives."""
    letters = ascii_uppercase[: len(choices) or 8]
    text = re.sub(r"[*`_]|\\boxed", "", answer or "").strip()
    options = [each for each, choice in zip(letters, choices, strict=False) if _names_exactly(text, [choice], choices)]
    # "A" may be the article, so on its own it counts only where no word follows.
    alone = re.findall(rf"(?<![\w'’°.-])(?!A [a-z](?!s |r ))([{letters}])(?![\w'’+#-])", text.replace("I ", " "))
    named = re.findall(
        rf"(?i:answer|option|choice)(?: is)?:?\s*[({{]?([{letters}])\b(?!,? (?:or|and) \(?[A-Z]\b)", text
    )
    bare = re.fullmatch(rf"\W*([{letters}])\W*", text, re.IGNORECASE)
    picked = sorted({bare[1].upper()} if bare else set(named) if len(set(named)) == 1 else set(alone or options))
    right = picked == [letter]
    said = " or ".join(picked) or f"no option in {excerpt(text)}"
    return Score(value=right, explanation=f"chose {said}" + ("" if right else f", expected {letter}"))


def _names_exactly(answer: str, wanted: list[str], rivals: Iterable[str]) -> bool:
    if not all(mentions(answer, item) for item in wanted):
        return False
    keys = {words(item) for item in wanted} - {""}
    # Longest first, so that "York" is not found in "New York", whichever of the two is wanted.
    rest = f" {words(answer)} "
    for key in sorted(keys | {words(rival) for rival in rivals} - {""}, key=len, reverse=True):
        if key not in keys and f" {key} " in rest:
            return False
        rest = re.sub(rf"(?<= ){re.escape(key)}(?= )", "\0", rest)
    return not re.search(rf" {_DENIAL} \0| or \0|\0 or ", rest)


def _yes_or_no(answer: str) -> bool | None:
    """By the first word, so that "Yes, and it has no nuts" is a yes; otherwise by the only verdict given."""
    text = words(answer)
    verdicts = [word in ("yes", "true") for word in text.split() if word in ("yes", "true", "no", "false")]
    if re.search(r"\b(yes|no|true|false) (or |and )?(yes|no|true|false)$|\b(yes|true) or|\bor (no|false)\b", text):
        return verdicts[0] if len(set(verdicts)) == 1 and " or " not in text else None
    if re.match(r"(yes|true|false)\b|no(?! (idea|information|data|way|answer|tool)\b)\b", text):
        return verdicts[0]
    return verdicts[0] if len(set(verdicts)) == 1 and re.search(r"(?<!not )\b(yes|true|no|false)$", text) else None


def _json_or_none(text: str) -> object:
    try:
        return json.loads(text[text.find("{") : text.rfind("}") + 1])
    except (ValueError, RecursionError):
        return None
