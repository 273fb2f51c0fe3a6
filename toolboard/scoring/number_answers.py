"""Grades an answer whose reference is a number or a quantity."""

import itertools
import re
from dataclasses import replace

from toolboard.records import Score
from toolboard.scoring.candidates import choose, has_a_neighbour, is_among_guesses
from toolboard.scoring.committed import CONCLUSION, RETRACTION, marked_answer, sentences
from toolboard.scoring.dates import scan_dates
from toolboard.scoring.number_words import spelled_fractions, spelled_numbers
from toolboard.scoring.numbers import Stated, is_close, numbers_in, plain_figures, rounds_to, scan, show
from toolboard.scoring.quantities import Quantity, is_measure, unit_of, units_in
from toolboard.text import excerpt

_OPERATOR = r"(?:[-+×÷/^x]|\*\*?|\\times|\\cdot|\\div)"
_BETWEEN_OPERANDS = re.compile(rf"[%)]*(?:(?: [a-z/]+)? {_OPERATOR} |(?![-–]){_OPERATOR})[({{$]*")
_IN_WORDS = re.compile(r" (?:plus|minus|times|(?:divided|multiplied) by|to the power of) \$?")
_OPERATION = re.compile(
    r"\b(?:adding|subtracting|multiplying|dividing|raising|the (?:sum|product|quotient|division|difference)"
    r" (?:of|between)) [$€£*]*$",
    re.IGNORECASE,
)
_AND_ITS_OTHER = re.compile(r"\** (?:and|by|to|from|with) [$€£*]*")
_RANGE = re.compile(r" ?(?:-|–|to) ?[$€£]?")
_NOT_A_RESULT_AFTER = re.compile(r"\s*(?:decimal|significant|d\.?p\b|s\.?f\b)", re.IGNORECASE)
_NOT_A_RESULT_BEFORE = re.compile(
    r"(?:\w\([^()]*|\bstep |(?<=\w)\^\{?|(?<=[\w.])\[|\bthe (?:sine|cosine|logarithm|negation|\w+ root) of )$",
    re.IGNORECASE,
)
_LIST_LABEL = re.compile(r"^[ *#]*([0-9]{1,2})[.)] +(?=\S)", re.MULTILINE)
_ROUGHLY = re.compile(r"(?:\b(?:about|approx\w*|around|roughly|nearly|almost|rounded)\b|[≈~])[^0-9]{0,12}$", re.I)
_BOUND = re.compile(r"(?:\b(?:more|less|fewer|greater) than|<|[\w:] >|(?:^|[\s(])\w?>(?! ))[ $€£]*$", re.IGNORECASE)
"""Not the > of an arrow, a tag or a quotation."""
_GROUNDS = re.compile(r",? \(?(?:because|since)\b|, as\b| \((?=[^()]*=)", re.IGNORECASE)
_NONE = re.compile(r"\W*(?:there (?:are|were) )?(none)\b(?! of)", re.IGNORECASE)
_LIMIT = re.compile(r"\bat (?:least|most)[ $€£]*$", re.IGNORECASE)
_FACTOR = re.compile(r"\b(?:half|twice|thrice|double|triple|times as|thirds?)\b", re.IGNORECASE)
_COUNTED = re.compile(r"\b(?:how many|number of(?!.*how many)) (\w+(?: \w+)?)|\bin (\w+s)\W*$", re.IGNORECASE)
_NOUN = re.compile(r"(?: (?!(?:of|and|or|per|in|to|for)\b)[^\W\d]+){1,2}")
_WHEN = ("in", "for")
_COMPARATIVE = r"(?:\w+ )?(?:more|less|fewer|(?:high|low|larg|small|bigg|great|long|short|tall|old|young)er)\b"
_ASKS_FOR_A_GAP = re.compile(rf"\bhow (?:much|many) {_COMPARATIVE}|\bby how m|\bdifference (?:between|in)\b", re.I)
_GAP_BEFORE = re.compile(r"\b(?:(?:difference|gap)(?: of|:|(?: [\w']+){0,9} (?:is|was))|by) [$€£*]*$", re.IGNORECASE)
_GAP_AFTER = re.compile(rf"[%*]* {_COMPARATIVE}")


