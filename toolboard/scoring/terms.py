"""A text's terms: its words, less what people overlook when they compare two answers.

That is case, accents, articles, plurals, and whether a number is spelled out.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from toolboard.scoring.number_words import ORDINALS, spelled_numbers
from toolboard.text import WORD

_SMALL_WORDS = """about after also am an and are as at be been being but by can could did do does during for from had
has have he her him his how i if in into is it its me my of on or our please she should so than that the their them
then there these they this those to was we were what when where which who whom whose why will with would you your"""
SMALL_WORDS = frozenset(_SMALL_WORDS.split())
_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "ı": "i"})
_IRREGULAR = """mice:mouse geese:goose teeth:tooth children:child women:woman men:man wolves:wolf knives:knife
written:wrote sung:sang begun:began drawn:drew"""
_SAME_WORDS = dict(pair.split(":") for pair in _IRREGULAR.split())
_CJK = "[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"


@dataclass(frozen=True)
class Term:
    text: str
    start: int
    end: int


def tidy(text: str) -> str:
    """With no Markdown emphasis, and a space where one was plainly lost, as in "byTolkien" or before a footnote."""
    text = unicodedata.normalize("NFKC", re.sub("(?<=[A-Za-z]{3})[⁰¹²³⁴⁵⁶⁷⁸⁹]+", "", text))
    text = re.sub(r"\*\*|__|`", "", text).replace("’", "'").replace("−", "-").replace(" & ", " and ")
    text = re.sub(r"\b(the|and|of|in|on|by|is|was|are|from|with|between)(?=[A-Z][a-z]|[0-9]{2})", r"\1 ", text)
    return re.sub(r"(?<=[a-z]{3})(?=[0-9]{1,3}\b|[A-Z][a-z]{2,} [A-Z])", " ", text)


def set_apart(text: str) -> str:
    """With spaces around the figures and Latin letters in Chinese, Japanese or Korean."""
    return re.sub(rf"(?<={_CJK})(?=-?[0-9A-Za-z])|(?<=[0-9A-Za-z])(?={_CJK})", " ", text)


@lru_cache(maxsize=512)
def terms_of(text: str) -> tuple[Term, ...]:
    """`text` must be tidy, as the positions are in it."""
    spelled = {start: Term(str(value), start, end) for value, start, end in spelled_numbers(text)}
    terms: list[Term] = []
    for found in WORD.finditer(text):
        if terms and found.start() < terms[-1].end:
            continue
        if _stem(found[0]) and not _is_idle(found, text):
            terms.append(spelled.get(found.start()) or Term(_stem(found[0]), *found.span()))
    return tuple(terms)


def plain_terms(text: str) -> list[str]:
    return [term.text for term in terms_of(tidy(text))]


def key_terms(text: str) -> list[str]:
    return [term for term in plain_terms(text) if term not in SMALL_WORDS]


def root(term: str) -> str:
    """Rougher than a term, so that "opened" meets "open"."""
    return re.sub(r"(?<=\w{3})(?:ing|ed|e)$", "", term)[:6] if term.isalpha() else term


def runs_of(phrase: Sequence[str], terms: Sequence[Term]) -> Iterator[tuple[int, int]]:
    """Where the phrase stands in a text, however it is spaced: "J. R. R." is "JRR", but "1 2" is not "12"."""
    wanted = _joined(phrase)
    for first, term in enumerate(terms):
        said, last = term.text, first
        while wanted.startswith(said) and said != wanted and last + 1 < len(terms):
            last += 1
            said = _joined([said, terms[last].text])
        if said == wanted:
            yield term.start, terms[last].end


def _joined(terms: Sequence[str]) -> str:
    return re.sub(r"(?<![0-9]) | (?![0-9])", "", " ".join(terms))


def _is_idle(found: re.Match[str], text: str) -> bool:
    """An article, or the s of a possessive. The A of "vitamin A" is neither."""
    word, before, after = found[0], text[max(0, found.start() - 3) : found.start()], text[found.end() : found.end() + 2]
    if word in ("a", "A"):
        opens = not re.search(r"\w ?$", before)
        return bool(re.match(r" [\w\"'“‘]", after)) and (word == "a" or opens)
    return word.lower() in ("the", "an") or (word in ("s", "S") and before.endswith("'"))


def unaccented(word: str) -> str:
    """And in lower case."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word.casefold())).translate(_LETTERS)


def _stem(word: str) -> str:
    word = unaccented(word)
    if word in SMALL_WORDS:
        return word
    word = _SAME_WORDS.get(word, word)
    if word in ORDINALS:
        return str(ORDINALS.index(word) + 1)
    word = re.sub(r"(?<=[0-9])(?:st|nd|rd|th)$|(?<=[0-9]),(?=[0-9]{3}\b)|^0(?=[0-9]:)", "", word)
    word = re.sub(r"(?<=^(?:19|20)[0-9]{2})\.0$", "", word)  # a year, written as a model writes any number
    word = re.sub(r"(?<=[a-z]{2})ies?$", "y", word)
    return re.sub(r"(?<=ch|sh|ss|[a-z][xo])es?$|(?<=[a-z]{2}[^sui\W])s$", "", word)
