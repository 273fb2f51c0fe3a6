"""The lines of an Excel workbook, as the spreadsheet shows them. Time and memory follow the cells that exist."""

import io
import zipfile
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toolboard.errors import InputError, describe
from toolboard.files import MAX_FILE_BYTES, read_bytes
from toolboard.tasks.case_files.columns import HEADER_WITHIN, Columns
from toolboard.tasks.case_files.number_formats import shown
from toolboard.tasks.case_files.rows import MAX_CASES, MAX_PACKING, too_large, too_many
from toolboard.tasks.case_files.tables import Lines, is_quiz

MAX_CELLS = 5_000_000
"""Rows that hold something, times columns that do."""

Grid = dict[int, dict[int, str]]


class _NoValue(str):
    """A formula that failed or was never calculated, as its cell's address."""


def sheet_lines(path: Path, columns: Columns) -> Lines:
    """Of the one visible sheet that has cases."""
    import openpyxl

    data = read_bytes(path)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > min(5 * MAX_FILE_BYTES, max(5_000_000, MAX_PACKING * len(data))):
            raise too_large(path.name)
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        found = [sheet for sheet in sheets if len(sheets) > 1 and _has_cases(path.name, sheet, columns)]
        if len(found) > 1:
            titles = ", ".join(sheet.title for sheet in found)
            raise InputError(f"{path.name} has cases on several sheets ({titles}); keep one in each file.")
        lines = _lines(path.name, _grid(path.name, (found or sheets)[0])) if sheets else []
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path.name} cannot be opened as a workbook ({describe(error)}); is it encrypted?") from error
    for number, cells in lines:
        if address := next((cell for cell in cells if isinstance(cell, _NoValue)), None):
            raise InputError(
                f"{path.name}, row {number}: the formula in {address} has no value; recalculate and save the workbook."
            )
    return lines


def _has_cases(name: str, sheet: Any, columns: Columns) -> bool:
    head = [cells for _, cells in _lines(name, _grid(name, sheet, HEADER_WITHIN))]
    return is_quiz(head[:3], columns) or any(map(columns.header_score, head))


def _lines(name: str, grid: Grid) -> list[tuple[int, list[str]]]:
    filled = sorted({column for cells in grid.values() for column in cells})
    if len(grid) * len(filled) > MAX_CELLS:
        raise too_large(name)
    return [(number, [grid[number].get(column, "") for column in filled]) for number in sorted(grid)]


def _grid(name: str, sheet: Any, rows: int | None = None) -> Grid:
    """The cells that hold something, by row and column."""
    grid: Grid = {}
    with sheet._get_source() as source:
        parser = _parser(source, sheet)
        for number, cells in parser.parse():
            if filled := dict(_filled(sheet, cells)):
                grid.setdefault(number, {}).update(filled)
            if len(grid) == rows:
                return grid
            if len(grid) > MAX_CASES + HEADER_WITHIN:
                raise too_many(name)
    numbers, copies = sorted(grid), 0
    for merged in parser.merged_cells.mergeCell if parser.merged_cells else ():
        # A merged cell belongs to each row that it spans, under its first column.
        text = grid.get(merged.min_row, {}).get(merged.min_col)
        spanned = range(bisect_left(numbers, merged.min_row), bisect_right(numbers, merged.max_row)) if text else ()
        if (copies := copies + len(spanned)) > MAX_CELLS:
            raise too_large(name)
        for place in spanned:
            grid[numbers[place]][merged.min_col] = text or ""
    return grid


def _parser(source: Any, sheet: Any) -> Any:
    """openpyxl's own, because its public iterators make up every row and cell that the file skips."""
    from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

    class Parser(WorkSheetParser):  # type: ignore[misc]
        def parse_cell(self, element: Any) -> Any:
            cell = super().parse_cell(element)
            if cell["value"] is None and cell["data_type"] != "str" and element.find(FORMULA_TAG) is not None:
                cell["data_type"] = "e"
            return cell

    return Parser(source, sheet._shared_strings, data_only=True)


def _filled(sheet: Any, cells: list[dict[str, Any]]) -> Iterator[tuple[int, str]]:
    from openpyxl.cell.read_only import ReadOnlyCell

    for given in cells:
        cell = ReadOnlyCell(sheet, **given)
        if cell.data_type == "e":
            yield cell.column, _NoValue(cell.coordinate)
        elif isinstance(cell.value, str):
            if text := cell.value.strip():
                yield cell.column, text
        elif cell.value is not None:
            yield cell.column, shown(cell.value, cell.number_format or "", sheet.parent.epoch)