def grade_number(answer: str, wanted: Quantity, question: str, tolerance: float | None = None) -> Score:
    """With a `tolerance`, nothing else is forgiven. Without one, a number may be rounded as people round."""
    text, said = committed_numbers(answer, question, wanted)
    if not said:
        return Score(value=0, explanation=f"answered no number in {excerpt(text)}")
    ends_in_the_gap = _is_the_gap(text, said[0], question) and not text[said[0].end :].strip(" .*\n")
    if len(said) == 1 and not ends_in_the_gap and is_among_guesses(text, said[0], question):
        return Score(value=0, explanation=f"answered {excerpt(text)} (hedged)")
    shown = " or ".join(_show(text, each, wanted) for each in sorted(said, key=lambda each: each.start)[:5])
    # "0.5 or 1/2" is one answer, and so is "6 feet, or 1.8 metres".
    same_kind = [each for each in said if not _is_other_unit(text, each, said[0])]
    fits = [_agrees(text, each, wanted, question, tolerance) for each in same_kind]
    right = all(fit is not False for fit in fits)
    elsewhere = not right and any(is_close(each.value, wanted.number.value) for each in _stated(text))
    opening = "".join(sentences(text.strip())[:1])
    opens_with_it = not _is_worked(opening) and any(is_close(n.value, wanted.number.value) for n in _stated(opening))
    unsure = None in fits if right else len(said) == 1 and (opens_with_it or (elsewhere and not _is_worked(text)))
    if right and not unsure and not _is_worked(text):
        unsure = _is_open_to_doubt(text, said[0], question)
    return Score(value=right, explanation=f"answered {shown}", close=unsure)


def committed_numbers(answer: str, question: str = "", wanted: Quantity | None = None) -> tuple[str, list[Stated]]:
    """The numbers that it commits to, and the text that they stand in. Of `wanted`, only the kind is looked at."""
    whole = plain_figures(answer)
    opening = "".join(sentences(whole.strip())[:1])
    opens_with_it = re.fullmatch(r"\W*[0-9][0-9,./]*\W?(?: [a-z]+)?\W*", opening) and not (
        _LIST_LABEL.match(whole.strip()) and len(_LIST_LABEL.findall(whole)) > 1
    )
    rest = whole.strip()[len(opening) :]
    stands = (
        opens_with_it
        and not RETRACTION.search(whole.strip(), len(opening))
        and not re.match(r"\W*(?:[0-9][0-9.,]*(?: [a-z]+)?\W*(?:\n|$)|or\b|maybe|perhaps)", rest, re.I)
    )
    marked = marked_answer(whole) or (opening if stands else None)
    text = marked if marked and _figures(marked) else whole
    if text is marked:
        first = next((each for each in sentences(marked) if _figures(each)), marked)
        claim = _GROUNDS.split(first, maxsplit=1)[0]
        if claim != first and _stated(claim) and not CONCLUSION.search(marked):
            text = claim
        else:
            text = marked if _is_worked(first) or _offers(marked) else first
    echoes = [*numbers_in(question), *(value for value, *_ in spelled_numbers(question))]
    counted = _COUNTED.search("".join(sentences(question.strip())[-1:])[-300:]) or _COUNTED.search(question[-300:])
    units = {wanted.unit} if wanted and wanted.unit else units_in(counted[1] or counted[2]) if counted else set()
    found = _stated(text) or _in_other_words(text)
    may_be_a_year = wanted is None or 1000 <= wanted.number.value <= 2100
    # In "a bicycle has 2 wheels, and a tricycle has 3", both count wheels.
    verbs = {_word_before(text, each) for each in found if unit_of(text, each) in units} & {"has", "had", "have"}
    in_its_unit = [each for each in found if wanted and is_measure(wanted.unit) and unit_of(text, each) in units]
    states_a_gap = not _is_a_problem(question, echoes) and any(_is_the_gap(text, each, question) for each in found)
    opens_with = [each for each in found[:1] if not echoes and _is_the_whole_count(text, each, units)]
    said = choose(
        text,
        in_its_unit if in_its_unit and not _is_worked(text) and not _offers(text) else found,
        re.sub(r"(?i)\bhow many \w+", "how", question) if text is whole else "",
        is_echo=lambda each: each.value in echoes and (text is whole or each is not found[0]),
        fit=lambda each: (
            not states_a_gap or _is_the_gap(text, each, question),
            each in opens_with
            or unit_of(text, each) in units
            or (not unit_of(text, each) and _word_before(text, each) in verbs),
            may_be_a_year or not _is_year(text, each),
            not text[each.start].isalpha() or each in opens_with,
        ),
        is_worked=_is_worked(text),
        is_a_problem=text is whole
        and (_is_a_problem(question, echoes) or bool(_LIST_LABEL.match(text)))
        and len(sentences(text.strip())) > 1,
    )
    if not may_be_a_year:  # "46 in 1995" is no list of two
        said = [each for each in said if not (_is_year(text, each) and _word_before(text, each) in _WHEN)] or said
    return text, _with_range(text, found, said)


