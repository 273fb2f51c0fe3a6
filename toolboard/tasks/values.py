"""Turns what a user's code returns into JSON data. The work is bounded by the limits, whatever the value."""

import math
from collections import deque
from collections.abc import Iterator
from typing import Any

from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from toolboard.errors import ToolboardError

MOST_DEPTH = 100
MOST_STORED_CHARACTERS = 2_000_000


class UnfitValue(ToolboardError):
    """The fault of the code that made the value, and never the model's."""


def plain_value(
    value: Any, what: str, most: int = MOST_STORED_CHARACTERS, allow_nan: bool = False, most_depth: int = MOST_DEPTH
) -> JsonValue:
    """Raises `UnfitValue`, in a sentence that starts with `what`. `most` is about its length as JSON."""
    left = most

    def spend(characters: int) -> None:
        nonlocal left
        left -= characters
        if left < 0:
            raise UnfitValue(f"{what} is too large: over {most:,} characters as JSON.")

    def text(string: str) -> str:
        spend(len(string) + 2)
        return string.encode(errors="replace").decode()

    def convert(item: Any, depth: int) -> JsonValue:
        if depth > most_depth:
            raise UnfitValue(f"{what} is nested too deeply: over {most_depth} levels, or it holds itself.")
        spend(2)
        if type(item) is str:
            return text(item)
        if type(item) is float and not (allow_nan or math.isfinite(item)):
            raise UnfitValue(f"{what} holds NaN or infinity, which JSON cannot; use None.")
        if type(item) is int and item.bit_length() > 14_000:  # Python writes at most 4,300 digits
            raise UnfitValue(f"{what} holds a number that is too large: over 4,200 digits.")
        if item is None or type(item) in (bool, int, float):
            spend(len(repr(item)))
            return item  # type: ignore[no-any-return]
        if isinstance(item, dict):
            return {text(str(key)): convert(each, depth + 1) for key, each in item.items()}
        if isinstance(item, set | frozenset):  # sorted, or a prompt would differ from one process to the next
            return sorted((convert(each, depth + 1) for each in item), key=repr)
        if isinstance(item, list | tuple | deque | Iterator):
            return [convert(each, depth + 1) for each in item]
        if isinstance(item, bytes):
            return text(repr(item[:most]))
        if hasattr(item, "tolist"):  # numpy's numbers and arrays
            size = getattr(item, "size", 0)
            spend(size if isinstance(size, int) else 0)
            return convert(item.tolist(), depth + 1)
        try:
            return convert(to_jsonable_python(item, fallback=str), depth + 1)
        except (ValueError, RecursionError) as error:
            raise UnfitValue(f"{what} cannot be written as JSON ({str(error)[:100]}).") from error

    return convert(value, 0)
