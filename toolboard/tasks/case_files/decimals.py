"""Rewrites numbers in a text table with a decimal point. The rest of the file says what `1,234` means."""

import re
from typing import Any

from toolboard.errors import InputError
from toolboard.tasks.case_files.columns import Columns
from toolboard.tasks.case_files.rows import Table

_EITHER = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_COMMA = re.compile(r"[-+−]?(?:(?:0|[1-9]\d*),\d+|[1-9]\d{0,2}(?:[. \u00a0\u202f']\d{3})+,\d+)")
_POINT = re.compile(r"[-+−]?(?:\d+\.\d+|[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?)")
_DOTTED_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}(?:\.\d{3})+")


def settle_numbers(table: Table, file: str, schema: dict[str, Any] | None, columns: Columns) -> None:
    if table.delimiter is None:  # JSON and Excel know their numbers
        return
    numeric = {key for key, field in (schema or {}).get("properties", {}).items() if "number" in str(field)}
    cells = [
        (row.place, row.cells, key)
        for row in table.rows
        for key in row.cells
        if key not in row.roles and (columns.role(key) == "reference" or key in numeric)
    ]
    clear = [row[key] for _, row, key in cells if not _EITHER.fullmatch(row[key])]
    commas, points = (any(map(pattern.fullmatch, clear)) for pattern in (_COMMA, _POINT))
    for place, row, key in cells:
        text = row[key]
        if _EITHER.fullmatch(text) and commas == points and (commas or table.delimiter == ";"):
            raise InputError(
                f"{file}, {place}: {text} could be a whole number or a decimal; "
                f"write {re.sub('[.,]', '', text)} for the whole number, or {text}0 for the decimal."
            )
        decimal = _COMMA.fullmatch(text) and (commas or not _EITHER.fullmatch(text))
        if decimal or (commas and not points and _DOTTED_THOUSANDS.fullmatch(text)):
            row[key] = re.sub(r"[. \u00a0\u202f']", "", text).replace(",", ".")
