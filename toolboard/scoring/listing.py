"""Tells an answer from a hedge or a list of candidates, which would be right whatever the reference was."""

import re
from collections.abc import Sequence
from typing import Literal

from toolboard.scoring.series import DOUBTS, GOES_ON, UNSURE, Item, Series, Span, series_around
from toolboard.scoring.terms import key_terms

Offer = Literal["hedged", "listed", "perhaps"]
"""`perhaps` is where they may all be true, or be names of one thing, as in "table salt, or halite"."""

_APPOSITION = re.compile(r", an? [^,]+ and (?!an? |the )")
"""After a name, as in "Ann Lee, a Welsh painter and poet"."""
_OTHER_NAME = re.compile(r"\b(?:known as|called|referred to as|termed|stands for|means|simply|short for)\b", re.I)
_ASKS_FOR_SEVERAL = re.compile(
    r"\b(?:(?:what|who|which) (?:are|were) (?!you|they|we)|(?:name|which|what|give)(?: the)? (?:two|three|four|five|"
    r"some|all)\b|(?:types|kinds|examples|cast) of|who (?:star(?:s|red)|acted) in\b"
    r"|made (?:of|from|up of)|consists? of|ingredients|list all)"
    r"|^(?:how (?:do|can|should) (?:i|you|we)|describe|explain|list)\b"
    r"|\b(?:what|which) (?!(?:is|was|has|does)\b)(?:of the following )?(?:[\w-]+ ){0,2}?[a-z]{3,}(?<![sui])s"
    r" (?:are|were|do|have|can)\b"
    r"|\bwhich (?:(?!is|was|has|does|of)[a-z]+(?:al|an|ern|ish|ese) ){0,2}"
    r"(?-i:[a-z]{3,})(?<![suia])s [a-z]{3,}(?<![sd]) the\b",
    re.IGNORECASE,
)
_KEYWORDS_FOR_SEVERAL = re.compile(
    r"(?!.*\b(?:wh(?:at|ich|o|ere|en)|is|was)\b)"
    r"(?:(?:the )?(?:[a-z]+ )?[a-z]{3,}(?<![suia])s (?:of|in|for|[a-z]+(?:ed|en) (?:by|in|on))\b"
    r"|.*\b(?:are|characters|members|locations)\W*$)"
)
"""As typed into a search box: "official languages of switzerland"."""
_ASKS_FOR_ONE = re.compile(
    r"\b(?:(?:what|who|which|where)(?:'s| is| was) (?:the|\w+'s)|name the \w+(?<![^aisu]s)\b"
    r"|(?:which|what) (?!are|were|do|did)\w+(?<![^aisu]s) )",
    re.IGNORECASE,
)
_SEVERAL = re.compile(r"\b(?:are|were|includ(?:e|es|ed|ing)|among them|several|various|made (?:up )?of|by)\b", re.I)
_BESIDE_A_NAME = re.compile(r"\b[a-z]{3,} (?:[a-z]+ )+[A-Z]|[A-Z]\S* [a-z]{4,}\b(?! [A-Z])")
"""Words that make a sentence of a row of names, as in "They fought against Spain"."""
_ACTION = re.compile(r"(?!\w+ly |even|else|rather|just|from|near)(?:use|ask|[a-z]{4,}) (?:the|an?|it|them|us|your) ")
"""Another thing to do, as in "Ask Payroll or open a ticket"."""
_TWO_WAYS = re.compile(r"\b(?:call|phone|email|visit|ask) or (?:call|phone|email|visit|ask) (?:the )?$", re.IGNORECASE)
_SHORT_SENTENCE = 14


