"""How likely it is that a number or a date in prose answers the question, going by the clause that it stands in."""

import re

from toolboard.scoring.committed import SENTENCE_END, sentences
from toolboard.scoring.terms import SMALL_WORDS, key_terms, root, terms_of

WEIGHTS = {"name": 1, "word": 2, "verb": 1, "event": 3, "aside": -3}
"""For each name and each other word of the question that the clause has, for its last word, for any word for the
event that it asks about, and for being an aside. They were set on the development questions of docs/grading.md."""

_CLAUSE_END = re.compile(
    rf"{SENTENCE_END.pattern}|;|: |,? (?:and|but|while|whereas|which|though|although|with|because|since)\b"
)
_LABEL = re.compile(r"(?:^|[,;\n]) *((?:[\w'-]+ ){0,2}[\w'-]+): [$€£]?$")
_NEXT_LABEL = re.compile(r"%?(?:[,;\n] *(?:[\w'-]+ ){0,2}[\w'-]+: |\W*$)")
"""In "Rome: 46, Paris: 13", a number goes with the label before it."""
_LAST_VERB = re.compile(r"(?<!the)(?<!\ba) ([a-z]+)\W*$")
"""As in "When did the museum reopen?", where it tells more than the subject does."""
_EVENTS = [
    re.compile(rf"\b(?:{words})\b", re.IGNORECASE)
    for words in (
        r"c[oa]m(?:es?|ing) out|releas\w+|premier\w+|debut\w*|launch\w*|air(?:s|ed)?|publish\w*|open(?:s|ed|ing)?"
        r"|on sale|start(?:s|ed)?|beg[aiu]ns?|introduced",
        r"end(?:s|ed)?|finish\w*|conclu\w+|complet(?:ed?|ion)|clos(?:es?|ed)|stop(?:s|ped)?|finale",
        r"buil[dt]|construct\w*|complet(?:ed|ion)",
        r"found(?:ed)?|establish\w*|form(?:ed)?|creat\w+",
        r"wins?|won|winning|victory|title",
        r"die[sd]?|death|passed away|killed",
        r"born|birth",
        r"leaves?|left",
        r"bec[oa]mes?",
        r"(?:effect|force)(?!\w)",
    )
]
_ASIDE = re.compile(
    r"\b(?:announc|unveil|schedul|plann|propos|originally (?:set|due)|previously|based on|sequel|follow(?:ed|-up)"
    r"|re-?releas|also\b|again\b|(?:by|for|in) (?:comparison|contrast)|unlike|each\b|lost\b)",
    re.IGNORECASE,
)
"""What was planned, what came next, what it is compared with, or a share of it."""


def relevance(text: str, start: int, end: int, question: str) -> float:
    asking = "".join(sentences(question)[-1:])
    clause = clause_around(text, start, end)
    asked = roots(asking)
    shared = {
        root(term.text): clause[term.start].isupper()
        for term in terms_of(clause)
        if term.text not in SMALL_WORDS and root(term.text) in asked
    }
    features = {
        "name": sum(shared.values()),
        "word": len(shared) - sum(shared.values()),
        "verb": len(shared.keys() & roots(" ".join(_LAST_VERB.findall(question[-40:])))),
        "event": any(event.search(asking) and event.search(clause) for event in _EVENTS),
        "aside": any(each.lower() not in asking.lower() for each in _ASIDE.findall(clause)),
    }
    return sum(WEIGHTS[name] * value for name, value in features.items())


def roots(text: str) -> set[str]:
    return {root(term) for term in key_terms(text)}


def clause_around(text: str, start: int, end: int) -> str:
    if (label := _LABEL.search(text[:start][-60:])) and _NEXT_LABEL.match(text, end):
        return label[1]
    before = _CLAUSE_END.split(text[max(0, start - 200) : start])[-1]
    after = _CLAUSE_END.split(text[end : end + 100])[0]
    after = re.sub(r"^, (?=(?:in|for|on) )", " ", after)
    # A comma ends it, but for one that opens with the candidate, as "In 1932, it was built" does.
    return f"{before} {after.partition(', ')[0] if key_terms(before) else after}"
