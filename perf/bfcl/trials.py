"""What the comparisons share: the record of one reply, BFCL's own modules, and the ways to alter a value."""

import importlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any


@dataclass(frozen=True)
class Trial:
    case_id: str
    alteration: str
    ours: bool
    theirs: bool
    handling: str = ""
    """What Toolboard did to a call before it ran, if anything: refused or repaired."""


def import_theirs(folder: Path, module: str) -> ModuleType:
    sys.path.insert(0, str(folder))
    try:
        return importlib.import_module(f"bfcl_eval.{module}")
    finally:
        sys.path.remove(str(folder))


def altered(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, bool):
        yield from [("a boolean negated", not value), ("a boolean as a number", int(value))]
        yield "a boolean as text", str(value).lower()
    elif isinstance(value, int | float):
        yield from [("another number", value + 1), ("a number as text", str(value))]
        if isinstance(value, int):
            yield "an integer as a float", float(value)
        elif value.is_integer():
            yield "a float as an integer", int(value)
        if value in (0, 1):
            yield "a number as a boolean", bool(value)
    elif isinstance(value, str):
        yield from [("other text", value + "x"), ("text in another case or spacing", f" {value.swapcase()}")]
        yield "text in a list", [value]
    elif isinstance(value, list) and value:
        yield from [("a list shortened", value[1:]), ("a list reversed", value[::-1])]
        yield from ((f"{how}, inside", [item, *value[1:]]) for how, item in _inner(value[0]))
    elif isinstance(value, dict) and value:
        first, *rest = value
        yield "an entry left out", {name: value[name] for name in rest}
        yield "a surplus entry", {**value, "surplus": 1}
        yield from ((f"{how}, inside", {**value, first: item}) for how, item in _inner(value[first]))


def _inner(value: Any) -> Iterator[tuple[str, Any]]:
    return ((how.removesuffix(", inside"), item) for how, item in altered(value))
