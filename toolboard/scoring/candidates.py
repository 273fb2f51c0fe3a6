"""Of the numbers or the dates in a reply, which is the answer? Nothing here sees the reference."""

import itertools
import re
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from toolboard.scoring.committed import CONCLUSION, RETRACTION, SENTENCE_END, sentences
from toolboard.scoring.listing import offers_others
from toolboard.scoring.series import DOUBT, UNSURE
from toolboard.scoring.stance import in_brackets, is_disowned
from toolboard.scoring.terms import key_terms, root

MOST_CANDIDATES = 200
"""Only so many are weighed, from the end of a reply that has more."""

_CLAUSE_END = re.compile(
    rf"{SENTENCE_END.pattern}|;|: |,? (?:and|but|while|whereas|which|though|although|with|because|since)\b"
)
_OPENS_WITH_ITS_OWN_YEAR = re.compile(r"^[A-Z][a-z]+ed (?:in|on) [\w ,]{0,15}\b[0-9]{4}, ")
"""As in "Founded in 1984, it went public in 1999", where "founded" tells nothing of 1999."""
_LABEL = re.compile(r"(?:^|[,;\n]) *((?:[\w'-]+ ){0,2}[\w'-]+): [$€£]?$")
_NEXT_LABEL = re.compile(r"%?(?:[,;\n] *(?:[\w'-]+ ){0,2}[\w'-]+: |\W*$)")
"""In "Rome: 46, Paris: 13", a number goes with the label before it."""
_REASON = re.compile(
    r"(?:\b(?:because|since|given that|assuming|if)|, as)\b[^,.;:=]*$"
    r"|\b(?:after|out of|of the|including|see)(?: \w+)? \W?$"
)
_RESULT = re.compile(
    r"(?:=|≈|\b(?:is|are|be|was|were|makes?|gives?|leaves?|equals?|get|got|returned|total of))"
    r"(?: (?:about|approximately|around|roughly|exactly|us|just|only))?[\s*`$€£:(\\]*$"
)
_CHECK = re.compile(
    r"(?:\n|[.!] )\W*(?:check\b|to (?:check|verify)|let(?: me|'s) (?:check|verify)|note\b|verif|let me know|feel free)",
    re.IGNORECASE,
)
_LAST_VERB = re.compile(r"(?<!the)(?<!\ba) ([a-z]+)\W*$")
"""As in "When did the museum reopen?", where it tells more than the subject does."""
_OR = re.compile(
    rf"(?: ?[a-z%]+){{0,2}}?[\W_]*\b(?:or|{DOUBT})\b[\W_]*(?:(?:{DOUBT}|it|is|about|on|in)\b[\W_]*)*", re.IGNORECASE
)
_COMMA = re.compile(
    r"(?: ?(?!(?:is|was|are|be|of|by|to|from|makes|gives|leaves|equals)\b)[a-z%]+)?"
    r"[,;|?\s]+(?:and |[-*•] |(?<=\n)[0-9]{1,2}[.)] )?[$€£]?"
)
"""A word in it is a unit, and not the verb of "the sum of 2 and 3 is 5"."""
_THING = re.compile(r" (?!and\b|or\b)([a-z]{2,}?)s?(?=, [0-9]+ [a-z]+ and\b| and\b|, and\b)")
"""Numbers of different things are no list of candidates, as in "50 stars, 13 stripes and 3 colours"."""
_ASKING = re.compile(r"\b(?:how|what|calculate|compute|find|determine)\b", re.IGNORECASE)
_NEXT_STEP = re.compile(
    r"\W*(?:then|next|finally|lastly|in total|total|altogether|overall|together|th(?:at|is) (?:means|gives)|the final"
    r"|(?:after |by )?(?:add|subtract|multiply|divid|negat|rais|combin)(?:e|ing)?)\b",
    re.IGNORECASE,
)
_SO = re.compile(
    r" so (?!far|much|many)|, which (?:\w+ to|is(?! about| roughly)|gives|makes|leaves)\b"
    r"|, (?:then|meaning)\b|\ba total of\b"
)


class Candidate(Protocol):
    @property
    def value(self) -> object: ...
    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...


C = TypeVar("C", bound=Candidate)


