"""Finds the option that a reply commits to: one of a lettered list, or one of a question's "this or that"."""

import itertools
import re
from collections.abc import Sequence
from string import ascii_uppercase

from toolboard.scoring.committed import CONCLUSION, RETRACTION, marked_answer, sentences
from toolboard.scoring.series import DOUBT
from toolboard.scoring.stance import is_disowned
from toolboard.scoring.terms import SMALL_WORDS, plain_terms, runs_of, set_apart, terms_of, tidy

Mention = tuple[int, int, str]
"""Its start, its end and the option."""

_OPTION = re.compile(r"(?:^|(?<=\s))(?:\(([A-Z])\)|([A-Z])[.):])[ \t]+", re.MULTILINE)
_JOINED = re.compile(rf"[\s.,;/()\[\]\"'*?-]*(?:(?:or|and|vs|{DOUBT}|option|the|an?)\b[\s,(\"']*)*", re.IGNORECASE)
_PICKED = re.compile(
    r"\b(?:choose|chose|pick|select|go with|(?:correct|best|right) (?:option|choice|one) is|choice is)"
    r"(?: option| choice)?[\s:(\"']*$",
    re.IGNORECASE,
)
_TICKED = re.compile(r"[ :(–—-]+(?:(?:correct|yes)(?=[.,!)\n]|$)|[✓✔✅])", re.IGNORECASE)
_APPROVED = re.compile(
    rf"[)\"']* (?:is|seems|would be) (?:the )?(?:correct|right|best|answer)\b|{_TICKED.pattern}", re.IGNORECASE
)
_ASIDE = re.compile(r"\b(?:while|whereas|although|though|than)(?: options?| the)? \(?$", re.IGNORECASE)
_DESCRIBED = re.compile(
    r"\)? (?:are|have|were|do|can be (?:excluded|eliminated|ruled out))(?:n't)?\b"
    r"(?! (?:both |all |the )*(?:correct|right|possible|answers))"
)
_OPPOSITES = (
    "larger bigger greater higher taller longer more/smaller lower shorter less fewer cheaper",
    "first earlier older before/last later younger newer after",
    "heavier/lighter",
    "faster quicker/slower",
    "hotter warmer/colder cooler",
    "farther further/closer nearer",
    "harder/softer easier",
    "stronger/weaker",
    "better/worse",
)


def as_letter(reference: str, options: Sequence[str]) -> str | None:
    """The letter that a reference such as "B", "(B)", "B. Mars" or an option's own text stands for."""
    letters = ascii_uppercase[: len(options) or 8]
    text = reference.strip()
    if found := re.fullmatch(r"\(?([A-Z])[.)]?|\(([a-z])\)", text):
        letter = (found[1] or found[2]).upper()
        return letter if letter in letters else None
    for letter, option in zip(letters, options, strict=False):
        if text == option or re.fullmatch(rf"\(?{letter}[.):] *{re.escape(option)}", text):
            return letter
    return None


def listed_options(question: str) -> list[str]:
    """The last run of A, B and so on that the question lists."""
    run: list[re.Match[str]] = []
    for found in _OPTION.finditer(question):
        letter = found[1] or found[2]
        if letter == "A":
            run = [found] if len(run) < 2 or _OPTION.search(question, found.end()) else run
        elif run and letter == ascii_uppercase[len(run) % 26]:
            run.append(found)
    ends = [*(found.start() for found in run[1:]), len(question)]
    options = [question[found.end() : end].strip().partition("\n")[0] for found, end in zip(run, ends, strict=False)]
    is_initials = len(run) == 2 and "\n" not in question and run[0][0].strip() == "A."
    return options if len(options) > 1 and all(options) and not is_initials else []


