"""Finds the yes or the no that a reply commits to."""

import re

from toolboard.scoring.committed import CONCLUSION, RETRACTION, marked_answer

_VERDICT = re.compile(
    r"(?P<denied>\b(?:not|isn't|never) )?\b(?:(?P<yes>yes|true|yeah|yep)\b|(?:false|nope)\b"
    # Any other "no" is a determiner, as in "no dairy" and "no doubt".
    r"|no\b(?=[*_\"'”]*\s*(?:$|[^\w\s-]|- |\n|(?:or|and|because|since|as|it|i|we|you|he|she|they|the|there|that|this"
    r"|not|but|yes)\b)))",
    re.IGNORECASE,
)
_SECOND_THOUGHT = re.compile(r"\b(?:wait|actually|i mean|correction|sorry)\W+$", re.IGNORECASE)
_HEDGE = re.compile(
    r"\b(yes|no|true|false)\W*(?:(?:or|and|maybe|perhaps|possibly|but|also)\W+)*(?!\1)(?:yes|no|true|false)\b(?! \w)"
    r"|\b(?:yes|true) or\b|\bor (?:no|false)\b(?! \w)",
    re.IGNORECASE,
)


def as_verdict(text: str) -> bool | None:
    return {"yes": True, "true": True, "no": False, "false": False}.get(text.strip(" .").lower())


def committed_verdict(reply: str) -> bool | None:
    """The marked one; or the one that it opens with, unless it takes that back; or the one that it concludes with."""
    marked = marked_answer(reply)
    text = marked if marked and _VERDICT.search(marked) else reply
    found = list(_VERDICT.finditer(text))
    if not found:
        return None
    turns = [each.end() for marker in (CONCLUSION, RETRACTION) for each in marker.finditer(text, 0, found[-1].start())]
    concluded = [each for each in found if turns and each.start() >= max(turns)]
    opens = not re.search(r"\w", text[: found[0].start()])
    ends = not re.search(r"\w", text[found[-1].end() :])
    if concluded and (ends or not opens or _SECOND_THOUGHT.search(text[: concluded[0].start()][-20:])):
        chosen = found[-1] if ends else concluded[0]
    elif opens or text is marked:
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


def _says_yes(verdict: re.Match[str]) -> bool:
    return bool(verdict["yes"]) != bool(verdict["denied"])