def _is_the_whole_count(text: str, number: Stated, units: set[str]) -> bool:
    """Whether it alone in its sentence counts those things, as in "There are thirteen horizontal stripes."."""
    rest = "".join(sentences(text[number.end :])[:1])
    others = [each for each in _stated(rest) if not _is_year(rest, each)]
    is_alone = not others and not any(_counts_them(text, each, units) for each in _stated(text) if each != number)
    return number.value > 2 and is_alone and _counts_them(text, number, units)


def _counts_them(text: str, number: Stated, units: set[str]) -> bool:
    noun = _NOUN.match(text, number.end)
    return bool(noun and units & units_in(noun[0]))


def _is_the_gap(text: str, number: Stated, question: str) -> bool:
    """Whether the question asks how far two values are apart, and this is said to be that, as in "20 higher"."""
    return bool(_ASKS_FOR_A_GAP.search(question[-300:])) and bool(
        _GAP_BEFORE.search(text[max(0, number.start - 100) : number.start]) or _GAP_AFTER.match(text, number.end)
    )


def _is_a_problem(question: str, given: list[float]) -> bool:
    """Whether it gives numbers to work with, and not only years to look up."""
    amounts = [each for each in given if not 1900 < each < 2100]
    return len(amounts) + len(_FACTOR.findall(question)) > 1


def _is_open_to_doubt(text: str, said: Stated, question: str) -> bool:
    """As "at least 12" is, and one of two sums of money in a sentence."""
    if _LIMIT.search(text[: said.start][-30:]):
        return True
    unit, echoes = unit_of(text, said), numbers_in(question)
    alike = [each for each in _stated(text) if unit_of(text, each) == unit and each.value not in echoes]
    return is_measure(unit) and has_a_neighbour(text, said, alike)


def _figures(text: str) -> list[Stated]:
    figures = scan(text)
    taken = {at for each in figures for at in range(each.start, each.end)}
    spelled = [Stated(value, start, end, 1) for value, start, end in spelled_numbers(text) if start not in taken]
    return sorted(figures + spelled, key=lambda each: each.start)


def _in_other_words(text: str) -> list[Stated]:
    """Words that are too common in working to count beside a figure, such as "half" and "none"."""
    if none := _NONE.match(text):
        return [Stated(0, *none.span(1))]
    return [Stated(*each) for each in spelled_fractions(text)]


def _word_before(text: str, number: Stated) -> str:
    return "".join(text[max(0, number.start - 20) : number.start].split()[-1:])


def _stated(text: str) -> list[Stated]:
    """Not an operand, a call's argument, a step's number, a count of decimal places, or a part of a date."""
    numbers = _figures(text)
    idle = set()
    for first, second in itertools.pairwise(numbers):
        gap = text[first.end : second.start]
        subtracts = gap == "-" and re.match(r"[^.\n]{0,30}=", text[second.end : second.end + 40])
        is_named = _AND_ITS_OTHER.fullmatch(gap) and _OPERATION.search(text[: first.start][-40:])
        if _BETWEEN_OPERANDS.fullmatch(gap) or _IN_WORDS.fullmatch(gap) or subtracts or is_named:
            idle |= {first.start, second.start}
    if len(labels := list(_LIST_LABEL.finditer(text))) > 1:
        idle |= {label.start(1) for label in labels}
    for date in scan_dates(text):
        if date.value[1]:
            idle.update(range(date.start, date.end))
    return [
        each
        for each in numbers
        if each.start not in idle
        and not _NOT_A_RESULT_AFTER.match(text, each.end)
        and not _NOT_A_RESULT_BEFORE.search(text[max(0, each.start - 40) : each.start])
    ]


