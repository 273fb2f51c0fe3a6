"""Details that make an answer wrong, however many words it shares with the reference: a figure, or an item."""

import re

from toolboard.scoring.committed import sentences
from toolboard.scoring.number_words import spelled_numbers
from toolboard.scoring.numbers import numbers_in, plain_figures, rounds_to, scan
from toolboard.scoring.phrases import is_name
from toolboard.scoring.quantities import unit_of
from toolboard.scoring.terms import key_terms

_SHORT_REFERENCE = 6
_NOT_EXACT = re.compile(
    r"\b(?:about|around|approx\w*|roughly|nearly|estimated|over|under|than|least|most|up to|within|or|to)\b|[~<>(–-]",
    re.IGNORECASE,
)
_ASKS_FOR_A_COUNT = re.compile(r"\b(?:wh(?:ich|at|o)|name|list|give)(?: (?:are|were|is|the|only))* (\w+) ", re.I)


def has_other_number(answer: str, reference: str, question: str) -> bool:
    if len(reference.split()) > _SHORT_REFERENCE:
        return _ends_in_another_number(answer, reference, question)
    return _has_other_figure(answer, reference)


def _has_other_figure(answer: str, reference: str) -> bool:
    """As "11 years and 263 days" has for "11 years and 302 days": other numbers of a thing, and never the right one."""
    if _NOT_EXACT.search(reference):
        return False
    answer, reference = plain_figures(answer), plain_figures(reference)
    said, spelled = scan(answer), [value for value, *_ in spelled_numbers(answer)]
    return any(
        (unit := unit_of(reference, wanted))
        and any(unit_of(answer, each) == unit for each in said)
        and not any(each.value == wanted.value or rounds_to(wanted.value, each, 2) for each in said)
        and not any(rounds_to(each.value, wanted, 2) for each in said)
        and wanted.value not in spelled
        for wanted in scan(reference)
    )


def _ends_in_another_number(text: str, reference: str, question: str) -> bool:
    """As "the perimeter is 20" does for a reference in prose that ends "so the perimeter is 18 units"."""
    given = set(numbers_in(question))
    wanted, said = (set(numbers_in("".join(sentences(each.strip())[-1:]))) - given for each in (reference, text))
    if len(wanted) != 1 or not said - set(numbers_in(reference)):
        return False
    if any(value in wanted for value, *_ in spelled_numbers(text)):
        return False
    return not any(rounds_to(min(wanted), each, 2) or each.value in wanted for each in scan(plain_figures(text)))


def lacks_an_item(answer: str, reference: str, question: str) -> bool:
    """Whether the question asks for so many names, and the answer has only some of the reference's, and no other."""
    names = [set(key_terms(each)) for each in re.split(r",? and |, ", reference) if is_name(each)]
    counts = [value for each in _ASKS_FOR_A_COUNT.findall(question[-400:]) for value, *_ in spelled_numbers(each)]
    if len(names) < 2 or len(names) not in counts:
        return False
    said, shared = set(key_terms(answer)), set.intersection(*names)
    adds_nothing = said <= {*key_terms(reference), *key_terms(question[-400:])}
    return adds_nothing and any(said.isdisjoint(name - shared or name) for name in names)
