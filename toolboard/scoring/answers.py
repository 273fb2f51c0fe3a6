"""Grades a final answer against a typed reference: a number, yes or no, a name, or a set of names."""

import json
import re
import unicodedata
from collections.abc import Iterable

from pydantic import JsonValue

from toolboard.records import Score, as_text
from toolboard.scoring.numbers import final_numbers, is_close, show

_DENIAL = r"(?:not|no|never|isn t|wasn t|aren t|hasn t|haven t|doesn t|didn t)(?: yet| been| be| a| an| the| in)*"


def grade_answer(answer: str | None, reference: JsonValue, rivals: Iterable[str] = ()) -> Score:
    """`rivals` are the wrong candidates. An answer that names one fails, so listing them all does not pass."""
    expected = f"expected {as_text(reference)}"
    if answer is None or not answer.strip():
        return Score(value=0, explanation=f"gave no answer, {expected}")
    if isinstance(reference, bool):
        right, stated = _yes_or_no(answer) is reference, excerpt(answer)
    elif isinstance(reference, int | float):
        numbers = final_numbers(answer)
        right = len(numbers) == 1 and is_close(numbers[0], reference)
        stated = " or ".join(map(show, numbers)) or f"no number in {excerpt(answer)}"
    elif isinstance(reference, dict):
        right, stated = _json_or_none(answer) == reference, excerpt(answer)
    else:
        wanted = [as_text(item) for item in reference] if isinstance(reference, list) else [as_text(reference)]
        right, stated = _names_exactly(answer, wanted or ["none"], rivals), excerpt(answer)
    return Score(value=right, explanation=f"answered {stated}" + ("" if right else f", {expected}"))


def excerpt(text: str, length: int = 60) -> str:
    flat = " ".join(text.split())
    return f'"{flat[:length]}{"…" * (len(flat) > length)}"'


def words(text: str) -> str:
    """Lower-case words between single spaces. A number keeps its sign and its inner marks, and C++ its pluses."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("−", "-")
    unspaced = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # scripts that put no spaces between words
    letter = rf"(?:(?![{unspaced}])[^\W_]|[\u0300-\u036f\u0900-\u0dff])"
    return " ".join(re.findall(rf"[{unspaced}]|(?:(?<!\w)-(?=\d))?{letter}+(?:(?<=\d)[.,:]\d{letter}*)*(?:\+\+|#)?", text))


def mentions(text: str, phrase: str) -> bool:
    """As whole words. A phrase that has none, such as `%`, need only appear."""
    return f" {words(phrase)} " in f" {words(text)} " if words(phrase) else phrase.strip() in text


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
