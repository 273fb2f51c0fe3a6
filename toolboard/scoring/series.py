"""Finds what stands in one row with a mention, joined to it by commas, "and", "or" or line breaks."""

import itertools
import re
from dataclasses import dataclass

from toolboard.scoring.committed import SENTENCE_END
from toolboard.scoring.terms import key_terms

Span = tuple[int, int]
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
DOUBTS = re.compile(
    rf"\b(?:either|{DOUBT}|(?:could|might) be|(?:^|is )one of(?! the)|candidates?"
    r"|possibilit(?:y|ies)|answers|options|not sure"
    r"|guess(?:es)?)\b",
    re.IGNORECASE,
)
UNSURE = re.compile(
    rf"{DOUBTS.pattern}|\b(?:possibl|probabl|likely|choices|contenders|suspects|could|might|(?-i:may)\b|unsure|uncertain"
    r"|unclear|one of|picks|potential|plausibl|no idea|hard to|comes? to mind)"
    r"|(?:n't|not) (?:know|find|say|tell|recall|remember|certain)",
    re.IGNORECASE,
)
"""Wider than `DOUBTS`, which alone makes a hedge. A reply that has one of these gets no benefit of the doubt."""
_DESCRIBES = re.compile(r"(?:such as|as seen|not|like|including|with|which|who|whose) ")
_INTRODUCTION = re.compile(r".*(?::(?![0-9])|\b(?:is|was|are|were|be|it's)\b)", re.IGNORECASE | re.DOTALL)
GOES_ON = re.compile(
    r"(?:with|in|on|at|by|as|for|from|to|not|then|but|so|also|aka|which|who|whose|where|when|while|though|although"
    r"|such|like|above|below|after|before|among|because|especially|specifically|including|now"
    r"|he|she|it|they|the|an?|[a-z]+ed)\b"
)
_VERB = re.compile(r"\b(?:is|was|are|were)\b")
_LONGEST_ITEM = 12


@dataclass(frozen=True)
class Item:
    text: str
    joint: str
    """What joins it to its neighbour on the side of the mention."""

    @property
    def is_alternative(self) -> bool:
        return _offers_another(self.joint)


@dataclass(frozen=True)
class Series:
    """What stands in one row with a mention."""

    lead: str
    items: list[Item]
    is_whole: bool
    """Whether the sentence is nothing but the row, and perhaps a lead-in such as "It is"."""

    @property
    def joints(self) -> str:
        return " ".join(item.joint for item in self.items)


def series_around(answer: str, span: Span) -> Series:
    text = _HERE.join(side.replace(_HERE, " ") for side in (answer[: span[0]][-600:], answer[span[1] :][:600]))
    parts = _JOINT.split(re.sub(r" ?\([^()\0]*\)|[\"“”]", "", text))
    at = next(at for at, part in enumerate(parts) if _HERE in part)
    before, _, after = parts[at].partition(_HERE)
    mention = answer[span[0] : span[1]]
    row = parts[at + 1 :] if UNSURE.search(text) else _until_it_goes_on(parts[at + 1 :], before, mention)
    right, ends = _walk(row, after)
    before = re.sub(r"\b[Aa] $", "", before)  # with its noun cut off, it would count as a letter
    if introduced := _INTRODUCTION.match(before):
        left: list[Item] = []
        opens, lead = not key_terms(before[introduced.end() :]), before
    else:
        left, opens = _walk(parts[:at][::-1], before, backwards=True)
        lead = "".join(parts[: at - 2 * len(left) + 1]).partition(_HERE)[0]
        lead = lead[: lead.rfind(left[-1].text)] if left else lead
    lead = lead[-80:] if DOUBTS.search(lead[-80:]) else SENTENCE_END.split(lead)[-1]
    if right and [item.joint for item in left + right] == [", or ", ", "] and re.match("[a-z]+ ", right[-1].text):
        right.pop()  # the sentence goes on, as in "Lactose, or milk sugar, tastes sweet"
    if row != parts[at + 1 :]:
        ends = ends and all(_is_like(item.text, mention) for item in left + right)
    place = re.search(r"\b(?:in|at|from|near) ", left[-1].text) if left else None
    return Series(lead + (place[0] if place else ""), left + right, opens and ends)


def _until_it_goes_on(parts: list[str], before: str, mention: str) -> list[str]:
    """Candidates are alike. The row ends where a comma brings in a description, as in "Ann Lee, a poet and painter"."""
    own = before.lower().split()[-2:]
    is_a_name = mention.split()[-1][0].isupper() and bool(before.strip() or " " in mention)
    for at in range(0, len(parts) - 1, 2):
        joint, words = parts[at].strip(), parts[at + 1].split()
        opening = "".join(words[:1])
        if joint != "," or opening in own or len(words) < 2:
            continue
        if opening in ("a", "an", "the"):
            describes = is_a_name and not (len(words) < 4 and words[-1].istitle())
        else:
            describes = bool(GOES_ON.match(opening)) or (is_a_name and opening.islower())
        later = itertools.takewhile(_is_inside, parts[at + 2 :: 2])
        offers = [each for each in later if _offers_another(each)]
        if _DESCRIBES.match(parts[at + 1]):  # a bare "or" is its own, as in "such as ice or iodine"
            offers = [each for each in offers if each.strip() != "or"]
        if describes and not offers:
            return parts[:at]
    return parts


def _offers_another(joint: str) -> bool:
    return bool(re.search(rf"\bor\b|{DOUBT}", joint, re.IGNORECASE))


def _is_inside(joint: str) -> bool:
    """Of a sentence, or of the alternative that follows one."""
    return _offers_another(joint) or not SENTENCE_END.fullmatch(joint)


def _is_like(item: str, mention: str) -> bool:
    return item[0].isupper() == mention[0].isupper() and not GOES_ON.match(item.lower().removeprefix("the "))


def _walk(parts: list[str], rest: str, backwards: bool = False) -> tuple[list[Item], bool]:
    """The items on one side, nearest first, and whether they reach the sentence's edge or its lead-in.

    `parts` alternate between joints and what they join. `rest` is what lies between the mention and the first joint.
    """
    items: list[Item] = []
    spare, is_phrase = key_terms(rest), re.search(r"\b(?:by|to|for|with|via)\b|^[ -][a-z]+ed [a-z]", rest)
    for joint, part in zip(parts[::2], parts[1::2], strict=False):
        item = Item(part.strip(" .'"), joint)
        if spare and not items and (len(spare) > 2 or is_phrase or not item.is_alternative):
            return items, False
        if not item.text or (not item.is_alternative and re.search(r"[.?!。]", joint) and "\n" not in joint[:1]):
            break
        if backwards and (introduced := _INTRODUCTION.match(item.text)):
            tail = item.text[introduced.end() :].strip()
            return ([*items, Item(tail, joint)] if tail else items), not _has_a_verb(tail)
        if _VERB.search(item.text) or len(part.split()) > _LONGEST_ITEM or _has_a_verb(item.text):
            return ([*items, item] if item.is_alternative else items), False
        items.append(item)
    return items, bool(items) or not spare


def _has_a_verb(text: str) -> bool:
    """As far as can be told without a parser: a past form with more after it, or many small words."""
    return bool(re.search(r"\b[a-z]{2,}ed (?:by|in|on|to|for|at|near|from|with|the|an?|[A-Z])", text)) or (
        sum(word.islower() for word in text.split()) > 5
    )
