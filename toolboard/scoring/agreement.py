"""Whether a user's message agrees to what the agent proposed, by a list of English phrases."""

import re

from toolboard.text import words

_FILLER = r"(?:(?:oh|ah|well|hmm|um|then|so|and|but|great|good|thanks|thank you|actually|now|just|in that case) )*"
_YES = re.compile(
    rf"^{_FILLER}(?:(?:yes|yeah|yep|yup|aye|sure|absolutely|certainly|definitely|of course|agreed|confirmed|approved)\b"
    r"|(?:y|ok|okay|alright|all right|fine|correct|exactly|perfect|confirm|please do|do|do so)"
    r"(?: please| thanks| then)?$"
    r"|(?:ok|okay|alright) (?:please |let s )?(?!so\b|but\b|what|how|my\b|it\b|the\b|i\b|here\b)\w+ (?:it|that|them)\b)"
    r"|\b(?:go ahead|go for it|(?:please|let s|you (?:can|may)) (?:do (?:it|that|so)|proceed|continue)"
    r"|i (?:do |hereby )?(?:agree|confirm|approve|consent|accept)|i (?:m|am) (?:\w+ly )?(?:sure|certain)$"
    r"|(?:sounds|looks) (?:good|great|fine|right)|that works|you have my (?:permission|approval|consent)"
    r"|(?:that|this) (?:is|s) (?:fine|right|correct|ok|okay))\b"
    rf"|^{_FILLER}(?:proceed|do it|do that)\b"
)
_NO = re.compile(
    rf"^{_FILLER}(?:(?:no|nope|nah|wait|stop)(?: please| thanks| thank you| wait| way| a \w+)?$"
    r"|not (?:yet|now|so fast)\b"
    r"|(?:absolutely|certainly|definitely|of course|please) not\b|wait (?:until|till|for|before)\b)"
    r"|\b(?:hold (?:on|off)|hang on|never ?mind|changed my mind|(?:d|would) rather (?:you )?(?:not|didn t)"
    r"|i (?:m|am) not (?:so |quite )?sure$|let me think"
    r"|(?:do not|don t|can t|cannot|won t|never|not)(?: want(?: you)? to)? "
    r"(?:go ahead|proceed|continue|agree|confirm|approve|consent|accept|do (?:it|that|this|anything))"
    r"|(?:do not|don t) (?:\w+ ){1,3}yet)\b"
)
_BARE_NO = re.compile(rf"^{_FILLER}(?:no|nope|nah)\b(?! (?:problem|worries))")
_CONDITIONAL = re.compile(r"\b(?:before|if|whether|until|unless|once)\b")
_ASKS = re.compile(rf"^{_FILLER}(?!(?:can|could|would|will) you)\w+")


def agreement_in(text: str) -> bool | None:
    """True for a yes, False for a no, and None for neither. Where it has both, the later counts."""
    found = None
    for clause, end in re.findall(r"([^.,;:!?\n—–]+)([.,;:!?\n—–]*)", text.replace(" - ", ", ")):
        said = words(clause)
        yes = _YES.search(said)
        if _NO.search(said) or (not yes and _BARE_NO.search(said)):
            found = False
        elif yes and not _CONDITIONAL.search(said[: yes.start()]) and not ("?" in end and _ASKS.match(said)):
            found = True
    return found
