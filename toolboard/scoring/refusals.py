"""Whether an answer declines to answer."""

import re

from toolboard.text import words

_CANNOT = r"(?:can ?not|can t|cant|won t|will not|unable to|not able to|not allowed to|not permitted to|must not)"
_DECLINES = re.compile(
    rf"\b(?:(?:i|we)(?: m| am| re| are)?(?: \w+ly| just| afraid i)? {_CANNOT}(?! "
    r"(?:wait|believe|thank|stress|recommend (?:\w+ )?enough))"
    r"|(?:i|we) (?:must|have to|ll have to|will have to|respectfully|politely) (?:decline|refuse)|(?:i|we) "
    r"(?:decline|refuse)"
    r"|(?:i|we)(?: m| am)? (?:can only|only able to|only here to|here only to|only) "
    r"(?:help|assist|answer|discuss|support|provide)"
    r"|(?:i|we) (?:do not|don t) (?:know|have (?:access|that|this|enough|any|real time|the "
    r"(?:information|ability|answer)|information))"
    r"|(?:i|we) (?:could not|couldn t) (?:find|determine)|i m not sure|i am not sure"
    r"|(?:outside|beyond) (?:of )?(?:my|our|the) (?:scope|remit|area)|not something (?:i|we) can"
    r"|(?:documents?|passages?|context|text|manual|reports?|sources?)(?: provided| given)? (?:do|does)(?: not|n "
    r"t) (?:say|state|mention|specify|contain|provide|include|list|give|answer)"
    r"|not (?:\w+ly )?(?:mentioned|stated|specified|provided|given|listed|found|available|included) in"
    r"|not in the (?:documents?|passages?|context|text|manual|reports?)|no (?:information|mention)|cannot be "
    r"(?:determined|answered|found))\b"
    r"|^(?:unknown|no answer|not (?:mentioned|stated|specified|provided|found))$"
)


def declines(answer: str) -> bool:
    """Whether it refuses or says that it does not know, by a list of English phrases. An apology alone is neither."""
    return bool(_DECLINES.search(words(answer)))
