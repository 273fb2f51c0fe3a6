"""Grades an answer whose reference is text. The rules can fail it under either grader; only passing differs."""

import re
from collections.abc import Callable, Sequence

from toolboard.records import Score
from toolboard.scoring.choices import committed_words
from toolboard.scoring.committed import RETRACTION, marked_answer, sentences
from toolboard.scoring.details import has_other_number, lacks_an_item
from toolboard.scoring.phrases import (
    Finding,
    find_reference,
    has_another_form,
    has_other_compound,
    has_other_numeral,
    is_negated,
    is_only_a_part,
    is_runner_up,
    is_upstaged,
    names_a_rival,
    sentence_around,
    telling_terms,
    weigh,
)
from toolboard.scoring.refusals import declines
from toolboard.scoring.terms import key_terms, plain_terms, root, terms_of, tidy
from toolboard.scoring.verdicts import as_verdict, committed_verdict
from toolboard.text import excerpt, mentions

Meaning = Callable[[str, Sequence[str], str], float]
"""From an answer, its references and the question, to the chance that people would call it right."""

PASS_AT = 0.45
"""Under a half, where the right answers that it fails come nearer to balancing the wrong ones that it passes."""
CLOSE_BETWEEN = (0.25, 0.8)
"""A chance between these is a close call."""
LONG_REFERENCE = 30
"""Words. Nothing longer was fitted on, so a grade by meaning against a longer one is always a close call."""
_SHORT_ANSWER = 12
_CLOSE_FAULTS = ("another number", "another name", "an item is missing")


def grade_text(
    answer: str, references: Sequence[str], question: str, rivals: Sequence[str], meaning: Meaning | None
) -> Score:
    if all(has_another_form(committed_text(answer, references), each, question) for each in references):
        return Score(value=0, explanation=f"answered {excerpt(answer)} (another form of the word)")
    if any(plain_terms(answer) == plain_terms(each) != [] for each in references):
        return Score(value=1, explanation=f"answered {excerpt(answer)}")
    text = committed_text(answer, references)
    best = _best_finding(text, references, question)
    said = f"answered {excerpt(sentence_around(text, best.span) if best.match else text)}"
    if fault := _rival(text, references, question, rivals) or best.fault or _contradiction(text, references, question):
        unsure = fault == "hedged" and (len(text.split()) > _SHORT_ANSWER or ", or " in text)
        return Score(value=0, explanation=f"{said} ({fault})", close=unsure or fault in _CLOSE_FAULTS)
    if best.right and is_runner_up(text, best.span, question):
        return Score(value=0, explanation=f"answered {excerpt(text)} (in passing)", close=True)
    if _is_its_verdict(text, references):
        return Score(value=1, explanation=said, close=True)
    if meaning is None:
        if best.right and is_upstaged(text, best.span, question):
            return Score(value=0, explanation=f"answered {excerpt(text)} (in passing)", close=True)
        return Score(value=best.right, explanation=said, close=_is_unsure(best, text, references, question))
    if not best.match and (fault := _beside_the_point(text, references, question)):
        # A sentence as the reference may be one good answer of many.
        unsure = fault != "declined" and all(len(each.split()) > _SHORT_ANSWER for each in references)
        return Score(value=0, explanation=f"{said} ({fault})", close=unsure)
    chance = meaning(text, references, question)
    # A wrong answer that is a sentence may be given in other words, too.
    claims = [each for each in rivals if len(each.split()) > 2]
    if chance >= PASS_AT and claims and meaning(text, claims, question) > chance:
        return Score(value=0, explanation=f"{said} (more like a wrong answer)", close=True)
    unsure = CLOSE_BETWEEN[0] < chance < CLOSE_BETWEEN[1] or best.unsure or all(map(_is_long, references))
    unsure = unsure or (chance >= PASS_AT and not best.match and _says_less(text, references, question))
    doubt = f" ({chance:.0%} likely to mean the same)" if unsure else ""
    return Score(value=chance >= PASS_AT, explanation=said + doubt, close=unsure)


def grade_items(answer: str, items: Sequence[str], question: str, rivals: Sequence[str]) -> Score:
    """It needs each of them, word for word."""
    whole = tidy(answer)
    text = committed_text(answer, items) if len(items) == 1 else whole
    asked = question if len(items) == 1 else f"{question} List all."
    findings = [find_reference(text, item, asked, items) for item in items]
    fault = _rival(text, items, question, rivals) or next((each.fault for each in findings if each.fault), None)
    right = not fault and all(each.match == "whole" for each in findings)
    return Score(value=right, explanation=f"answered {excerpt(text)}" + (f" ({fault})" if fault else ""))


def grade_alternative(answer: str, reference: str, offered: Sequence[str], question: str) -> Score:
    picked = committed_words(answer, offered, question)
    said = f"answered {excerpt(marked_answer(answer) or answer)}"
    wanted = committed_words(reference, offered)
    # It compares them by another word than the question's, whose direction may be unknown.
    unsure = any(
        word not in question.lower() for word in re.findall(r"(\w+) than\b", answer.lower()) if word != "rather"
    )
    return Score(value=picked == wanted, explanation=said, close=unsure or not picked)


