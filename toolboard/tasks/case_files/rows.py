"""Rows of named cells, which every format and layout is brought to, and the limits on them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_json

from toolboard.errors import InputError

MAX_CASES = 100_000
MAX_CHARACTERS = 200_000_000
"""Of all rows together, as a small file can repeat one long text many times."""
MAX_PACKING = 100
"""How many times its own size a file may unpack to, once that is large. Real workbooks reach about 20."""
MAX_DEPTH = 100
_ALWAYS_ALLOWED = 20_000_000
_CELL = 20
"""What an empty cell counts for, in characters."""


@dataclass(frozen=True)
class Row:
    place: str
    """Where it stands in the file, as in "row 7"."""
    cells: dict[str, Any]
    roles: dict[str, str] = field(default_factory=dict)
    """Of the cells whose role the layout decides."""
    kept: dict[str, Any] = field(default_factory=dict)
    """For the case's metadata."""


@dataclass(frozen=True)
class Table:
    rows: list[Row]
    delimiter: str | None = None


class NoQuestion(InputError):
    """No column says what to ask. `headers` are those to choose from."""

    def __init__(self, name: str, headers: Iterable[str]) -> None:
        self.headers = [header for header in headers if header]
        listed = ", ".join(repr(header[:30]) for header in self.headers[:12])
        among = f" among {listed}" if listed else ""
        super().__init__(
            f"{name} has no question column{among}; call one `question`, or choose it with --column question=HEADER."
        )


def limited(name: str, rows: Iterable[Row], file_size: int | None = None) -> list[Row]:
    most = MAX_CHARACTERS if file_size is None else min(MAX_CHARACTERS, _ALWAYS_ALLOWED + MAX_PACKING * file_size)
    kept, size = [], 0
    for row in rows:
        kept.append(row)
        try:
            size += max(_size(row.cells, 0), _size(row.kept, 0))
        except RecursionError:
            raise InputError(f"{name}, {row.place}: nested deeper than the limit of {MAX_DEPTH} levels.") from None
        if len(kept) > MAX_CASES:
            raise too_many(name)
        if size > most:
            raise too_large(name)
    return kept


def too_many(name: str) -> InputError:
    return InputError(f"{name} has more than the limit of {MAX_CASES:,} cases; split it.")


def too_large(name: str) -> InputError:
    return InputError(f"{name} is too large once unpacked; split it, or remove what no case needs.")


def as_json(value: object) -> Any:
    """Dates and the like become text, arrays lists, and NaN null."""
    return json.loads(
        to_json(value, inf_nan_mode="null", fallback=lambda odd: odd.tolist() if hasattr(odd, "tolist") else str(odd))
    )


def _size(value: object, depth: int) -> int:
    if isinstance(value, str):
        return _CELL + len(value)
    if not isinstance(value, dict | list):
        return _CELL
    if depth > MAX_DEPTH:
        raise RecursionError
    return _CELL + sum(_size(each, depth + 1) for each in (value.values() if isinstance(value, dict) else value))