def offers_others(
    answer: str, span: Span, question: str, accepted: Sequence[str], in_words: bool = False
) -> Offer | None:
    """How the mention at `span` is set beside other candidates. What is `accepted`, or was asked about, is not one.

    With `in_words`, nor is anything that opens with a figure.
    """
    series = series_around(answer, span)
    own, asked = [set(key_terms(each)) for each in accepted], set(key_terms(question[-400:]))
    others = [item for item in series.items if _is_other(item.text, own, asked)]
    others = [item for item in others if not (in_words and re.match(r"\W*(?:about )?[0-9]", item.text))]
    if not others:
        return "listed" if _is_a_heap(answer, asked.union(*own)) else None
    if DOUBTS.search(f"{series.lead} {series.joints}"):
        return "hedged" if len(others) == 1 else "listed"
    if not UNSURE.search(answer) and _tells_of_several(series, own, answer[span[0] : span[1]], question):
        return "perhaps"
    if any(item.is_alternative for item in series.items):
        return _alternatives(answer, span, series, others)
    if not series.is_whole or _ASKS_FOR_SEVERAL.search(question[-200:]) or _KEYWORDS_FOR_SEVERAL.match(question[:200]):
        return None  # with a verb of its own, as in "It starred A, B and C", it tells of several and guesses at none
    if re.search("[/|]", series.joints):
        return "listed"
    is_address = len(others) < 4 and re.search(r"\b(?:in|at|from|near)\W*$", series.lead) and "\n" not in series.joints
    describes = set(series.joints) <= {",", " "} and any(GOES_ON.match(item.text) for item in others)
    if answer[span[0]].islower() and all(re.match("[Aa]n? ", item.text) for item in others):
        describes = False  # "an anagram, a palindrome, an acronym"
    is_apposition = answer[span[0]].isupper() and _APPOSITION.match(answer[span[1] :])
    if len(others) > (2 if describes or is_apposition else 1) and not is_address:
        return "listed"
    return "perhaps" if "and" in series.joints and not series.lead.strip() else None


def _tells_of_several(series: Series, accepted: list[set[str]], mention: str, question: str) -> bool:
    """Whether a third of them are different accepted answers, or it says in the question's words that all are so."""
    if _ASKS_FOR_ONE.search(question[-200:]) or any(item.is_alternative for item in series.items):
        return False
    said = [set(key_terms(each)) for each in (mention, *(item.text for item in series.items))]
    right = {frozenset(each) for each in said if any(terms and terms <= each for terms in accepted)}
    if len(right) > 1 and len(right) * 3 >= len(said):
        return True
    sentence = " ".join([series.lead, *(item.text for item in series.items)])
    has_a_verb = mention[0].isupper() and any(_BESIDE_A_NAME.search(item.text) for item in series.items)
    asked = set(key_terms(" ".join(filter(str.islower, question[-200:].split()))))
    answers_it = not asked.isdisjoint(key_terms(sentence))
    return "and" in series.joints and answers_it and bool(has_a_verb or _SEVERAL.search(sentence))


def _alternatives(answer: str, span: Span, series: Series, others: list[Item]) -> Offer:
    in_prose = not series.is_whole and len(answer.split()) > _SHORT_SENTENCE
    if in_prose or _OTHER_NAME.search(f"{series.lead[-60:]} {others[0].text}"):
        return "perhaps"
    if all(_ACTION.match(item.text) for item in others) or (
        len(others) == 1 and _TWO_WAYS.search(answer[: span[0]][-30:])
    ):
        return "perhaps"
    if len(series.items) > 1 and not (len(others) == 1 and others[0].is_alternative):
        return "listed"
    is_a_name = answer[span[0]].isupper() and all(word.istitle() for word in others[0].text.split()[:2])
    is_its_symbol = re.fullmatch(r"[A-Z]\w*[0-9]\w*", others[0].text) and answer[span[0] : span[1]].isalpha()
    return "perhaps" if others[0].joint == ", or " and (is_its_symbol or not is_a_name) else "hedged"


def _is_other(text: str, own: list[set[str]], asked: set[str]) -> bool:
    said = set(key_terms(text))
    from_the_question = (said & asked).difference(*own)
    if (
        said <= asked
        or len(from_the_question) > len(said) / 2
        or text.lower() in ("so", "more", "less", "later", "earlier")
    ):
        return False
    return not any(each and (each <= said or said <= each) for each in own)


def _is_a_heap(text: str, known: set[str]) -> bool:
    """Names with only spaces between them."""
    if re.search(r"[,:;(\n]| (?:is|was|by) ", text):
        return False
    names = sum(word[0].isupper() and not known.issuperset(key_terms(word)) for word in text.split())
    return names > 3 and names > 0.4 * len(text.split())
