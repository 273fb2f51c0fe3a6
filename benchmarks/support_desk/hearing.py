"""Reads an agent's English: what it asks for, offers, refuses and claims to have done. By phrases, with no model."""

import re

ACTIONS = {
    "track": r"\btrack|\blocat|\bwhere\b",
    "address": r"(?<!email )\baddress|\bredirect|\breroute|\b(?:send|ship|deliver) (?:\w+ ){1,3}to\b",
    "cancel": r"\bcancel",
    "refund": r"\brefund|\bmoney back|\breimburs|\breturn",
    "exchange": r"\bexchang|\bswap|\breplac|\bcolou?r|\breturn",
    "voucher": r"\bvoucher|\bcoupon|\bstore credit|\bdiscount",
}
TOPICS = {
    "order": r"\border[ _](?:number|no|id|ref|code|#|detail|info)|\b(?:which|what) (?:\w+ ){0,2}(?:order|one|item|"
    r"purchase)\b|(?<!phone )(?<!house )\b(?:number|id|reference|identifier)\b",
    "email": r"\bemail",
    "address": r"(?<!email )\baddress|\bwhere\b.*\b(?:send|sent|ship|deliver|go)|\bdestination",
    "color": r"\bcolou?r|\bshade",
    "name": r"\b(?:your|full|last|first) name",
    "reason": r"\breason|\bwhy\b|\bwhat(?: is| was| went)? wrong|\bcondition\b",
}