def committed_letters(reply: str, options: Sequence[str]) -> list[str]:
    """One; or several where it hedges; or none."""
    marked = marked_answer(reply)
    for text in filter(None, (marked, reply)):
        first_counts = text is marked or not (options or re.search(rf"\b{DOUBT}", text, re.IGNORECASE))
        text = re.sub(r"(?<=[Oo]ption )[a-z]\b", lambda found: found[0].upper(), set_apart(tidy(text).strip()))
        letters = ascii_uppercase[: len(options) or 8]
        if bare := re.fullmatch(rf"\W*([{letters}])\W*|\(?([{letters}])\) ([^()\n]*)", text, re.IGNORECASE):
            by_text = [letter for letter, option in zip(letters, options, strict=False) if option == bare[3]]
            return [letter] if (letter := (bare[1] or bare[2]).upper()) in by_text else [letter, *by_text]
        if found := _mentions(text, letters, options):
            return _committed(text, found, first_counts)
    return []


def offered_words(question: str) -> list[str]:
    """The alternatives of "Mars or Venus?" or "positive, negative or neutral", by their words next to the joints."""
    word = r"[\"'“‘]?([^\W_][\w-]*)[\"'”’]?"
    article = r"(?:(?:an?|the|in|on) )?"
    offered: list[str] = []
    for found in re.finditer(rf"((?:[^\s,]+, ){{0,8}}){word},? or {article}{word}", question):
        earlier = found[1].split(", ")[:-1]
        is_series = ", or " in found[0] or len(earlier) > 1 or not re.match(r"(?i)(?:which|who|what)\b", question)
        offered += [*(earlier if is_series else []), found[2], found[3]]
    return [each for each in dict.fromkeys("".join(plain_terms(each)) for each in offered) if each not in SMALL_WORDS]


def committed_words(reply: str, offered: Sequence[str], question: str = "") -> list[str]:
    """Of the `offered` terms. To "Which is larger?", "Mars is larger than Venus" picks Mars, and "smaller" Venus."""
    for text in filter(None, (marked_answer(reply), reply)):
        text = tidy(text).strip()
        found = [(term.start, term.end, term.text) for term in terms_of(text) if term.text in offered]
        if len(found) == 2 and _turns_it_round(text[found[0][1] : found[1][0]], question):
            return [found[1][2]]
        if found:
            return _committed(text, found, first_counts=True)
    return []


def _turns_it_round(between: str, question: str) -> bool:
    """Whether the words between two alternatives compare them the other way from the question."""
    if not re.fullmatch(r"[\w' ]* (?:than|as|after|before)(?: an?| the)? ", between):
        return False
    said, asked = set(between.split()), set(re.findall("[a-z]+", question[-200:].lower()))
    is_opposite = any(
        said & one and asked & other and not asked & one
        for pair in _OPPOSITES
        for one, other in itertools.permutations(set(side.split()) for side in pair.split("/"))
    )
    return is_opposite != bool(re.search(r"(?:\bnot|n't) ", between))


def _mentions(text: str, letters: str, options: Sequence[str]) -> list[Mention]:
    """By letter or by text. A letter within an option's text, as in "Vitamin C", is no letter."""
    terms = terms_of(text)
    spans = [
        (start, end, letter)
        for letter, option in zip(letters, options, strict=False)
        if len(option.strip()) > 1 or option.strip().isdigit()
        for start, end in runs_of(plain_terms(option), terms)
    ][:400]
    named = [each for each in spans if not any(_is_inside(each, other) for other in spans)]
    alone = [
        (*found.span(), found[0])
        for found in re.finditer(rf"(?<![\w'°.-])[{letters}](?![\w'+#-]|\.[A-Z]\.)", text)
        if not _is_a_word(text, found) and not any(start <= found.start() < end for start, end, _ in named)
    ]
    return sorted(alone + named)


def _is_inside(inner: Mention, outer: Mention) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1] and inner[:2] != outer[:2]


