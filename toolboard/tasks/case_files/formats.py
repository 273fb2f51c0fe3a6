"""From a file of any format to rows."""

import re
import zipfile
from collections.abc import Iterable
from pathlib import Path

from toolboard.errors import InputError
from toolboard.files import read_bytes, read_text
from toolboard.tasks.case_files import promptfoo
from toolboard.tasks.case_files.columns import Columns
from toolboard.tasks.case_files.json_rows import json_documents, rows_in
from toolboard.tasks.case_files.langsmith import PREFIX, read_dataset
from toolboard.tasks.case_files.layouts import lay_out
from toolboard.tasks.case_files.parquet import parquet_rows
from toolboard.tasks.case_files.rows import Row, Table, limited
from toolboard.tasks.case_files.tables import find_delimiter, table_rows, text_lines
from toolboard.tasks.case_files.workbooks import sheet_lines
from toolboard.tasks.case_files.yaml_rows import yaml_documents


def read_table(path: Path, columns: Columns) -> Table:
    def tests_in(other: Path) -> Iterable[Row]:
        return _rows(other, Columns())[0]

    rows, delimiter = _rows(path, columns)
    tests = (test for row in rows for test in promptfoo.expand(path, row, tests_in))
    flat = (each for row in tests for each in lay_out(path.name, row, columns))
    return Table(limited(path.name, flat, path.stat().st_size if path.is_file() else None), delimiter)


def _rows(path: Path, columns: Columns) -> tuple[Iterable[Row], str | None]:
    """As they stand in the file; with the delimiter, if it is a text table."""
    suffix = path.suffix.lower()
    if str(path).startswith(PREFIX):
        return read_dataset(str(path).removeprefix(PREFIX)), None
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path.name} is in a format that cannot be read; save it as .xlsx or .csv.")
    if path.is_file() and path.stat().st_size < 300 and read_bytes(path).startswith(b"version https://git-lfs"):
        raise InputError(f"{path.name} is a Git LFS pointer, and holds no cases; fetch them with `git lfs pull`.")
    if suffix in (".parquet", ".pq"):
        return parquet_rows(path, columns), None
    if suffix in (".xlsx", ".xlsm") or zipfile.is_zipfile(path):
        return table_rows(path.name, sheet_lines(path, columns), columns), None
    text = read_text(path)
    if suffix in (".yaml", ".yml"):
        return rows_in(yaml_documents(path.name, text), columns), None
    if suffix in (".json", ".jsonl", ".ndjson") or re.match(r'\s*(\[\s*)?\{\s*"', text):
        return rows_in(json_documents(path, text), columns), None
    delimiter = find_delimiter(text, columns)
    return table_rows(path.name, text_lines(path.name, text, delimiter), columns), delimiter