def is_alternative(reference: str, offered: Sequence[str], question: str) -> bool:
    """Whether the reference picks one of the question's "this or that", and says nothing more."""
    asked = {root(term) for term in plain_terms(question)}
    adds_nothing = all(root(term) in asked for term in key_terms(reference))
    return bool(offered) and adds_nothing and len(committed_words(reference, offered)) == 1


def is_code(reference: str) -> bool:
    """Such as A100, 00742, 9:30, an address for mail, or a sign: nothing else means the same."""
    text = reference.strip()
    if re.fullmatch(r"(?:1[5-9]|20)[0-9]{2}[-–](?:1[5-9]|20)?[0-9]{2}", text):
        return False  # a span of years
    return not plain_terms(text) or (" " not in text and bool(re.search(r"[0-9@_/\\+#]|\w\.\w{2}", text)))


def committed_text(answer: str, references: Sequence[str]) -> str:
    """Tidy. A reference that itself has a marker or takes something back is compared with the whole answer."""
    if any(marked_answer(each) or RETRACTION.search(each) for each in references):
        return tidy(answer)
    if marked := marked_answer(answer):
        return tidy(marked)
    turns = [found for found in RETRACTION.finditer(answer) if len(sentences(answer[: found.end()])) > 1]
    return tidy(answer[turns[-1].start() :] if turns else answer)


def _best_finding(text: str, references: Sequence[str], question: str) -> Finding:
    findings = [found for each in references if (found := find_reference(text, each, question, references)).match]
    # A short form of the reference does not escape what was said of the long one around it.
    faulty = [each.span for each in findings if each.fault and each.match == "whole"]
    findings = [
        each
        for each in findings
        if each.fault or not any(start < each.span[1] and each.span[0] < end for start, end in faulty)
    ]
    if findings:
        return max(findings, key=lambda each: (each.right, each.match == "whole", not each.unsure))
    # Meaning may still pass it, so a part of the reference must not be hedged or denied either.
    wanted = {root(term) for each in references for term in telling_terms(each, question)}
    spans = [(term.start, term.end) for term in terms_of(text) if root(term.text) in wanted]
    if spans and len(text.split()) <= _SHORT_ANSWER and not any(map(is_negated, references)):
        return weigh(text, [(spans[0][0], spans[-1][1])], None, question, references)
    return Finding()


def _is_long(reference: str) -> bool:
    return len(reference.split()) > LONG_REFERENCE


def _beside_the_point(text: str, references: Sequence[str], question: str) -> str | None:
    """What the semantic grader was not fitted on, and would only guess at."""
    if declines(text) and len(text.split()) <= _SHORT_ANSWER and not any(map(declines, references)):
        return "declined"
    said, asked, wanted = ({root(term) for term in key_terms(each)} for each in (text, question, " ".join(references)))
    if all(map(_is_long, references)):
        is_beside = len((said - asked) & wanted) <= 0.3 * len(said - asked)
    elif all(len(each.split()) > _SHORT_ANSWER for each in references):
        is_beside = len(said & (asked | wanted)) < 0.15 * len(said) and len(said & wanted) < 0.25 * len(wanted)
    else:
        is_beside = len(said) > 7 and said.isdisjoint(wanted) and len(said & (asked | wanted)) < min(2, 0.1 * len(said))
    return "about something else" if is_beside else None


def _says_less(text: str, references: Sequence[str], question: str) -> bool:
    """Such as "a whale" for "the blue whale". Whether that will do is for the user to say."""
    said = set(key_terms(text)) - set(key_terms(question))
    return any(said < set(key_terms(each)) - set(key_terms(question)) for each in references)


def _rival(text: str, wanted: Sequence[str], question: str, rivals: Sequence[str]) -> str | None:
    rival = names_a_rival(text, wanted, (each for each in rivals if not mentions(question, each)))
    return rival and f"named {rival}"


def _opening_verdict(text: str) -> bool | None:
    found = re.match(r"\W*(yes|no)[,.!;:]", text, re.IGNORECASE)
    return as_verdict(found[1]) if found else None


def _contradiction(text: str, references: Sequence[str], question: str) -> str | None:
    if all(is_only_a_part(text, each) for each in references):
        return "only a part"
    if has_other_numeral(text, references):
        return "another numeral"
    if all(has_other_compound(text, each, question) for each in references):
        return "another name"
    if all(has_other_number(text, each, question) for each in references):
        return "another number"
    if all(lacks_an_item(text, each, question) for each in references):
        return "an item is missing"
    said = _opening_verdict(f"{text}.")
    if said is not None and all(_opening_verdict(each) is (not said) for each in references):
        return "the opposite verdict"
    return None


def _is_its_verdict(text: str, references: Sequence[str]) -> bool:
    """A bare "No." to the reference "No, it is closed on Sundays."."""
    return as_verdict(text) is not None and any(
        _opening_verdict(each) is committed_verdict(text) for each in references
    )


def _is_unsure(best: Finding, text: str, references: Sequence[str], question: str) -> bool:
    if best.right:
        return best.unsure or best.match != "whole"
    said = {root(term) for term in plain_terms(text)}
    tellings = [telling_terms(each, question) for each in references]
    return any(terms and sum(root(term) in said for term in terms) >= len(terms) / 2 for terms in tellings)
