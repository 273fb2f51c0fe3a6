"""Tells an answer from a hedge or a list of candidates, which would be right whatever the reference was."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from toolboard.scoring.committed import SENTENCE_END
from toolboard.scoring.terms import key_terms

Span = tuple[int, int]
Offer = Literal["hedged", "listed", "perhaps"]
"""`perhaps` is where the two may be names of one thing, as in "table salt, or halite"."""

DOUBT = (
    r"(?:maybe|perhaps|possibly|alternatively|(?:some|others) say|(?:it |that |this )(?:could|might|may)"
    r"(?: also| well)? be)"
)

_HERE = "\0"
_JOINT = re.compile(
    rf"((?:[,;.?!]*\s*(?:\b(?:and/or|or else|or|(?:but |though |and )?{DOUBT})\b,?\s*))+"
    r"|(?:\s*(?:[;|]|,(?![0-9]{3})|\n[ \t]*(?:[-*•]|\(?[0-9A-Za-z]{1,2}[.)](?= ))?| / |(?<=\0)/|/(?=\0)))+\s*(?:and\b)?"
    rf"| and |(?-i:{SENTENCE_END.pattern}))",
    re.IGNORECASE,
)
_DOUBTS = re.compile(
    rf"\b(?:either|{DOUBT}|(?:could|might) be|(?:^|is )one of(?! the)|candidates?"
    r"|possibilit(?:y|ies)|answers|options|not sure"
    r"|guess(?:es)?)\b",
    re.IGNORECASE,
)
_INTRODUCTION = re.compile(r".*(?::(?![0-9])|\b(?:is|was|are|were|be|it's)\b)", re.IGNORECASE | re.DOTALL)
_GOES_ON = re.compile(
    r"(?:with|in|on|at|by|as|for|from|to|not|then|but|so|also|aka|which|who|whose|where|when|while|though|although"
    r"|because|especially|specifically|including|now|he|she|it|they|the|an?|[a-z]+ed)\b"
)
_APPOSITION = re.compile(r", an? [^,]+ and (?!an? |the )")
"""After a name, as in "Ann Lee, a Welsh painter and poet"."""
_OTHER_NAME = re.compile(r"\b(?:known as|called|referred to as|termed|stands for|means|simply|short for)\b", re.I)
_ASKS_FOR_SEVERAL = re.compile(
    r"\b(?:(?:what|who|which) (?:are|were) (?!you|they|we)|(?:name|which|what|give)(?: the)? (?:two|three|four|five|"
    r"some|all)\b|(?:types|kinds|examples) of|cast of|made (?:of|from|up of)|consists? of|ingredients|list all)"
    r"|^(?:how (?:do|can|should) (?:i|you|we)|describe|explain|list)\b"
    r"|\b(?:what|which) (?!(?:is|was|has|does)\b)(?:of the following )?(?:[\w-]+ ){0,2}?[a-z]{3,}(?<![sui])s"
    r" (?:are|were|do|have|can)\b"
    r"|\bwhich (?:(?!is|was|has|does|of)[a-z]+(?:al|an|ern|ish|ese) ){0,2}"
    r"(?-i:[a-z]{3,})(?<![suia])s [a-z]{3,}(?<![sd]) the\b",
    re.IGNORECASE,
)
_VERB = re.compile(r"\b(?:is|was|are|were)\b")
_ACTION = re.compile(r"(?!\w+ly |even|else|rather|just|from|near)(?:use|ask|[a-z]{4,}) (?:the|an?|it|them|us|your) ")
"""Another thing to do, as in "Ask Payroll or open a ticket"."""
_TWO_WAYS = re.compile(r"\b(?:call|phone|email|visit|ask) or (?:call|phone|email|visit|ask) (?:the )?$", re.IGNORECASE)
_LONGEST_ITEM = 12
_SHORT_SENTENCE = 14


@dataclass(frozen=True)
class _Item:
    text: str
    joint: str
    """What joins it to its neighbour on the side of the mention."""

    @property
    def is_alternative(self) -> bool:
        return bool(re.search(rf"\bor\b|{DOUBT}", self.joint, re.IGNORECASE))


@dataclass(frozen=True)
class _Series:
    """What stands in one row with a mention."""

    lead: str
    items: list[_Item]
    is_whole: bool
    """Whether the sentence is nothing but the row, and perhaps a lead-in such as "It is"."""

    @property
    def joints(self) -> str:
        return " ".join(item.joint for item in self.items)


def offers_others(
    answer: str, span: Span, question: str, accepted: Sequence[str], in_words: bool = False
) -> Offer | None:
    """How the mention at `span` is set beside other candidates. What is `accepted`, or was asked about, is not one.

    With `in_words`, nor is anything that opens with a figure.
    """
    series = _series(answer, span)
    own, asked = [set(key_terms(each)) for each in accepted], set(key_terms(question[-400:]))
    others = [item for item in series.items if _is_other(item.text, own, asked)]
    others = [item for item in others if not (in_words and re.match(r"\W*(?:about )?[0-9]", item.text))]
    if not others:
        return "listed" if _is_a_heap(answer, asked.union(*own)) else None
    if _DOUBTS.search(f"{series.lead} {series.joints}"):
        return "hedged" if len(others) == 1 else "listed"
    if any(item.is_alternative for item in series.items):
        return _alternatives(answer, span, series, others)
    if not series.is_whole or _ASKS_FOR_SEVERAL.search(question[-200:]):
        return None  # with a verb of its own, as in "It starred A, B and C", it tells of several and guesses at none
    if re.search("[/|]", series.joints):
        return "listed"
    is_address = len(others) < 4 and re.search(r"\b(?:in|at|from|near)\W*$", series.lead) and "\n" not in series.joints
    describes = set(series.joints) <= {",", " "} and any(_GOES_ON.match(item.text) for item in others)
    is_apposition = answer[span[0]].isupper() and _APPOSITION.match(answer[span[1] :])
    if len(others) > (2 if describes or is_apposition else 1) and not is_address:
        return "listed"
    return "perhaps" if "and" in series.joints and not series.lead.strip() else None


def _alternatives(answer: str, span: Span, series: _Series, others: list[_Item]) -> Offer:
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


def _series(answer: str, span: Span) -> _Series:
    text = _HERE.join(side.replace(_HERE, " ") for side in (answer[: span[0]][-600:], answer[span[1] :][:600]))
    parts = _JOINT.split(re.sub(r" ?\([^()\0]*\)|[\"“”]", "", text))
    at = next(at for at, part in enumerate(parts) if _HERE in part)
    before, _, after = parts[at].partition(_HERE)
    right, ends = _walk(parts[at + 1 :], after)
    if introduced := _INTRODUCTION.match(before):
        left: list[_Item] = []
        opens, lead = not key_terms(before[introduced.end() :]), before
    else:
        left, opens = _walk(parts[:at][::-1], before, backwards=True)
        lead = "".join(parts[: at - 2 * len(left) + 1]).partition(_HERE)[0]
        lead = lead[: lead.rfind(left[-1].text)] if left else lead
    lead = lead[-80:] if _DOUBTS.search(lead[-80:]) else SENTENCE_END.split(lead)[-1]
    if right and [item.joint for item in left + right] == [", or ", ", "] and re.match("[a-z]+ ", right[-1].text):
        right.pop()  # the sentence goes on, as in "Lactose, or milk sugar, tastes sweet"
    place = re.search(r"\b(?:in|at|from|near) ", left[-1].text) if left else None
    return _Series(lead + (place[0] if place else ""), left + right, opens and ends)


def _walk(parts: list[str], rest: str, backwards: bool = False) -> tuple[list[_Item], bool]:
    """The items on one side, nearest first, and whether they reach the sentence's edge or its lead-in.

    `parts` alternate between joints and what they join. `rest` is what lies between the mention and the first joint.
    """
    items: list[_Item] = []
    spare, is_phrase = key_terms(rest), re.search(r"\b(?:by|to|for|with|via)\b|^[ -][a-z]+ed [a-z]", rest)
    for joint, part in zip(parts[::2], parts[1::2], strict=False):
        item = _Item(part.strip(" .'"), joint)
        if spare and not items and (len(spare) > 2 or is_phrase or not item.is_alternative):
            return items, False
        if not item.text or (not item.is_alternative and re.search(r"[.?!。]", joint) and "\n" not in joint[:1]):
            break
        if backwards and (introduced := _INTRODUCTION.match(item.text)):
            tail = item.text[introduced.end() :].strip()
            return ([*items, _Item(tail, joint)] if tail else items), not _has_a_verb(tail)
        if _VERB.search(item.text) or len(part.split()) > _LONGEST_ITEM or _has_a_verb(item.text):
            return ([*items, item] if item.is_alternative else items), False
        items.append(item)
    return items, bool(items) or not spare


def _has_a_verb(text: str) -> bool:
    """As far as can be told without a parser: a past form with more after it, or many small words."""
    return bool(re.search(r"\b[a-z]{2,}ed (?:by|in|on|to|for|at|near|from|with|the|an?|[A-Z])", text)) or (
        sum(word.islower() for word in text.split()) > 5
    )


def _is_other(text: str, own: list[set[str]], asked: set[str]) -> bool:
    said = set(key_terms(text))
    if not said or len(said & asked) > len(said) / 2 or text.lower() in ("so", "more", "less", "later", "earlier"):
        return False
    return not any(each and (each <= said or said <= each) for each in own)


def _is_a_heap(text: str, known: set[str]) -> bool:
    """Names with only spaces between them."""
    if re.search(r"[,:;(\n]| (?:is|was|by) ", text):
        return False
    names = sum(word[0].isupper() and not known.issuperset(key_terms(word)) for word in text.split())
    return names > 3 and names > 0.4 * len(text.split())
