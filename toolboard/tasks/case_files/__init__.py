"""Reads a user's cases as people really save them. No row is dropped, and what is ambiguous is refused by name.

columns.py   what the columns may be called
tables.py    from a file to rows, with workbooks.py and json_rows.py; or langsmith.py
decimals.py  decimal commas and thousands marks
cells.py     from a row to a case
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from toolboard.errors import InputError, describe
from toolboard.records import Case
from toolboard.tasks.case_files.cells import to_case
from toolboard.tasks.case_files.decimals import settle_numbers
from toolboard.tasks.case_files.langsmith import PREFIX, read_dataset
from toolboard.tasks.case_files.tables import read_table


def read_case_file(
    path: Path,
    schema: dict[str, Any] | None = None,
    logged: bool = False,
    columns: Sequence[str] = (),
    lists: str | None = None,
) -> list[Case]:
    """With `logged`, an `output` column is an answer to grade. Otherwise it may stand in for a missing reference."""
    table = read_dataset(str(path).removeprefix(PREFIX)) if str(path).startswith(PREFIX) else read_table(path)
    settle_numbers(table, path.name, schema)
    cases = []
    for place, row in table.rows:
        try:
            cases.append(to_case(row, schema, logged))
        except (InputError, ValueError) as error:
            cause = str(error) if type(error) is ValueError else describe(error)
            raise InputError(f"{path.name}, {place}: {cause.rstrip('.')}.") from error
    return cases
