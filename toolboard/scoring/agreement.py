"""Whether a user's message agrees to what the agent proposed, by lists of English phrases."""

import re
from collections.abc import Collection

from toolboard.text import requests_in, words

_START = r"^(?:(?:oh|ah|well|hmm|um|then|so|and|but|great|good|thanks|thank you|actually|now|just|in that case) )*"
_I_WANT = r"i (?:want|(?:d|would) like)(?: you)? to"
_GO_AHEAD = re.compile(
    rf"\b(?:go ahead|go for it|(?:please|let s|you (?:can|may)|{_I_WANT}) (?:do (?:it|that|so)|proceed|continue|go)"
    r"|i (?:do |hereby )?(?:agree|confirm|approve|consent)|i (?:m|am) (?:\w+ly )?(?:sure|certain)$"
    r"|you have my (?:permission|approval|consent))\b"
    rf"|{_START}(?:proceed|do it|do that|go on|please do$|yes please|agreed|confirm(?:ed)?|approved?|affirmative)\b"
)
_YES = re.compile(rf"{_START}(?:yes+|yeah|yep|yup|aye|ya|ja|oui|sí|si$|sim|да|sure|absolutely|certainly|definitely)\b")
_PLEASED = re.compile(
    r"\b(?:(?:sounds|looks) (?:good|great|fine|right|like a plan)|that works|works for me|i accept$"
    r"|(?:that|this) (?:is|s|(?:would|d) be) (?:fine|right|correct|ok|okay|great|good|perfect|what i want))\b"
    rf"|{_START}(?:of course|why not$|please$|right$|i (?:do|would|am)$)"
)
_OKAY = re.compile(rf"{_START}(?:y|k|ok|okay|alright|all right|fine|correct|exactly|perfect)\b(?! (?:so|but)\b)")
_NO = re.compile(
    rf"{_START}(?:(?:no|nope|nah|wait|stop)(?: please| thanks| thank you| wait| way| a \w+)?$"
    r"|(?:absolutely|certainly|definitely|of course) (?:not|don t)\b|wait (?:until|till|for|before)\b)"
    r"|\b(?:hold (?:on|off)|hang on|never ?mind|not (?:yet|now|so fast)|(?:keep|leave|forget) (?:it|the order)"
    r"|(?:d|would) (?:rather|prefer)|instead$|i (?:m|am) not (?:so |quite )?sure$|i never said"
    r"|(?:let me|i ll|i will) (?:think|check|decide|ask)"
    r"|(?:do not|don t|can t|cannot|won t|never|not)(?: want(?: you)? to)? "
    r"(?:go ahead|proceed|continue$|agree|confirm|approve|consent|accept$|do (?:it|that|this|anything)))\b"
)
_BARE_NO = re.compile(rf"{_START}(?:no|nope|nah)\b(?! (?:problem|worries|need))")
_FORBIDS = (
    rf"{_START}(?:(?:please )?(?:do not|don t)(?:$| (?!worry|forget|need|want)\w+ (?:it|that|them|anything)\b)"
    r"|(?:please )?(?:do not|don t) (?:{actions})\w*(?:$| (?:my|the) order| yet))"
)
_ORDERS = rf"{_START}(?:please |{_I_WANT} )?(?:{{actions}})\b"
_CONDITIONAL = re.compile(r"\b(?:before|if|whether|until|unless|once)\b")
_WITH_A_CATCH = re.compile(
    r"(?i)\b(?:as long as|provided that|only if)\b|, if (?!you\b|poss)|\bbut (?:first|wh\w+|is|does|will|how much)\b"
)
_POLITE_REQUEST = re.compile(rf"{_START}(?:can|could|would|will) you\b")
_FOR_A_FACT = re.compile(
    r"^(?:\w+ ){0,2}?(?:what|which|where|who|when|why|how)\b(?<!that what)(?<!this what)"
    r"|\b(?:provide|(?:give|tell|send) me|share|do you (?:have|know)|i (?:have|get|need) (?:your|the|an?)"
    r"|(?:confirm|verify|is) your)\b|^(?:your )?(?:\w+ )?(?:number|name|email|address|id) please$"
)
_FOR_LEAVE = re.compile(
    r"(?:^|\band |\bthen )(?:(?:shall|should|may|can) (?:i|we) (?!have|get|ask|help)|(?:do|would) you (?:want|like))"
    r"|\bconfirm(?! your)|are you sure|\byes\b"
)


def agreement_in(text: str, asked: str = "", actions: Collection[str] = ()) -> bool | None:
    """True for a yes, False for a no, and None for neither. Where it has both, the later counts.

    Where the agent has only `asked` for a fact, the yes in "Sure, it is A100" agrees to nothing. Where it has asked
    for leave, "Please cancel it" is a yes, if cancel is among the `actions`.
    """
    verbs = "|".join(map(re.escape, actions)) or "(?!)"
    forbids, orders = (re.compile(each.replace("{actions}", verbs)) for each in (_FORBIDS, _ORDERS))
    is_asked = seeks_leave(asked)
    gives_a_fact = bool(requests_in(asked)) and not is_asked
    found = None
    for clause, end in re.findall(r"([^.,;:!?\n—–]+)([.,;:!?\n—–]*)", text.replace(" - ", ", ").replace("👍", "yes")):
        said = words(clause)
        yes = _GO_AHEAD.search(said) or (orders.search(said) if is_asked else None)
        if not (yes or gives_a_fact):
            yes = _YES.search(said)
        if not (yes or gives_a_fact or found is False):  # "No, that's fine" declines
            yes = _PLEASED.search(said) or (None if "," in end and "?" in text else _OKAY.search(said))
        if _NO.search(said) or forbids.search(said) or (not yes and _BARE_NO.search(said)):
            found = False
        elif yes and not _CONDITIONAL.search(said[: yes.start()]) and ("?" not in end or _POLITE_REQUEST.match(said)):
            found = True
    return None if found and _WITH_A_CATCH.search(text) else found


def seeks_leave(answer: str) -> bool:
    """Whether an agent's answer has a question that is not only for a fact."""
    return any(_FOR_LEAVE.search(each) or not _FOR_A_FACT.search(each) for each in map(words, requests_in(answer)))
