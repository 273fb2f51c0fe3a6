"""How a case names the page that holds its answer: `3`, `deck.pdf, page 3` or `scan.png`. Pages count from 1."""

import re
from typing import Any, NamedTuple

MOST_PAGES = 20
"""That one answer may need."""

_IMAGE = "png|jpe?g|webp"
_FILE = rf"[^\n]*?\.(?:pdf|{_IMAGE}|md|markdown|html?|txt)"
_NUMBERS = r"[0-9]{1,5}(?: ?(?:[-–,]|and|, and) ?[0-9]{1,5})*"
_NAMED = re.compile(rf"({_FILE})?[ ,:#]*(?:(?:pages?|slides?|pp?\.?)[ =]?)?({_NUMBERS})?", re.IGNORECASE)


class PageName(NamedTuple):
    source: str | None
    page: int | None

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.source, f"page {self.page}" if self.page else None]))

    def fits(self, source: str, page: int | None) -> bool:
        """Its folder may be left out, unless it begins with `./`. A file that has no pages is its own first,
        but a number alone never means a text file."""
        if self.source is None:
            in_file = page is not None or bool(re.search(rf"\.(?:{_IMAGE})$", source, re.IGNORECASE))
        elif self.source.startswith("./"):
            in_file = self.source.casefold() == f"./{source}".casefold()
        else:
            in_file = f"/{source}".casefold().endswith(f"/{self.source}".casefold())
        return in_file and self.page in (None, page or 1)


def read_pages(given: Any) -> list[PageName]:
    """From a number, a text or a list of those. Raises `ValueError`."""
    names: list[PageName] = []
    for item in given if isinstance(given, list | tuple) else [given]:
        text = str(int(item) if isinstance(item, float) and item.is_integer() else item)
        for part in filter(None, (" ".join(part.split()) for part in re.split(r"[\n;|]", text))):
            if len(part) > 500 or not (found := _NAMED.fullmatch(part)) or not any(found.groups()):
                raise ValueError("name a page as 3, as deck.pdf, page 3, or as scan.png")
            source = found[1] and found[1].replace("\\", "/")
            names += [PageName(source, number) for number in (_numbers(found[2]) if found[2] else [None])]
            if len(names) > MOST_PAGES:
                raise ValueError(f"an answer may need at most {MOST_PAGES} pages")
    return list(dict.fromkeys(names))


def _numbers(text: str) -> list[int | None]:
    numbers: list[int | None] = []
    for first, last in re.findall(r"([0-9]+)(?: ?[-–] ?([0-9]+))?", text):
        if not 0 < int(first) <= int(last or first):
            raise ValueError("pages count up from 1")
        numbers += range(int(first), int(last or first) + 1)[: MOST_PAGES + 1]
    return numbers