def choose(
    text: str,
    found: Sequence[C],
    question: str,
    *,
    is_echo: Callable[[C], bool],
    fit: Callable[[C], tuple[bool, ...]] = lambda each: (),
    is_worked: bool = False,
    is_a_problem: bool = False,
) -> list[C]:
    """The one that it commits to; several where it hedges between them; none where it stands by none.

    After working, that is the one in the conclusion. In prose, it is the one whose clause is most like the question.
    Where the question `is_a_problem` to be solved, it is the last that is worked out, unless the reply opens with it.
    `is_echo` tells one that the question holds, and `fit` ranks those of the kind that was asked for.
    """
    meant = [each for each in found[-MOST_CANDIDATES:] if not is_disowned(text, each.start, each.end)]
    if not meant:
        return []
    pool = [each for each in meant if not in_brackets(text, each.start) or _is_result(text, each)] or meant
    pool = _after(RETRACTION, text, pool)
    if check := _CHECK.search(text, pool[0].end):
        pool = [each for each in pool if each.start < check.start()]
    is_worked = is_worked or bool(CONCLUSION.search(text, pool[0].end, pool[-1].start))
    new = [each for each in pool if not is_echo(each)]
    # Beside figures, a word such as the "two" of "add the two numbers" is no result.
    new = [each for each in new if not text[each.start].isalpha()] or new
    if is_a_problem and len(new) > 1 and not any(_is_bold(text, each) for each in new):
        if _answers_first(text, new, question, fit, is_worked):
            pool, is_worked = new[:1], False
        elif not is_worked:
            pool = _after(_SO, text, _after(SENTENCE_END, text, new))
    if is_worked:
        pool = _conclusion(text, pool, is_echo)
        pool = [each for each in pool if not _is_reason(text, each)] or pool
        results = [each for each in pool if _is_result(text, each)]
        best = results[-1] if results else max(pool, key=lambda each: (not is_echo(each), fit(each), each.start))
        if results and is_echo(best) and not text[: best.start].rstrip(" $*").endswith("="):
            best = next((each for each in pool if not is_echo(each) and _is_bold(text, each)), best)
    else:
        asked = _roots("".join(sentences(question)[-1:]))
        verb = _roots(" ".join(_LAST_VERB.findall(question[-40:])))

        def rank(each: C) -> tuple[object, ...]:
            said = _roots(_clause(text, each))
            shared = len(said & asked), len(said & verb)
            place = each.start if is_a_problem else -each.start
            return not is_echo(each), _is_bold(text, each), not _is_reason(text, each), fit(each), shared, place

        best = max(pool, key=rank)
    return _with_alternatives(text, meant, best)


def is_among_guesses(text: str, said: Candidate, question: str) -> bool:
    """Whether a short reply offers it beside candidates of another kind, as in "1972 or never"."""
    sets_the_scene = text[: said.start] in ("In ", "On ") and re.match(r", [^\W\d]\S* [^\W\d]", text[said.end :])
    is_short = (
        len(text.split()) < 40
        and not (sets_the_scene and not re.search(rf"\b(?:or|{DOUBT})\b", text, re.IGNORECASE))
        and re.search(r"[,;/|\n]|\b(?:or|maybe|perhaps|may|might|could)\b", text)
        and not re.search(r"=|\|[ :]*--", text)  # working, or a table
    )
    return bool(is_short) and offers_others(text, (said.start, said.end), question, [], in_words=True) in (
        "hedged",
        "listed",
    )


def has_a_neighbour(text: str, said: C, alike: Sequence[C]) -> bool:
    """Whether its sentence stands by another of its kind, so that only the sense of the words tells them apart."""
    return any(
        each.value != said.value
        and not SENTENCE_END.search(text, min(each.end, said.end), max(each.start, said.start))
        and not is_disowned(text, each.start, each.end)
        and not in_brackets(text, each.start)
        for each in alike[-MOST_CANDIDATES:]
    )


