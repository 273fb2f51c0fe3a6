"""From the lines of a table to rows of named cells. Cells of a text table stay text, exactly as typed."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from string import ascii_uppercase
from typing import Any

from toolboard.errors import InputError
from toolboard.files import MAX_FILE_BYTES
from toolboard.tasks.case_files.columns import HEADER_WITHIN, Columns
from toolboard.tasks.case_files.images import is_image_header
from toolboard.tasks.case_files.rows import MAX_CASES, NoQuestion, Row

Lines = Iterable[tuple[int, list[str]]]
"""Each with its number. None is blank, and their cells are stripped."""


def find_delimiter(text: str, columns: Columns) -> str:
    """The one that gives the best header, which a `sep=` line may name."""
    if declared := re.match(r'"?sep=(.)"?[,;\t]*\n', text, re.IGNORECASE):
        return declared[1]
    start = text[:200_000].lstrip("\n")
    csv.field_size_limit(MAX_FILE_BYTES)

    def score(delimiter: str) -> tuple[bool, int, int, int]:
        def split(lines: Iterable[str]) -> Iterator[list[str]]:
            rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            return ([cell.strip() for cell in cells] for cells in rows if any(cells))

        records = list(itertools.islice(split(io.StringIO(start)), 3))
        lines = [next(split([line[:20_000]]), []) for line in start.split("\n")[:HEADER_WITHIN]]
        known, width = max((columns.header_score(cells), len(cells)) for cells in lines)
        return is_quiz(records, columns), known, width if known else 0, 0 if known else min(map(len, records or [[]]))

    # With one column there is no delimiter, and a comma in a question is only a comma.
    return max("\t,;|", key=score)


def text_lines(name: str, text: str, delimiter: str) -> Lines:
    csv.field_size_limit(MAX_FILE_BYTES)

    def read(quoted: bool) -> Iterator[tuple[int, list[str]]]:
        quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True, skipinitialspace=True, quoting=quoting)
        start = 1
        try:
            for cells in reader:
                if re.fullmatch(r"(`{3,}|~{3,})\w*", "".join(cells).strip()):
                    raise InputError(
                        f"{name}, row {start}: this line is a Markdown code fence; keep only the table, without the "
                        "fences or any text around them."
                    )
                if "".join(cells).strip() and not (start == 1 and re.fullmatch("(?i)sep=.?", "".join(cells))):
                    yield start, [cell.strip() for cell in cells]
                start = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{name}, row {start}: a quotation mark is out of place ({error}); "
                'put the cell in quotes, and write each " in it as "".'
            ) from error

    try:
        return list(itertools.islice(read(quoted=True), 2 * MAX_CASES))
    except InputError:
        if delimiter != "\t":
            raise
        return read(quoted=False)  # many programs write TSV with no quoting at all


def is_quiz(lines: Sequence[list[str]], columns: Columns) -> bool:
    """MMLU's layout, which has no header: a question, its options and the right one's letter."""
    rows = [_trimmed(cells) for cells in lines]
    if not rows or len(rows[0]) < 4 or columns.role(rows[0][0]):
        return False
    letters = set(ascii_uppercase[: len(rows[0]) - 2])
    return all(len(cells) == len(rows[0]) and cells[-1] in letters for cells in rows)


def table_rows(name: str, lines: Lines, columns: Columns) -> Iterator[Row]:
    lines = iter(lines)
    head = list(itertools.islice(lines, HEADER_WITHIN))
    at, header = _header(name, head, columns)
    if twice := next((title for title, count in Counter(header).items() if title and count > 1), None):
        raise InputError(f"{name}, row {head[at][0]}: two columns are called {twice!r}; rename one.")
    try:
        columns.assign(filter(None, header))
    except InputError as error:
        if "assertions" not in map(columns.role, header):  # promptfoo's variables may be called anything
            raise InputError(f"{name}, row {head[at][0]}: {error}.") from error
    width = len(_trimmed(header))
    for number, cells in itertools.chain(head[at + 1 :], lines):
        if any(cells[width:]):
            raise InputError(
                f"{name}, row {number}: more cells than the header has; put text with a separator in quotes."
            )
        if cells != header:  # as where two files were joined
            named = itertools.zip_longest(header, cells, fillvalue="")
            yield Row(f"row {number}", {title: cell for title, cell in named if title})


def _header(name: str, head: list[tuple[int, list[str]]], columns: Columns) -> tuple[int, list[str]]:
    """With its place among the first lines, which is -1 where the file has none."""
    lines = [cells for _, cells in head]
    widest = max(map(_trimmed, lines), key=len, default=[])
    if is_quiz(lines[:3], columns):
        return -1, ["question", *ascii_uppercase[: len(_trimmed(lines[0])) - 2], "answer"]
    if columns.named and all(map(str.isdecimal, columns.named)):
        return -1, [str(number) for number in range(1, len(widest) + 1)]
    scores = [columns.header_score(cells) for cells in lines]
    if not any(scores) and lines and any(is_image_header(cell, columns) for cell in lines[0]):
        return 0, lines[0]  # what is to be extracted from an image needs no question
    if not any(scores):
        raise NoQuestion(name, widest)
    at = scores.index(max(scores))
    return at, lines[at]


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((place for place, cell in enumerate(cells, 1) if cell), default=0)]
