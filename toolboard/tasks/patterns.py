"""A user's regular expression, with limits on the memory that compiling it takes and on the time of a search."""

import re
from functools import lru_cache
from typing import Any

import regex

from toolboard.errors import InputError

SEARCH_SECONDS = 1
MOST_UNROLLED = 100_000

_PIECES = re.compile(r"\\.|\[\^?\]?(?:\\.|\[:\w+:\]|[^\]\\])*+\]|\{(\d+)(?:,\d*)?\}|.", re.DOTALL)


def search(pattern: str, text: str) -> bool:
    """Raises `InputError` for a pattern that is faulty, too large or too slow."""
    try:
        return compile_pattern(pattern).search(text, timeout=SEARCH_SECONDS) is not None
    except (TimeoutError, MemoryError):
        raise InputError(
            f"The pattern {pattern[:80]} took over {SEARCH_SECONDS} s to match; avoid a repeat within a repeat."
        ) from None


@lru_cache(maxsize=64)
def compile_pattern(pattern: str) -> Any:
    if _unrolled_size(pattern) > MOST_UNROLLED:
        raise InputError(f"The pattern {pattern[:80]} is too large: over {MOST_UNROLLED:,} parts with its repeats.")
    try:
        return regex.compile(pattern, cache_pattern=False)
    except (regex.error, RecursionError, ValueError) as error:
        raise InputError(f"The pattern {pattern[:80]} is not a regular expression ({error}).") from error


def _unrolled_size(pattern: str) -> int:
    """`regex` writes out each repeat's least count as it compiles: a{1000000000} takes all the memory there is."""
    # A comment may hold a bracket, so with comments every repeat is taken to cover all that comes before it.
    has_comments = bool(re.search(r"\(\?(#|[a-zA-Z0-9]*x)", pattern))
    groups, last = [0], 0
    for piece in _PIECES.finditer(re.sub(r"(?<!\\)\s", "", pattern)):
        if piece[1] or piece[0] == "+":
            added = (groups[-1] if has_comments else last) * int((piece[1] or "1").lstrip("0")[:12] or 0)
            groups[-1], last = groups[-1] + added, last + added
        elif piece[0] == "(" and not has_comments:
            groups.append(0)
        else:
            last = groups.pop() if piece[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
        if groups[-1] > MOST_UNROLLED:
            break
    return sum(groups)