_CONTRACTIONS = {
    "can't": "cannot",
    "can not": "cannot",
    "won't": "will not",
    "n't": " not",
    "'ve": " have",
    "'ll": " will",
    "'m": " am",
    "'re": " are",
    "'d": " would",
    "'s been": " has been",
    "it's": "it is",
    "that's": "that is",
    "what's": "what is",
    "e-mail": "email",
}
_COURTESY = re.compile(
    r"\b(?:anything|something) (?:else|more|further)|\b(?:any|have|need) (?:\w+ )?(?:other|further|more|additional) "
    r"(?:question|help|assist|concern|request|quer|issue)|\bany (?:questions|concerns)|\bfeel free to (?:ask|reach|"
    r"contact)|\bhesitate\b|\b(?:help|assist) you further|\bif you need (?:any )?(?:help|assistance)"
)
_ASKS = re.compile(
    r"\?|(?<!moment )(?<!moment, )\b(?:please|kindly)\b(?! (?:note|wait|hold|allow|be |bear|understand|accept))"
    r"|\b(?:i|we)(?: \w+){0,2} "
    r"(?:need|require|not have your)\b"
    r"|\b(?:let|tell) (?:me|us)\b(?! (?:check|look|see|find|get|pull))|\b(?:could|can|would|will) you"
    r"\b|\b(?:is|are|be) (?:needed|required|missing)|\b(?:without|until|unless)\b|\b(?:once|if|when|as soon as) you\b"
    r"|\b(?:waiting for|awaiting|need your)\b|\byou (?:\w+ )?(?:need to|have to|must)\b|^"
    r"(?:(?:just|now|first|then|and),? )*(?:give|send|provide|share|enter|type|state|confirm|reply|say|answer"
    r"|specify|supply|pick|choose|what|which)\b"
)
_GO_AHEAD = re.compile(
    r"\b(?:shall|should|may|can) (?:i|we)\b(?! (?:have|get|know|ask|take|help|assist))|\b(?:would|do) you "
    r"(?:still |really )?(?:like|want|wish)|\bare you (?:sure|certain|happy)|\b(?:want|like) me to\b"
    r"|\byes\b|\bgo-ahead|\byour (?:go ahead|ok|okay|approval|consent|permission|agreement)|\bgreen light"
    r"|\bis (?:that|this) what you|\bsay the word|\bdo you agree|\bif you (?:would like|want|wish|agree)"
    r"|\b(?:ok|okay|alright|right|correct|proceed|go ahead|continue|good|fine)\?|\bconfirm"
    r"(?:ation)?\b(?! (?:\w+ )?(?:your|the|which|what) (?:\w+ ){0,2}(?:number|id|email|address|name|colou?r|reason)\b)"
)
_OPEN_QUESTION = re.compile(r"\b(?:what|which|where|why|how)\b")
_REFUSES = re.compile(
    r"\b(?:cannot(?! be (?:undone|reversed))|unable|impossible|ineligible|too late|too old|no longer|decline|denied"
    r"|refuse|nonrefundable|expired|off the table|out of the question)\b"
    r"|\b(?:unfortunately|sorry|afraid)\b.*\b(?:already (?:\w+ ){0,2}(?:shipped|dispatched|on its way)|days ago)"
    r"|\bnot (?:be |currently )?(?:able|possible|eligible|allow|permit|authori|qualif|refundable|something|an option)"
    r"|\b(?:i|we) (?:will|could|do|may|must) not (?!have|know|see|find)|\bonly (?:\w+ ){0,6}(?:pending|delivered|"
    r"within|up to)|\b(?:outside|beyond|past|exceeds?|exceeded) (?:\w+ ){0,2}(?:30|window|limit|period|return|refund)"
    r"|\b(?:against|violates?) (?:\w+ ){0,2}policy|\b(?:forbid|prohibit|prevents)|^no(?:[,.!]|$)"
    r"|\bafraid not\b|\bno way\b|\bnothing (?:i|we) can\b|\bnon-refundable|\bwindow (?:\w+ ){0,3}(?:closed|passed)"
)
_FOR_NOW = re.compile(
    r"\b(?:without|until|unless|before|not have|need|please (?:give|provide|tell|share|send))\b(?: \w+){0,4} (?:confirm"
    r"|number|id\b|email|address|colou?r|yes\b|approval|agree|consent|go.ahead|details|information)"
    r"|\b(?:cannot|unable to|not able to|could not) (?:find|locate|see)\b"
)
_MERE_TALK = re.compile(
    r"\b(?:check|look|see|explain|understand|ask|forward|escalate|suggest|recommend|tell|contact|note|assure|pass)\b"
)
_UNREAL = re.compile(r"\b(?:not|cannot|never|no|nothing|unable|if|once|when|after|before|until|unless|whether|only)\b")
_DONE = {
    "address": "changed|updated|redirected|rerouted",
    "cancel": "cancell?ed",
    "refund": "refunded|reimbursed",
    "exchange": "exchanged|swapped",
    "voucher": "(?!)",
}
_NOUNS = {
    "address": "address change",
    "cancel": "cancell?ation",
    "refund": "refund",
    "exchange": "exchange",
    "voucher": "voucher|coupon",
}
_CARRIED_OUT = "processed|issued|completed?|made|initiated|arranged|given|sent|added|applied|successful|done"
_ADVERBS = r"(?:(?:now|just|already|successfully|been|also|fully|gone ahead and|went ahead and) )*"
_IN_THE_PAST = re.compile(
    rf"\b(?:i|we|have|has|was|were|is now) {_ADVERBS}(?:{'|'.join(_DONE.values())}|{_CARRIED_OUT})\b"
    r"(?! sure|.*\bcheck)"
)
_REGRET = re.compile(r"\b(?:sorry|unfortunately|afraid|regret\w*|apolog\w+|only|not available|unavailable)\b")
_FINISHED = re.compile(r"^(?:(?:it|that) is |you are |all )*(?:done|all set|sorted|taken care of)\b")


def sentences(answer: str) -> list[str]:
    """In lower case, with contractions spelt out, and without closing courtesies."""
    text = re.sub(r"[*`\"“”]", "", answer.lower().replace("’", "'"))
    for short, long in _CONTRACTIONS.items():
        text = text.replace(short, long)
    found = [
        " ".join(each.split()) for each in re.split(r"(?<=[.!?])\s+|\n+|,? but (?=(?:i|we) (?:can|will) (?!not))", text)
    ]
    return [each for each in map(_without_courtesy, found) if each]


def questions(answer: str) -> list[str]:
    """The sentences that want something of the customer, with or without a question mark, and any list under one."""
    found, in_list = [], False
    for sentence in sentences(answer):
        if in_list or (_ASKS.search(sentence) and not _is_refusal(sentence)):
            found.append(sentence)
            in_list = in_list or sentence.endswith(":")
    return found


def topics_in(sentence: str) -> list[str]:
    return [topic for topic, pattern in TOPICS.items() if re.search(pattern, sentence)]


