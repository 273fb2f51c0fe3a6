"""Takes citations out of an answer, so that the 2 in "229 (report.pdf, page 2)" is not read as its last number."""

import re
from collections.abc import Iterable

_PARTS = ("page", "section", "chapter", "table", "figure", "passage")
_NUMBERS = r"[0-9]++(?:\.[0-9]++)*+"


def without_citations(answer: str, sources: Iterable[str], asked: str) -> str:
    """`asked` is the question and its reference. A file or a part that it speaks of may be the answer, and stays."""
    asked = asked.casefold()
    names = {name for source in sources for name in (source, source.rpartition("/")[2])}
    cited = [
        rf"(?<!\w){re.escape(name)}(?!\w)"
        for name in sorted(names, key=len, reverse=True)
        if name and name.casefold() not in asked
    ]
    for part in _PARTS:
        if not re.search(rf"\b{part}s?\b", asked):
            one, several = (r"(?:page:?|p\.)", r"(?:pages|pp\.)") if part == "page" else (part, f"{part}s")
            cited += [rf"\b{one} ?{_NUMBERS}", rf"\b{several} ?{_NUMBERS}(?: ?(?:[-–,]|and|to) ?{_NUMBERS})?"]
    rest = re.sub("|".join(cited), "", answer, flags=re.IGNORECASE) if cited else answer
    return answer if rest == answer else re.sub(r" ?[(\[][ ,;]*+[)\]]", "", rest)
