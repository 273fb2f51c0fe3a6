"""From a file to rows of named cells. Cells of a text table stay text, exactly as typed."""

import csv
import io
import itertools
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolboard.errors import InputError
from toolboard.files import MAX_FILE_BYTES, read_text
from toolboard.tasks.case_files.columns import HEADER_WITHIN, assign, header_score
from toolboard.tasks.case_files.json_rows import Row, json_rows
from toolboard.tasks.case_files.workbooks import sheet_lines

MAX_CASES = 100_000
_NO_HEADER = "has no question column; name one `question`, `input` or `prompt` in a header row"

Lines = Iterable[tuple[int, list[str]]]


@dataclass(frozen=True)
class Table:
    rows: list[tuple[str, Row]]
    """Each with where it stands in the file, as in "row 7"."""
    delimiter: str | None = None


def read_table(path: Path) -> Table:
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path.name} is in a format that cannot be read; save it as .xlsx or .csv.")
    if path.suffix.lower() in (".xlsx", ".xlsm") or zipfile.is_zipfile(path):
        return Table(_limited(path, _rows(path, sheet_lines(path))))
    text = read_text(path)
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or re.match(r'\s*(\[\s*)?\{\s*"', text):
        return Table(_limited(path, json_rows(path, text)))
    delimiter = _delimiter(path, text)
    return Table(_limited(path, _rows(path, _lines(path, text, delimiter))), delimiter)


def _limited(path: Path, rows: Iterator[tuple[str, Row]]) -> list[tuple[str, Row]]:
    kept = list(itertools.islice(rows, MAX_CASES + 1))
    if len(kept) > MAX_CASES:
        raise InputError(f"{path.name} has more than the limit of {MAX_CASES:,} cases; split it.")
    return kept


def _delimiter(path: Path, text: str) -> str:
    """The one that gives the best header, which a `sep=` line may name."""
    if declared := re.match(r'"?sep=(.)"?[,;\t]*\n', text, re.IGNORECASE):
        return declared[1]
    head = text[:200_000].lstrip("\n").split("\n")[:HEADER_WITHIN]

    def score(delimiter: str) -> tuple[int, int]:
        lines = [next(csv.reader([line[:20_000]], delimiter=delimiter, skipinitialspace=True), []) for line in head]
        return max((header_score(cells), len(cells) * bool(header_score(cells))) for cells in lines)

    # With one column there is no delimiter, and a comma in a question is only a comma.
    return max("\t,;|", key=score)


def _lines(path: Path, text: str, delimiter: str) -> Lines:
    csv.field_size_limit(MAX_FILE_BYTES)

    def read(**options: Any) -> Iterator[tuple[int, list[str]]]:
        reader, start = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True, **options), 1
        try:
            for cells in reader:
                yield start, cells
                start = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{path.name}, row {start}: a quotation mark is out of place ({error}); "
                'put the cell in quotes, and write each " in it as "".'
            ) from error

    try:
        return list(
            itertools.islice((line for line in read(skipinitialspace=True) if "".join(line[1]).strip()), 2 * MAX_CASES)
        )
    except InputError:
        if delimiter != "\t":
            raise
        return read(quoting=csv.QUOTE_NONE)  # many programs write TSV with no quoting at all


def _rows(path: Path, lines: Lines) -> Iterator[tuple[str, Row]]:
    filled = ((number, [cell.strip() for cell in cells]) for number, cells in lines if "".join(cells).strip())
    head = list(itertools.islice(filled, HEADER_WITHIN))
    scores = [header_score(cells) for _, cells in head]
    if not any(scores):
        raise InputError(f"{path.name} {_NO_HEADER}.")
    at = scores.index(max(scores))
    number, header = head[at]
    try:
        assign(header)
        if twice := next((name for name in header if name and header.count(name) > 1), None):
            raise InputError(f"two columns are called {twice!r}; rename one")
    except InputError as error:
        raise InputError(f"{path.name}, row {number}: {error}.") from error
    for number, cells in itertools.chain(head[at + 1 :], filled):
        if any(cells[max(index for index, name in enumerate(header) if name) + 1 :]):
            raise InputError(
                f"{path.name}, row {number}: more cells than the header has; put text with a separator in quotes."
            )
        if cells != header:  # as where two files were joined
            yield (
                f"row {number}",
                {name: cell for name, cell in itertools.zip_longest(header, cells, fillvalue="") if name},
            )
