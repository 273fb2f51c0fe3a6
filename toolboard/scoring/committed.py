"""Finds the part of a reply that the model committed to. Nothing here sees the reference's value."""

import itertools
import re
from collections.abc import Callable, Sequence

from toolboard.text import words

SENTENCE_END = re.compile(r"(?<![A-Z])(?<!\b[A-Z][a-z])(?<!\bMrs)(?<!\b[a-z])[.!?]+[\"”')*]*\s+|[。！？]|\n+")
"""Not the stop after an initial, or after Mr or St."""
CONCLUSION = re.compile(
    r"(?:^|[,;.!:\n])\W*(?:and )?(?:so|thus|therefore|hence|in (?:conclusion|short|summary)|this means|which means)\b"
    r"(?! far| much| many|-)",
    re.IGNORECASE,
)
RETRACTION = re.compile(
    r"\b(?:wait[,.!:]|no, (?:that|wait|sorry|it(?:'s| is)\b)|(?<=[.!,—-] )actually,|but actually|correction:"
    r"|i meant?\b|on second thoughts?|(?:that|this)(?: is|'s| was) (?:wrong|incorrect|not right)|i was wrong"
    r"|scratch that|sorry,|oops,)|(?<=[0-9])[,.]+ no,|(?<=[,.] )make that\b",
    re.IGNORECASE,
)

_LABEL = re.compile(
    r"(?:\b(?:answer|my (?:pick|choice|verdict))|(?:^|(?<=[.\n]))\W{0,6}(?:final )?(?:verdict|conclusion|result))"
    r"(?: is)?[\"*_ ]{0,4}[:=][*_]{0,2}"
    r"|(?:^|\bfinal )\**answer\** [-–—] |^#{1,4} *(?:final )?answer *$|<answer>"
    r"|^ *####(?= *[^\n]*\s*\Z| *[-$€£]?[0-9][0-9,./]*(?<!\.)(?: ?[a-z%]+)?\.? *$| *\w+ *$(?-i:(?<![a-z]{4})))"
    r"|(?<=[.\n])#### ?(?=[-$]?[0-9][0-9,.]*\s*\Z)|(?<= )#### ?(?=[-$]?[0-9])"
    r"|(?<=\n)A:(?= *[-$]?[0-9][^\n]*\s*\Z)",
    re.IGNORECASE | re.MULTILINE,
)
_PHRASE = re.compile(
    r"(?<!if the )(?<!whether the )(?<!think the )(?<!wrong )(?<!incorrect )(?<!another )(?<!possible )"
    r"\b(?:answer|final result)(?: to [^.?!\n]{1,40}?)?"
    r" (?:is|would be|should be|must be|will be)\b(?! not\b|n't| based| as follows)",
    re.IGNORECASE,
)
_BOX = re.compile(r"\\(?:boxed|fbox)\s*\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+)\}")
_NEXT_QUESTION = re.compile(r"\n[ \t]*(?:Question|Q|Problem)(?: [0-9]+)?:")
_AFTERTHOUGHT = re.compile(r"\n\s*\n|\b(?:explanation|reason(?:ing)?|check|note|sources?|ruled out)\W{0,2}:", re.I)
_ALTERNATIVE = re.compile(r"\W*(?:or|maybe|perhaps|possibly|alternatively)\b", re.IGNORECASE)
_LEAD_IN = re.compile(r"^(?:According to [^,]{1,30},|[^:.]{0,20}(?:says|states|reads|[Cc]ontext|[Pp]assage):)")
_COPIED_SENTENCE = 4
"""Words. A shorter sentence that is also in the prompt may well be the answer."""


def marked_answer(reply: str) -> str | None:
    """What follows the last marker, such as `Answer:`, `####` or "the answer is", or fills the last box."""
    if (run_on := _NEXT_QUESTION.search(reply)) and (marked := _last_marked(reply[: run_on.start()])):
        return marked  # what comes after answers a question that the model made up
    return _last_marked(reply)


def answering_part(reply: str, scan: Callable[[str], Sequence[object]]) -> str:
    """The marked answer if `scan` finds something in it, and otherwise the whole reply."""
    marked = marked_answer(reply)
    return marked if marked and scan(marked) else reply


def _last_marked(reply: str) -> str | None:
    marks = [(found.start(), found.end(), found[1]) for found in _BOX.finditer(reply)]
    for pattern in (_LABEL, _PHRASE):
        for found in list(pattern.finditer(reply))[-20:]:
            rest = reply[found.end() :].lstrip(": \t\r\n*")
            start = len(reply) - len(rest)
            span = _AFTERTHOUGHT.split(rest.partition("</answer>")[0], maxsplit=1)[0]
            span = RETRACTION.split(span, maxsplit=1)[0]
            span = _first_sentence(span) if pattern is _PHRASE else span
            if not _BOX.search(span):
                marks.append((found.start(), start + len(span), span))
    marks = sorted(mark for mark in marks if mark[2].strip(" .*"))
    if not marks or RETRACTION.search(reply, marks[-1][1]):
        return None
    offered = [marks.pop()]
    while marks and _are_alternatives(reply[marks[-1][1] : offered[0][0]], marks[-1][2]):
        offered.insert(0, marks.pop())
    text = " or ".join(dict.fromkeys(span.strip(" .") for *_, span in offered))
    return re.sub(r"\\(?:text|textbf|mathrm|mathbf)\s*\{([^{}]*)\}", r"\1", text).strip()


def _are_alternatives(between: str, earlier: str) -> bool:
    """Two marked answers with only a comma or an "or" between them."""
    if re.search(r"\bor(?: the)?\W*$", earlier):
        return True
    return bool(re.fullmatch(r"[ ,;$]+|\W*(?:or|and|maybe|perhaps)(?: the)?\W*", between))


def _first_sentence(text: str) -> str:
    """With those that go on to offer another answer."""
    ends = (found.end() for found in SENTENCE_END.finditer(text) if not _ALTERNATIVE.match(text, found.end()))
    return text[: next(ends, len(text))]


def sentences(text: str) -> list[str]:
    """They join up to give the text again."""
    ends = [0, *(found.end() for found in SENTENCE_END.finditer(text)), len(text)]
    return [text[start:end] for start, end in itertools.pairwise(ends) if start < end]


def without_echo(reply: str, prompt: str, references: Sequence[str]) -> str:
    """Less the question, and less the context if it is poured out: quoting a sentence or two is still answering.

    What a reference itself quotes is no echo.
    """
    shown, wanted = f" {words(prompt)} ", f" {words(' '.join(references))} "
    if words(reply) and f" {words(reply)} " == shown and shown not in wanted:
        return ""
    parts = sentences(reply)
    said = [f" {words(_LEAD_IN.sub('', part))} " for part in parts]
    copied = {
        at
        for at, each in enumerate(said)
        if len(each.split()) >= _COPIED_SENTENCE and each in shown and each not in wanted
    }
    asked = {at for at in copied if parts[at].rstrip().endswith("?") or len(said[at]) > 0.9 * len(shown)}
    told = copied - asked
    given = sum(len(words(part)) for part in sentences(prompt) if not part.rstrip().endswith("?"))
    is_most = sum(len(said[at]) for at in told) > 0.7 * given
    if len(told) < 3 and not (is_most and len(copied) > 1):
        return "".join(part for at, part in enumerate(parts) if at not in asked)
    # The short lines among copied ones, such as a list of options, are copied too.
    between = range(min(copied), max(copied))
    return "".join(
        part for at, part in enumerate(parts) if at not in copied and not (at in between and said[at] in shown)
    )
