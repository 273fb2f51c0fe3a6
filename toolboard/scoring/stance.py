"""Whether a reply stands by something that it mentions, or denies it, or brings it up only in passing."""

import re

_WINDOW = 90
_DENIED = re.compile(
    r"(?:\b(?:not|never|no|neither|nor|nothing|cannot|no longer)|n't|\b(?:instead of|rather than|except"
    r"|(?<!none )other than|unlike|anything but|ruled? out:?|eliminate|exclude|doubt))"
    r"(?: (?:think|know|believe|say|tell|that|it|it's|this|is|was|the|answer|yet|been|be|a|an|in|on|at|by|really"
    r"|actually|called|named|option|choice|located|sure|certain|if|whether|possibly|evidence"
    r"|(?:[a-z]{3,}ed|written|made|built|won|held|born|sung) (?:by|in|at)))*[\s*`$\"'“(\[]*$",
    re.IGNORECASE,
)
_REJECTED = re.compile(
    r"[\"'”*)\]]* (?:(?:is|was|are|would be) (?:\w+ly |\w+ but )?(?:wrong|incorrect|false|unlikely(?! to)"
    r"|tempting(?=,? but)|a (?:common )?(?:mistake|myth|misconception))\b"
    r"|(?:is not|isn't|was not|wasn't|cannot be|can't be)(?: (?:it|right|correct|true|the "
    r"(?:right |correct )?(?:answer|one))\b|[.,;]|$))|\? No\b",
    re.IGNORECASE,
)
_MISBELIEF = re.compile(
    r"\b(?:(?:many|some|most|people|you|one|others|tourists)(?: \w+){0,2} (?:think|guess|assume|believe|say|expect"
    r"|suppose|confuse|mistake|credit)|(?:often|commonly|sometimes|wrongly|frequently) (?:mistaken|confused|assumed"
    r"|thought to be)|(?:mistakenly|wrongly|incorrectly|falsely) \w+|to be confused with)\b[^.,;:!?]{0,40}$",
    re.IGNORECASE,
)
_TENTATIVE = re.compile(
    r"\b(?:i (?:first |initially |originally )?(?:expected|thought|guessed|assumed)|i (?:first|initially) \w+"
    r"|at first|used to be|might|may|could|seems?|looks? like|tempting)\b[^.;!?]{0,40}$",
    re.IGNORECASE,
)
_TURN = re.compile(r"[^.;!?]{0,30}?[,.;]? (?:but|however|yet)\b", re.IGNORECASE)
_CONTRAST = re.compile(r"\b(?:but|though|although|while|however|yet|actually|in fact|despite)\b|;", re.IGNORECASE)


def is_denied(text: str, start: int, end: int) -> bool:
    return bool(_DENIED.search(text[max(0, start - _WINDOW) : start]) or _REJECTED.match(text, end))


def is_disowned(text: str, start: int, end: int) -> bool:
    """Denied, or given as what others believe, or as a first thought that the reply then drops."""
    before = text[max(0, start - _WINDOW) : start]
    if (belief := _MISBELIEF.search(before)) and (
        _CONTRAST.search(text, max(0, start - 200), end + 200) or re.search("mistak|confus|wrong|false", belief[0])
    ):
        return True
    return is_denied(text, start, end) or bool(_TENTATIVE.search(before) and _TURN.match(text, end))


def in_brackets(text: str, start: int) -> bool:
    return bool(re.search(r"[(\[][^()\[\]\n]*$", text[max(0, start - _WINDOW) : start]))