def _answers_first(
    text: str, new: list[C], question: str, fit: Callable[[C], tuple[bool, ...]], is_worked: bool
) -> bool:
    """Whether the first sentence with a new number gives the result, and what follows only explains it."""
    first, last = new[0], new[-1]
    opening, ending = _sentence(text, first), _sentence(text, last)
    is_a_step = "=" in opening or _SO.search(opening) or re.match(r"(?:If|First|Since)\b", opening)
    if is_a_step or not SENTENCE_END.search(text, first.end, new[1].start):
        return False
    if _NEXT_STEP.match(ending) or CONCLUSION.match(ending):
        return False
    asking = _ASKING.split("".join(sentences(question.strip())[-1:]), maxsplit=1)[-1].partition(" if ")[0]
    early, late, asked = (len(_roots(asking) & _roots(each)) for each in (_clause(text, first), ending, asking))
    if not is_worked and not _SO.search(ending):
        return (fit(first), early) > (fit(last), late)
    is_used_again = re.search(rf"(?<![0-9.]){re.escape(text[first.start : first.end])}(?![0-9])", text[first.end :])
    concludes = _SO.search(ending) and all(fit(last))
    return early > late and early * 2 >= asked and not is_used_again and not concludes


def _sentence(text: str, each: Candidate) -> str:
    return (sentences(text[: each.end])[-1] + SENTENCE_END.split(text[each.end :])[0]).strip()


def _roots(text: str) -> set[str]:
    return {root(term) for term in key_terms(text)}


def _after(marker: re.Pattern[str], text: str, pool: list[C]) -> list[C]:
    start = max((found.end() for found in marker.finditer(text, 0, pool[-1].start)), default=0)
    return [each for each in pool if each.start >= start]


def _conclusion(text: str, pool: list[C], is_echo: Callable[[C], bool]) -> list[C]:
    """The last sentence that has any. One that only repeats the question's does not outweigh a "so" before it."""
    last = _after(CONCLUSION, text, _after(SENTENCE_END, text, pool))
    earlier = pool[: -len(last)]
    if earlier and all(is_echo(each) and not _is_result(text, each) for each in last):
        ended = max((found.start() for found in CONCLUSION.finditer(text, 0, last[0].start)), default=None)
        if ended is not None and ended < earlier[-1].start:
            return _after(CONCLUSION, text, earlier)
    return last


def _before(text: str, each: Candidate) -> str:
    return text[max(0, each.start - 50) : each.start]


def _is_result(text: str, each: Candidate) -> bool:
    return bool(_RESULT.search(_before(text, each)))


def _is_reason(text: str, each: Candidate) -> bool:
    return bool(_REASON.search(_before(text, each).lower()))


def _is_bold(text: str, each: Candidate) -> bool:
    return bool(re.search(r"\*\*[$€£]?$", _before(text, each)) and re.match(r"[^*\n:]{0,20}\*\*", text[each.end :]))


def _clause(text: str, each: Candidate) -> str:
    if (label := _LABEL.search(text[: each.start][-60:])) and _NEXT_LABEL.match(text, each.end):
        return label[1]
    before = _CLAUSE_END.split(text[max(0, each.start - 200) : each.start])[-1]
    before = _OPENS_WITH_ITS_OWN_YEAR.sub("", before)
    after = _CLAUSE_END.split(text[each.end : each.end + 100])[0]
    # A comma ends it, but for one that opens with the candidate, as "In 1932, it was built" does.
    return f"{before} {after.partition(', ')[0] if key_terms(before) else after}"


def _with_alternatives(text: str, found: list[C], best: C) -> list[C]:
    """With those that an "or" joins to it, or that stand in one list with it."""
    at = found.index(best)
    gaps = [text[first.end : second.start] for first, second in itertools.pairwise(found)]

    def chain(joins: Callable[[str], object]) -> list[C]:
        first = last = at
        while first and len(gaps[first - 1]) < 60 and joins(gaps[first - 1]):
            first -= 1
        while last < len(gaps) and len(gaps[last]) < 60 and joins(gaps[last]):
            last += 1
        return found[first : last + 1]

    offered = chain(lambda gap: not gap or _OR.fullmatch(gap))
    listed = chain(lambda gap: not gap or _OR.fullmatch(gap) or _COMMA.fullmatch(gap))
    is_bare = not re.search(r"[^\W\d_]", text[: listed[0].start] + text[listed[-1].end :])
    things = {noun[1] for each in listed if (noun := _THING.match(text, each.end))}
    if (len(listed) > 2 and (len(things) < 2 or len(offered) > 1 or UNSURE.search(text))) or is_bare:
        offered = listed
    return list({each.value: each for each in [best, *offered][::-1]}.values())[::-1]