def _is_a_word(text: str, letter: re.Match[str]) -> bool:
    """The article that opens a sentence, or the pronoun."""
    goes_on = re.match(r" (?!(?:is|or|and|because|seems|would|was)\b)(?![A-Z]\b)\w", text[letter.end() :])
    opens = not re.search(r"[\w,] $", text[max(0, letter.start() - 2) : letter.start()])
    return bool(goes_on) and (letter[0] == "I" or (letter[0] == "A" and opens))


def _committed(text: str, found: list[Mention], first_counts: bool) -> list[str]:
    groups: list[list[Mention]] = []
    for each in found[:400]:
        if (
            groups
            and _JOINED.fullmatch(text[groups[-1][-1][1] : each[0]][:60])
            and not _explains(text, groups[-1], each)
        ):
            groups[-1].append(each)
        else:
            groups.append([each])
    groups = [group for group in groups if not is_disowned(text, group[0][0], group[-1][1])]
    groups = [group for group in groups if not _is_an_aside(text, group)] or groups
    if not groups:
        return []
    turns = [each.end() for marker in (CONCLUSION, RETRACTION) for each in marker.finditer(text, 0, groups[-1][0][0])]
    picked = [
        group for group in groups if _PICKED.search(text[: group[0][0]][-40:]) or _APPROVED.match(text, group[-1][1])
    ]
    opens = not re.search(r"\w", text[: groups[0][0][0]]) and re.match(
        r"[^\w\s]|\s*\n|$| -| because", text[groups[0][-1][1] :]
    )
    is_a_list = sum(bool(re.search(r"(?:^|\n)\W*$", text[: group[0][0]][-6:])) for group in groups) > 2
    if picked:
        ticked = [group for group in picked if _TICKED.match(text, group[-1][1])]
        groups = ticked or picked[-1:]
    elif opens and not is_a_list and not RETRACTION.search(text):
        groups = groups[:1]
    elif turns:
        groups = [next(group for group in groups if group[0][0] >= max(turns))]
    elif first_counts and not is_a_list:
        groups = [next((group for group in groups if not _sets_the_scene(text, group)), groups[0])]
    elif _is_whole_sentence(text, groups[-1]) and not is_a_list:
        groups = groups[-1:]
    return sorted({option for group in groups for *_, option in group})


def _explains(text: str, group: list[Mention], following: Mention) -> bool:
    """After "B." a new sentence about another option, such as "A is a fish", is no second choice."""
    ended = re.search(r"[.\n]\s", text[group[-1][1] : following[0]] + " ")
    has_doubt = re.search(rf"\b(?:or|{DOUBT})\b", text[group[-1][1] : following[0]], re.IGNORECASE)
    goes_on = re.match(r"\)? (?!or\b|and\b)[a-z]", text[following[1] :])
    has_a_verb = re.match(r"[^.\n]*\b(?:is|are|was|were|has|have|can)\b", text[following[1] :])
    if len(named := {option for *_, option in group}) > 1 and following[2] in named and goes_on:
        return True  # "Of gold and silver, gold is"
    return bool(ended and (goes_on or has_a_verb) and not has_doubt) and following[2] != group[-1][2]


def _is_an_aside(text: str, group: list[Mention]) -> bool:
    """As in "more than Earth", "although A is tempting" and "A and C are fish"."""
    is_several = len({option for *_, option in group}) > 1
    return bool(_ASIDE.search(text[: group[0][0]][-24:]) or (is_several and _DESCRIBED.match(text, group[-1][1])))


def _sets_the_scene(text: str, group: list[Mention]) -> bool:
    """As "Of Mars and Venus," does, or "While Mars is small,"."""
    opening = r"\b(?:between|of|while|although|though|compared (?:to|with)|than|despite|whether)\b[^,.;:]*$"
    return len({option for *_, option in group}) > 1 or bool(re.search(opening, text[: group[0][0]][-40:], re.I))


def _is_whole_sentence(text: str, group: list[Mention]) -> bool:
    last = sentences(text)[-1]
    return not re.search(r"\w", text[len(text) - len(last) : group[0][0]] + text[group[-1][1] :])
