"""Finds the yes or the no that a reply commits to."""

import re

from toolboard.scoring.committed import CONCLUSION, RETRACTION, marked_answer, sentences
from toolboard.scoring.series import UNSURE
from toolboard.scoring.terms import key_terms, root

_VERDICT = re.compile(
    r"(?P<denied>\b(?:not|isn't|never) )?\b(?:(?P<yes>yes|true(?! that .*\bbut\b)|yeah|yep)\b|(?:false|nope)\b"
    # Any other "no" is a determiner, as in "no dairy" and "no doubt".
    r"|no\b(?=[*_\"'”]*\s*(?:$|[^\w\s-]|- |\n|(?:or|and|because|since|as|it|i|we|you|he|she|they|the|there|that|this"
    r"|not|but|yes)\b)))",
    re.IGNORECASE,
)
_SECOND_THOUGHT = re.compile(r"\b(?:wait|actually|i mean|correction|sorry)\W+$", re.IGNORECASE)
_HEDGE = re.compile(
    r"\b(yes|no|true|false)[^\w=]*(?:(?:or|and|maybe|perhaps|possibly|but|also)\W+)*"
    r"(?!\1)(?:yes|no|true|false)\b(?! \w)|\b(?:yes|true) or\b|\bor (?:no|false)\b(?! \w)",
    re.IGNORECASE,
)
_OPERAND = re.compile(r"\W*(?:not \(?)*(?:true|false)\)?(?: (?:and|or) \(?(?:not )*(?:true|false)\b| (?:=|is\b))", re.I)
_YES_OR_NO_QUESTION = re.compile(r"\W*(?:is|are|was|were|do|does|did|can|will|has|have)\b", re.IGNORECASE)
_BARE = re.compile(
    r"\W*(?:(?:it|they|he|she|you|there) (?:certainly |sure )?(?:is|are|was|were|does|do|did|can)(?:n't|'t| ?not)?"
    r"|(?:absolutely|definitely)(?: not)?)(?:[.!]|$)",
    re.IGNORECASE,
)
"""A first sentence such as "They certainly are!" or "Absolutely not."."""
_CLAUSE_END = re.compile(r"[,;:.!\n]\s|\b(?:because|since|so)\b")
_FRONTED = re.compile(r"^((?:In|On|At|For) [^,.]{1,40}), ([^,;:.!\n]+)")
"""As in "In Norway, you need a licence", to "Do you need a licence in Norway?"."""
_NOT = re.compile(r"\b(?:not|cannot|can't|won't|never)\b|n't\b", re.IGNORECASE)


def as_verdict(text: str) -> bool | None:
    return {"yes": True, "true": True, "no": False, "false": False}.get(text.strip(" .").lower())


def committed_verdict(reply: str, question: str = "") -> bool | None:
    """The marked one; or the one that it opens with, unless it takes that back; or the one that it concludes with."""
    marked = marked_answer(reply)
    text = marked if marked and _VERDICT.search(marked) else reply
    found = list(_VERDICT.finditer(text))
    if not found:
        return _restated(marked or reply, question)
    turns = [each.end() for marker in (CONCLUSION, RETRACTION) for each in marker.finditer(text, 0, found[-1].start())]
    concluded = [each for each in found if turns and each.start() >= max(turns)]
    opens = not re.search(r"\w", text[: found[0].start()]) and not _OPERAND.match(text)
    ends = not re.search(r"\w", text[found[-1].end() :])
    if concluded and (ends or not opens or _SECOND_THOUGHT.search(text[: concluded[0].start()][-20:])):
        chosen = found[-1] if ends else concluded[0]
    elif opens or (text is marked and not _OPERAND.match(text)):
        chosen = found[0]
    elif ends or len({_says_yes(each) for each in found}) == 1:
        chosen = found[-1]
    else:
        return None
    hedged = any(each.start() <= chosen.end() and chosen.start() < each.end() for each in _HEDGE.finditer(text))
    doubted = re.search(r"\b(?:if|whether|maybe|perhaps|say)\b[^,.:;]*$", text[: chosen.start()][-60:], re.IGNORECASE)
    return (
        None
        if hedged or (doubted and not re.search(r"(?:would|'d|i) say\W*$", doubted.string, re.I))
        else _says_yes(chosen)
    )


def _restated(reply: str, question: str) -> bool | None:
    """The question in the form of a statement: "91 is not prime", or just "It is not"."""
    parts = sentences(question.strip())
    asked = next((each for each in reversed(parts) if each.rstrip().endswith("?")), "".join(parts[-1:]))
    asked = asked.rpartition(": ")[2]
    if not _YES_OR_NO_QUESTION.match(asked) or _NOT.search(asked):
        return None
    wanted = list(map(root, key_terms(asked)))
    said = set()
    reply = reply.replace("’", "'")
    in_order = reply if UNSURE.search(reply) else _FRONTED.sub(r"\2 \1", reply)
    for clause in {*_CLAUSE_END.split(reply), *_CLAUSE_END.split(in_order)}:
        claim = _NOT.sub("", clause)
        is_short = re.fullmatch(r"\W*(?:it|they) (?:is|are|was|were|does|do|did)\W*", claim, re.IGNORECASE)
        is_open = re.search(r"\?|\b(?:if|whether|could|when)\b", claim, re.IGNORECASE)
        if not is_open and (is_short or list(map(root, key_terms(claim))) == wanted != []):
            said.add(claim == clause)
    bare = _BARE.match(reply)
    if bare and not (said or RETRACTION.search(reply) or UNSURE.search(reply)):
        if _NOT.search(bare[0]):
            return False
        return None if _NOT.search(reply) else True  # "Absolutely!" may only be politeness
    return said.pop() if len(said) == 1 else None


def _says_yes(verdict: re.Match[str]) -> bool:
    return bool(verdict["yes"]) != bool(verdict["denied"])
