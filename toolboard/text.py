"""Text: comparing it by its words, whatever the case, spacing and punctuation, and showing it briefly."""

import re
import unicodedata
from collections.abc import Sequence

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # scripts that put no spaces between words
_LETTER = rf"(?:(?![{_UNSPACED}])[^\W_]|[\u0300-\u036f\u0900-\u0dff])"
WORD = re.compile(rf"[{_UNSPACED}]|(?:(?<!\w)-(?=\d))?{_LETTER}+(?:(?<=\d)[.,:]\d{_LETTER}*)*(?:\+\+|#)?")

_REQUEST = re.compile(
    r"[?？]$|\b(?:please|kindly) (?:provide|give|share|send|tell|confirm|specify|enter)\b"
    r"|\b(?:i|we)(?:['’]ll| will| would| first)? need (?:your|to know|the \w+ (?:number|id))\b"
    r"|\b(?:reply|say|type|answer|respond)(?: with)? \W?yes\b|\blet me know (?:your|wh\w+)\b"
)
_CLOSING = re.compile(
    r"(?:^|,? or )(?:(?! or ).)*\b(?:(?:any|some)thing else|(?:how|what) else"
    r"|(?:other|more|further) (?:questions?|help|assistance))\b.*"
)


def excerpt(text: str, length: int = 60) -> str:
    flat = " ".join(text.split())
    return f'"{flat[:length]}{"…" * (len(flat) > length)}"'


def words(text: str) -> str:
    """Lower-case words between single spaces. A number keeps its sign and its inner marks, and C++ its pluses."""
    return " ".join(WORD.findall(unicodedata.normalize("NFKC", text).casefold().replace("−", "-")))


def mentions(text: str, phrase: str) -> bool:
    """As whole words. A phrase that has none, such as `%`, need only appear."""
    return f" {words(phrase)} " in f" {words(text)} " if words(phrase) else phrase.strip() in text


def requests_in(text: str) -> list[str]:
    """The sentences that ask the reader for something, in English. "Is there anything else?" does not count."""
    sentences = (_CLOSING.sub("?", each) for each in re.findall(r"[^.!?？\n]+[.!?？]?", text.lower()))
    return [each for each in sentences if words(each) and _REQUEST.search(each)]


def table_row(cells: Sequence[str | None]) -> str:
    return "| " + " | ".join(" ".join((cell or "").split()) for cell in cells) + " |"


def printable(text: str) -> str:
    """With control characters spelled out, so that a model's text cannot drive a terminal or reorder a line."""
    hidden = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
    return re.sub(hidden, lambda found: ascii(found[0])[1:-1], text)


def gigabytes(size: int) -> str:
    return f"{size / 1e9:.1f} GB"


def count_of(parameters: int) -> str:
    return f"{parameters / 1e9:.1f}B" if parameters >= 1e9 else f"{parameters / 1e6:.0f}M"


def counted(count: int, noun: str = "case") -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def rate(per_second: float) -> str:
    return f"{per_second:.1f}" if per_second < 10 else f"{per_second:.0f}"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def is_token(text: str) -> bool:
    """Whether it looks random, as the end of a webhook's URL does, which is all the password that it has."""
    return len(text) >= 16 and bool(re.search(r"\d\D", text))