def _offers(text: str) -> bool:
    undated = re.sub(r"\b[A-Z][a-z]+ [0-9]{1,2}, [12][0-9]{3}\b", "", text)
    return bool(re.search(r"\b(?:or|maybe|perhaps)\b|[0-9], [0-9]", undated, re.IGNORECASE))


def _is_year(text: str, number: Stated) -> bool:
    return bool(re.fullmatch(r"1[5-9][0-9]{2}|20[0-9]{2}", text[number.start : number.end]))


def _is_worked(text: str) -> bool:
    return bool(re.search(r"[=≈][\s$€£*\\(]*-?[0-9.]|\bstep [0-9]", text, re.IGNORECASE))


def _with_range(text: str, found: list[Stated], said: list[Stated]) -> list[Stated]:
    """A range, "5 to 9" or "between 5 and 9", is a hedge. "From 5 to 9" is a change."""
    for first, second in itertools.pairwise(found):
        if said and said[0] in (first, second):
            gap, before = text[first.end : second.start], text[: first.start][-12:].lower().rstrip(" $€£")
            if (gap.rstrip("$€£") == " and " and before.endswith("between")) or (
                _RANGE.fullmatch(gap) and not before.endswith("from")
            ):
                return [first, second]
    return said


def _is_other_unit(text: str, number: Stated, first: Stated) -> bool:
    units = {unit_of(text, number), unit_of(text, first)}
    return len(units) == 2 and (all(map(is_measure, units)) or "%" in units)


def _agrees(text: str, said: Stated, wanted: Quantity, question: str, tolerance: float | None) -> bool | None:
    """None is a yes that a person should check."""
    before, unit, exact = text[: said.start][-30:], unit_of(text, said), wanted.number
    if unit == "dozen" != wanted.unit and "dozen" not in question:
        said = _scaled(said, 12)
    if _BOUND.search(before) or (is_measure(unit) and is_measure(wanted.unit) and unit != wanted.unit):
        return False
    if tolerance is not None:
        return abs(said.value - exact.value) <= max(tolerance * (1 + 1e-6), abs(exact.value) * 1e-15)
    readings = [said]
    if unit == "%" and not wanted.unit and abs(exact.value) < 1 and not re.search("percent|%", question):
        readings = [_scaled(said, 0.01)]
    elif wanted.unit == "%" and not unit and abs(said.value) < 1:
        readings.append(_scaled(said, 100))
    if said.scale > 1 and re.search(r"\b(?:thousand|[mb]illion)s?\b", question):  # "in millions"
        readings.append(_scaled(said, 1 / said.scale))
    if any(is_close(each.value, exact.value) for each in readings):
        return True if unit == wanted.unit or not (unit and wanted.unit) else None
    is_whole = float(exact.value).is_integer()
    for each in readings:
        if each.scale > 1 or not is_whole or (each.step > 1 and unit != "%"):
            if rounds_to(exact.value, each, 3):
                return True
            if rounds_to(exact.value, each, 2) and (each.step <= 0.01 or each.scale > 1 or _ROUGHLY.search(before)):
                return True
            if rounds_to(exact.value, each, 2) and exact.step < each.step / 500:
                return None
        # The reference may be the rounded one.
        if (exact.scale > 1 or not is_whole) and rounds_to(each.value, exact, 2 if exact.step != 0.1 else 3):
            return True if rounds_to(each.value, exact, 3) else None
        if wanted.is_rough and rounds_to(each.value, _without_zeros(exact), 2):
            return None
    return False


def _without_zeros(number: Stated) -> Stated:
    """1,500 and 2,000 as counts of hundreds: two digits are always meant."""
    digits = str(abs(int(number.value)))
    zeros = len(digits[2:]) - len(digits[2:].rstrip("0"))
    return replace(number, step=10**zeros) if number.step == 1 else number


def _scaled(number: Stated, factor: float) -> Stated:
    return Stated(number.value * factor, number.start, number.end, number.step * factor)


def _show(text: str, number: Stated, wanted: Quantity) -> str:
    unit = unit_of(text, number)
    if unit in ("$", "€", "£", "¥") and wanted.unit:
        return f"{unit}{show(number.value)}"
    if unit == "%":
        return f"{show(number.value)}%"
    return f"{show(number.value)} {unit}" if unit and wanted.unit else show(number.value)
