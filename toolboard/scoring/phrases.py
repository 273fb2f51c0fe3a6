"""Compares free text with a reference by rule: which of its words does the answer have, and does it stand by them?"""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from toolboard.scoring.committed import SENTENCE_END
from toolboard.scoring.listing import offers_others
from toolboard.scoring.series import Span
from toolboard.scoring.stance import is_denied, is_disowned
from toolboard.scoring.terms import SMALL_WORDS, Term, key_terms, plain_terms, root, runs_of, terms_of, tidy, unaccented

Match = Literal["whole", "reordered", "shorter name"]

_NEGATIONS = frozenset(("not", "no", "never", "t", "cannot", "without", "none", "nor", "neither"))
_ASKS_FOR_A_PERSON = re.compile(
    r"\bwho(?:m|se)?\b|\b(?:which|what) (?:[\w-]+ ){0,3}(?:\w{3,}(?:er|or|ist|ian)|actress|president|poet|man|woman"
    r"|person)\b(?<!river)(?<!number)(?<!flower)(?<!tower)(?<!color)(?<!water)(?<!paper)",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(rf"{SENTENCE_END.pattern}|[,;]| (?:but|while|though|although) ")
_BEHIND = re.compile(r"\b(?:followed by|ahead of|beat(?:ing)?|defeat(?:ed|ing)|(?:miles|km) from)(?: the)? $")
_SECOND = re.compile(r" (?:is|was|comes|came)(?: in)? (?:second|third|next)(?:[.,;]|$)")
_ASKS_FOR_A_RUNNER_UP = re.compile(
    r"\b(?:second|third|2nd|3rd|next|after|follow|beat|defeat|los[et]|against|runner|near|play|fight|fought)", re.I
)
_OTHER_PLACE = re.compile(r"\b(?:New|North|South|East|West|Northern|Southern|Eastern|Western)[ -]$")
_NUMBERED = re.compile(r"\b([^\W\d_]{3,}) ((?=[IVX])X{0,4}(?:IX|IV|V?I{0,3}))(?<=[IVX])\b(?!'[^s])")
_COMPOUND = re.compile(r"(?<![\w-])[^\W_]++(?:[-_][^\W_]++)++")
_GRAMMAR = re.compile(
    r"\b(?:plural|singular|tense|participle|gerund|conjugat|inflect|you spell|spelling)",
    re.IGNORECASE,
)
_TITLES = frozenset(
    ("jr", "sir", "dr", "mr", "mrs", "ms", "dame", "lord", "president", "professor", "mount", "mt", "lake")
)
_KINDS = frozenset(("river", "ocean", "sea", "mountain", "desert", "inc", "ltd", "team", "department", "language"))


@dataclass(frozen=True)
class Finding:
    match: Match | None = None
    fault: str | None = None
    """Why a match earns nothing, such as "hedged"."""
    span: Span = (0, 0)
    """In the tidy answer."""
    unsure: bool = False

    @property
    def right(self) -> bool:
        return self.match is not None and self.fault is None


def find_reference(answer: str, reference: str, question: str, accepted: Sequence[str] = ()) -> Finding:
    """`answer` must be tidy. `accepted` is all that is right, which the answer may offer side by side."""
    terms, wanted = terms_of(answer), plain_terms(reference)
    if not wanted:  # such as `%`
        return Finding("whole" if reference.strip() and reference.strip() in answer else None)
    if all(term in SMALL_WORDS for term in wanted) and len(terms) > len(wanted):  # such as "US" or "The Who"
        spans = [found.span() for found in re.finditer(rf"\b{re.escape(reference.strip())}\b", answer)]
    else:
        spans = [span for span in runs_of(wanted, terms) if not _OTHER_PLACE.search(answer[: span[0]][-10:])]
    match: Match = "whole"
    if not spans and (spans := _reordered(answer, reference, question)):
        match = "reordered"
    if not spans and (spans := _surnames(answer, reference, question)):
        match = "shorter name"
    return weigh(answer, spans, match, question, accepted or [reference]) if spans else Finding()


def weigh(answer: str, spans: list[Span], match: Match | None, question: str, accepted: Sequence[str]) -> Finding:
    """One mention that the answer stands by is enough."""
    spans = [_whole_name(answer, span) for span in spans[:20]]
    meant = [span for span in spans if not is_disowned(answer, *span) and not _is_not_it(answer[span[1] :], question)]
    if not meant:
        return Finding(match, "denied", spans[0])
    offers = [offers_others(answer, span, question, accepted) for span in meant]
    if all(offer in ("hedged", "listed") for offer in offers):
        return Finding(match, offers[0], meant[0])
    return Finding(match, None, meant[0], unsure=None not in offers)


def telling_terms(reference: str, question: str) -> list[str]:
    """What the reference adds to the question: of "The capital of Peru is Lima", only Lima."""
    asked = {root(term) for term in plain_terms(question[-400:])}
    keys = key_terms(re.sub(r"(?<=\w) \([^()]*\)|^(?:Yes|No)[,.] ", "", reference))
    return [term for term in keys if root(term) not in asked and term not in _TITLES | _KINDS] or keys


def has_another_form(answer: str, reference: str, question: str) -> bool:
    """Such as "gooses" for "geese", where the question is about the forms of "goose"."""
    terms = key_terms(reference)
    if len(terms) != 1 or not terms[0].isalpha() or not _GRAMMAR.search(question[-400:]):
        return False

    def forms(text: str) -> set[str]:
        text = tidy(text)
        return {unaccented(text[each.start : each.end]) for each in terms_of(text) if root(each.text) == root(terms[0])}

    said = forms(answer) - forms(question[-400:]) or forms(answer)
    return bool(said) and said.isdisjoint(forms(reference))


def names_a_rival(answer: str, wanted: Iterable[str], rivals: Iterable[str]) -> str | None:
    """One that lies inside a wanted name, as York does in New York, is not named."""
    terms = terms_of(answer)
    own = [span for each in wanted for span in runs_of(plain_terms(each), terms)]
    for rival in rivals:
        for start, end in runs_of(plain_terms(rival), terms):
            if not any(first <= start and end <= last for first, last in own) and not is_denied(answer, start, end):
                return rival
    return None


def is_negated(text: str) -> bool:
    return not _NEGATIONS.isdisjoint(plain_terms(text))


def is_name(text: str) -> bool:
    found = [word for word in re.findall(r"[^\W\d_]{2,}", text) if word not in SMALL_WORDS]
    return bool(found) and all(word[0].isupper() for word in found) and " and " not in text


def sentence_around(text: str, span: Span) -> str:
    start = max((found.end() for found in SENTENCE_END.finditer(text, 0, span[0])), default=0)
    stop = SENTENCE_END.search(text, span[1])
    return text[start : stop.end() if stop else len(text)].strip()


def is_upstaged(answer: str, span: Span, question: str) -> bool:
    """Whether an earlier clause answers the question outright with another name, as "The capital is Sydney;" does."""
    opening = _CLAUSE_END.split(answer, maxsplit=1)[0]
    asked, terms = {root(term) for term in key_terms(question)}, terms_of(opening)
    others = [term for term in terms if root(term.text) not in asked and term.text not in SMALL_WORDS]
    repeated = asked & {root(term.text) for term in terms}
    names_another = 0 < len(others) < 4 and all(opening[term.start].isupper() for term in others)
    is_an_alias = re.search(r"known|\bname|called|\bborn\b|[(,] ?$|\bor\b", answer[len(opening) : span[0]])
    return span[0] > len(opening) and names_another and len(repeated) * 2 >= len(asked) > 0 and not is_an_alias


def is_runner_up(answer: str, span: Span, question: str) -> bool:
    """Whether a one-line answer names it only as coming behind another, as "Ann won, ahead of Bo" does."""
    before, after = answer[: span[0]], answer[span[1] :]
    return (
        bool(_BEHIND.search(before[-30:]) or _SECOND.match(after))
        and len(answer.split()) < 20
        and answer[span[0] : span[1]] not in before + after
        and not _ASKS_FOR_A_RUNNER_UP.search(question[-400:])
    )


def has_other_first_name(answer: str, reference: str) -> bool:
    """As "Ian Fleming" has for "Alexander Fleming"."""
    parts, terms = plain_terms(reference), terms_of(answer)
    return (
        is_name(reference)
        and len(parts) > 1
        and any(
            term.text == parts[-1] and _is_other_first_name(answer, before, term, parts)
            for before, term in itertools.pairwise(terms)
        )
    )


def has_other_numeral(answer: str, references: Sequence[str]) -> bool:
    """As "Henry VII" has for "Henry VIII", where it has no reference whole."""
    said, wanted = (
        {(word.lower(), numeral) for word, numeral in _NUMBERED.findall(text)}
        for text in (answer, "\n".join(references))
    )
    return (
        said.isdisjoint(wanted)
        and not dict(said).keys().isdisjoint(dict(wanted))
        and not any(any(runs_of(plain_terms(each), terms_of(answer))) for each in references)
    )


def has_other_compound(answer: str, reference: str, question: str) -> bool:
    """As "Content-Length" is for "Content-Type": a name in one piece, with a part swapped for another.

    A plain word of two parts, such as "self-esteem", may mean the same as its like.
    """

    def parts(text: str) -> set[str]:
        return set(key_terms(text.replace("_", " ")))

    if not _COMPOUND.fullmatch(name := reference.strip(" .`'\"")):
        return False
    wanted = parts(name)
    if any(runs_of(plain_terms(name), terms_of(answer.replace("_", " ")))):
        return False
    said = [each for each in _COMPOUND.findall(answer) if each.casefold() not in question.casefold()]
    return not any(parts(each) >= wanted for each in said) and any(
        parts(each) & wanted and parts(each) - wanted and (len(wanted) > 2 or re.search("_|-[A-Z]", f"{name} {each}"))
        for each in said
    )


def is_only_a_part(answer: str, reference: str) -> bool:
    """Whether it is some items of a list of three or more, or a place with its "New" or "South" left out."""
    said, wanted = set(key_terms(answer)), set(key_terms(reference))
    is_a_list = re.fullmatch(r"(?:[\w-]+(?: [\w-]+)?, )+[\w-]+(?: [\w-]+)?,? and [\w-]+(?: [\w-]+)?\.?", reference)
    qualified = _OTHER_PLACE.match(reference.partition(" ")[0] + " ") and plain_terms(reference)[0] not in said
    return said < wanted and bool(is_a_list or (qualified and len(wanted) == 2))


def _is_not_it(after: str, question: str) -> bool:
    """As in "Sydney is not the capital"."""
    found = re.match(r" (?:is|was|are|were|did|does)(?: not|n't) (?:the |an? )?(\w+)", after)
    return bool(found and set(map(root, key_terms(found[1]))) & set(map(root, key_terms(question))))


def _whole_name(answer: str, span: Span) -> Span:
    """With the rest of a name that the mention is part of, as "Cézanne" is of "Paul Cézanne"."""
    start, end = span
    if answer[start].isupper():
        before = re.search(
            r"(?:\b(?!Not |Or |Either |Maybe |Perhaps |Possibly |No )[A-Z][\w']*[ -]|\b[A-Z]\. ){1,3}$",
            answer[:start][-60:],
        )
        after = re.match(r"(?: [A-Z][\w']*|-\w+){1,3}", answer[end:])
        start, end = start - (len(before[0]) if before else 0), end + (after.end() if after else 0)
    return start, end


def _reordered(answer: str, reference: str, question: str) -> list[Span]:
    """The shortest stretch that has every telling term, with the numbers in their order and the same negation."""
    keys = [root(term) for term in telling_terms(reference, question)]
    asked = {root(term) for term in plain_terms(question)}
    terms = terms_of(answer)
    if not keys or (set(keys) <= asked and len(terms) > len(plain_terms(reference))):
        return []
    named = is_name(reference)
    exact = set(key_terms(reference))
    latest: dict[str, int] = {}
    stretches = []
    for at, term in enumerate(terms):
        if root(term.text) in keys and (term.text in exact or not named):
            latest[root(term.text)] = at
            if len(latest) == len(set(keys)):
                stretches.append(terms[min(latest.values()) : at + 1])
    if not stretches:
        return []
    stretch = min(stretches, key=len)
    span = stretch[0].start, stretch[-1].end
    if named and (len(stretch) > len(keys) + 2 or any(term.text in ("and", "or") for term in stretch)):
        return []
    if named and len(keys) == 1 and _OTHER_PLACE.search(answer[: span[0]][-10:]):
        return []
    if (
        len(plain_terms(reference)) > 3
        and not named
        and is_negated(reference) != is_negated(sentence_around(answer, span))
    ):
        return []
    figures = iter(term.text for term in stretch)
    return [span] if all(key in figures for key in keys if key[0].isdigit()) else []


def _surnames(answer: str, reference: str, question: str) -> list[Span]:
    """Of a person, unless it follows another first name: Mozart is Wolfgang Mozart, and Leopold Mozart is not."""
    parts = [term for term in plain_terms(reference) if term not in _TITLES]
    if not (is_name(reference) and 1 < len(parts) < 5 and _ASKS_FOR_A_PERSON.search(question)):
        return []
    surname = parts[-1]
    if len(surname) < 3 or not surname.isalpha() or surname in plain_terms(question) or " of " in reference:
        return []
    terms = terms_of(answer)
    return [
        (term.start, term.end)
        for at, term in enumerate(terms)
        if term.text == surname
        and (answer[term.start].isupper() or len(terms) == 1)
        and not (at and _is_other_first_name(answer, terms[at - 1], term, parts))
        and not re.match(r" [A-Z][a-z]{2}", answer[term.end :])
    ]


def _is_other_first_name(answer: str, before: Term, surname: Term, parts: list[str]) -> bool:
    adjoins = answer[before.end : surname.start] in (" ", ". ") and answer[before.start].isupper()
    fits = any(part.startswith(before.text) or before.text.startswith(part) for part in parts[:-1] if len(part) > 1)
    return adjoins and not fits and before.text not in _TITLES | SMALL_WORDS
