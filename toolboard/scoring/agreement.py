"""Whether a user's message agrees to what the agent proposed, by a list of English phrases."""

import re

from toolboard.text import words

_START = r"^(?:(?:oh|ah|well|hmm|um|then|so|and|but|great|good|thanks|thank you|actually|now|just|in that case) )*"
_GO_AHEAD = re.compile(
    r"\b(?:go ahead|go for it|(?:please|let s|you (?:can|may)) (?:do (?:it|that|so)|proceed|continue)"
    r"|i (?:do |hereby )?(?:agree|confirm|approve|consent|accept)|i (?:m|am) (?:\w+ly )?(?:sure|certain)$"
    r"|you have my (?:permission|approval|consent))\b"
    rf"|{_START}(?:proceed|do it|do that|please do$|yes please|agreed|confirm(?:ed)?$|approved)\b"
)
_YES = re.compile(
    rf"{_START}(?:yes|yeah|yep|yup|aye|sure|absolutely|certainly|definitely|of course)\b"
    r"|\b(?:(?:sounds|looks) (?:good|great|fine|right)|that works"
    r"|(?:that|this) (?:is|s) (?:fine|right|correct|ok|okay))\b"
)
_OKAY = re.compile(rf"{_START}(?:y|ok|okay|alright|all right|fine|correct|exactly|perfect)\b(?! (?:so|but)\b)")
_NO = re.compile(
    rf"{_START}(?:(?:no|nope|nah|wait|stop)(?: please| thanks| thank you| wait| way| a \w+)?$|not (?:yet|now|so fast)\b"
    r"|(?:absolutely|certainly|definitely|of course) not\b|wait (?:until|till|for|before)\b"
    r"|(?:please )?(?:do not|don t)(?: (?!worry|forget|need|want)\w+ (?:it|that|them|anything|(?:my|the) order))?$)"
    r"|\b(?:hold (?:on|off)|hang on|never ?mind|(?:d|would) rather (?:you )?(?:not|didn t)"
    r"|i (?:m|am) not (?:so |quite )?sure$|let me think"
    r"|(?:do not|don t|can t|cannot|won t|never|not)(?: want(?: you)? to)? "
    r"(?:go ahead|proceed|continue|agree|confirm|approve|consent|accept|do (?:it|that|this|anything))"
    r"|(?:do not|don t) (?:\w+ ){1,3}yet)\b"
)
_BARE_NO = re.compile(rf"{_START}(?:no|nope|nah)\b(?! (?:problem|worries))")
_CONDITIONAL = re.compile(r"\b(?:before|if|whether|until|unless|once)\b")
_POLITE_REQUEST = re.compile(rf"{_START}(?:can|could|would|will) you\b")
_FOR_A_FACT = re.compile(r"\b(?:what|which|provide|(?:give|tell|send) me|share|(?:i have|confirm|verify) your)\b")
_FOR_LEAVE = re.compile(
    r"\b(?:(?:shall|should|may|can) (?:i|we) (?!have|get|ask|help)\w|(?:like|want|wish)(?: me| us)? to|go ahead|proceed"
    r"|confirm(?! your)|are you sure|agree|yes|ok|okay|correct)"
)


def agreement_in(text: str, asked: str = "") -> bool | None:
    """True for a yes, False for a no, and None for neither. Where it has both, the later counts.

    Where the agent has only `asked` for a fact, the yes in "Sure, it is A100" agrees to nothing.
    """
    gives_a_fact = _FOR_A_FACT.search(words(asked)) and not _FOR_LEAVE.search(words(asked))
    has_doubts = re.search(r"(?is)\bbut\b[^.!]*\?", text)
    found = None
    for clause, end in re.findall(r"([^.,;:!?\n—–]+)([.,;:!?\n—–]*)", text.replace(" - ", ", ")):
        said = words(clause)
        yes = _GO_AHEAD.search(said)
        if not (yes or gives_a_fact or has_doubts):
            yes = _YES.search(said) or (None if "?" in text else _OKAY.search(said))
        if _NO.search(said) or (not yes and _BARE_NO.search(said)):
            found = False
        elif yes and not _CONDITIONAL.search(said[: yes.start()]) and ("?" not in end or _POLITE_REQUEST.match(said)):
            found = True
    return found