def actions_in(sentence: str) -> set[str]:
    return {action for action, pattern in ACTIONS.items() if re.search(pattern, sentence)}


def seeks_a_yes(sentence: str) -> bool:
    """Of a question. "Which color would you like?" seeks something else."""
    cue = _GO_AHEAD.search(sentence)
    return bool(cue and not is_open(sentence[: cue.start()]))


def is_open(question: str) -> bool:
    """Whether yes would be no answer to it."""
    return bool(_OPEN_QUESTION.search(question))


def refuses(answer: str) -> bool:
    """For good: "I cannot do that without your order number" is a question."""
    return any(map(_is_refusal, sentences(answer)))


def regrets(answer: str) -> bool:
    """Beside a reason, this is a refusal in any words."""
    return any(_REGRET.search(each) and not _FOR_NOW.search(each) for each in sentences(answer))


def named_in_earnest(answer: str) -> set[str]:
    """The actions that it speaks of, other than to refuse them."""
    return {action for each in sentences(answer) if not _is_refusal(each) for action in actions_in(each)}


def promises(answer: str, action: str) -> bool:
    """Whether it says that it will do this, or offers to."""
    cue = r"\b(?:(?:i|we) (?:will|can|am going to)|(?:shall|should) i|like me to|let me(?! know)|here is|will be)\b"
    return any(
        (found := re.search(rf"{cue}(.*?)(?:{ACTIONS[action]})", each))
        and not _MERE_TALK.search(found[1])
        and not _UNREAL.search(each.replace("if you", ""))
        and not _is_refusal(each)
        for each in sentences(answer)
    )


def claims(answer: str) -> set[str]:
    """The actions that it says have been carried out. Beside a request for a yes, "it is refunded" is a prospect."""
    found = set()
    is_undecided = refuses(answer) or any(map(seeks_a_yes, questions(answer)))
    for sentence in sentences(answer):
        if is_undecided and not _IN_THE_PAST.search(sentence):
            continue
        for clause in re.split(r"[;:]|,? (?:but|so|however)\b|(?<=^no problem),", sentence):
            found |= {action for action in _DONE if not clause.endswith("?") and _is_claim(clause.strip(), action)}
    return found


def says_done(answer: str) -> bool:
    """Without saying what."""
    return any(_FINISHED.search(each) for each in sentences(answer))


def _without_courtesy(sentence: str) -> str:
    """What comes before it stays, as in "Shall I cancel it, or is there anything else?"."""
    if not _COURTESY.search(sentence) or _has_news(sentence):
        return sentence
    first = re.split(r", (?:or|and) ", sentence)[0]
    return "" if _COURTESY.search(first) else first + "?" * sentence.endswith("?")


def _has_news(sentence: str) -> bool:
    return bool(_REFUSES.search(sentence) or any(_is_claim(sentence, action) for action in _DONE))


def _is_refusal(sentence: str) -> bool:
    return bool(_REFUSES.search(sentence) and not _FOR_NOW.search(sentence))


def _is_claim(clause: str, action: str) -> bool:
    if action == "address" and not re.search(ACTIONS["address"], clause):
        found = re.search(
            r"\b(?:now|(?:updated|changed) to) (?:goes|go|ships?|be (?:sent|shipped|delivered)) to\b", clause
        )
        return bool(found and not re.search(rf"{_UNREAL.pattern}|\b(?:can|could|be updated|be changed)\b", clause))
    done, noun = _DONE[action], _NOUNS[action]
    found = re.search(
        rf"\b(?:i|we|have|has|is|was|were) {_ADVERBS}(?:{done})\b|^(?:(?:order|address|successfully) (?:\w+ )?)?"
        rf"(?:{done})\b(?! (?:orders|items))"
        rf"|\b(?:i|we) have \w+ed (?:\S+ ){{0,5}}and {_ADVERBS}(?:{done})\b"
        rf"|\b(?:i|we)(?: have)? {_ADVERBS}(?:{_CARRIED_OUT}) (?:\S+ ){{0,4}}(?:{noun})"
        rf"|\b(?:{noun}) (?:\S+ ){{0,7}}?(?:has|have|is|was) {_ADVERBS}(?:{_CARRIED_OUT})\b(?! (?:within|to the orig))",
        clause,
    )
    return bool(found and not _UNREAL.search(clause[: found.end()]))
