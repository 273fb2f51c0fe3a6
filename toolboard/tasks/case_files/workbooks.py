"""The rows of an Excel workbook, as the spreadsheet shows them."""

import datetime
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from toolboard.errors import InputError, describe
from toolboard.files import MAX_FILE_BYTES
from toolboard.tasks.case_files.columns import HEADER_WITHIN, header_score


def sheet_lines(path: Path) -> Iterable[tuple[int, list[str]]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 5 * MAX_FILE_BYTES:
                raise InputError(f"{path.name} is too large once unpacked; split it, or save it as CSV.")
        books = [
            openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=data)
            for data in (True, False)
        ]
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path.name} cannot be opened as a workbook ({describe(error)}); is it encrypted?") from error

    def lines(name: str) -> Iterator[tuple[int, list[str]]]:
        for book in books:
            book[name].reset_dimensions()  # some programs write a wrong size, which would hide rows
        for number, (values, formulas) in enumerate(zip(*(book[name].iter_rows() for book in books), strict=True), 1):
            for value, formula in zip(values, formulas, strict=True):
                if value.data_type == "e" or (
                    value.value is None and formula.data_type == "f" and value.data_type != "str"
                ):
                    raise InputError(
                        f"{path.name}, row {number}: the formula in {formula.coordinate} has no value; "
                        "recalculate and save the workbook."
                    )
            yield number, [_shown(cell.value, cell.number_format or "") for cell in values]

    def has_header(name: str) -> bool:
        head = books[0][name].iter_rows(max_row=HEADER_WITHIN, values_only=True)
        return any(header_score([str(cell) for cell in cells]) for cells in head)

    names = [sheet.title for sheet in books[0].worksheets if sheet.sheet_state == "visible" and has_header(sheet.title)]
    if len(names) > 1:
        raise InputError(f"{path.name} has cases on several sheets ({', '.join(names)}); keep one in each file.")
    return lines(names[0]) if names else []


def _shown(value: object, number_format: str) -> str:
    """As the spreadsheet shows it, where that differs from what it stores."""
    if isinstance(value, datetime.datetime):
        return value.date().isoformat() if value.time() == datetime.time() else value.isoformat(" ")
    if isinstance(value, datetime.time):
        return value.isoformat("seconds" if value.second else "minutes")
    if isinstance(value, int | float) and not isinstance(value, bool):
        if "%" in number_format:
            return f"{value * 100:.12g}%"
        digits = str(value) if isinstance(value, int) else f"{value:.15g}"
        return digits.zfill(len(number_format)) if re.fullmatch("0+", number_format) else digits
    return "" if value is None else str(value).upper() if isinstance(value, bool) else str(value)
