"""The rows of a JSON or JSON Lines file, and of any other document of lists and objects."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from toolboard.errors import InputError
from toolboard.tasks.case_files.columns import Columns
from toolboard.tasks.case_files.layouts import is_case
from toolboard.tasks.case_files.promptfoo import is_config
from toolboard.tasks.case_files.rows import Row


def json_documents(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Values one after another, on one line each or on many, with the line that each starts on."""
    decoder, position, line, space = json.JSONDecoder(), 0, 1, re.compile(r"[\s,\ufeff]*")
    while (gap := space.match(text, position)) and gap.end() < len(text):
        line += text.count("\n", position, gap.end())
        try:
            value, position = decoder.raw_decode(text, gap.end())
        except (ValueError, RecursionError) as error:
            where = line if path.suffix.lower() == ".jsonl" else getattr(error, "lineno", line)
            raise InputError(f"{path.name}, line {where}: not valid JSON ({getattr(error, 'msg', error)}).") from error
        yield line, value
        line += text.count("\n", gap.end(), position)


def rows_in(documents: Iterable[tuple[int, Any]], columns: Columns) -> Iterator[Row]:
    """A document is a case, a list of cases, an object that holds such a list, or an object of columns."""
    for line, document in documents:
        value = _unwrapped(document, columns) if isinstance(document, dict) else document
        if isinstance(value, list):
            within = f" of line {line}" if line > 1 else ""
            yield from (Row(f"item {number}{within}", item) for number, item in enumerate(value, 1))
        else:
            yield Row(f"line {line}", value)


def _unwrapped(document: dict[str, Any], columns: Columns) -> Any:
    if is_config(document):
        return document
    if not is_case(document, columns):
        lists = [each for each in document.values() if isinstance(each, list) and each and isinstance(each[0], dict)]
        return lists[0] if len(lists) == 1 else document
    # As ragas and pandas write a table: a list for each column, or an object by row number.
    table = {
        key: list(cells.values()) if isinstance(cells, dict) and all(map(str.isdecimal, cells)) else cells
        for key, cells in document.items()
    }
    if not all(isinstance(cells, list) for cells in table.values()) or len(set(map(len, table.values()))) > 1:
        return document
    if not any(columns.role(key) == "question" and isinstance(cell, str) for key in table for cell in table[key][:1]):
        return document
    return [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]
