"""A PDF's pages as text, with each ruled table as rows. Through pdfplumber (MIT), one page in memory at a time."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pdfplumber
from pdfminer.pdfdocument import PDFEncryptionError

from toolboard.errors import InputError, describe
from toolboard.rag.documents import SHOW_PAGES, some
from toolboard.text import table_row

MAX_PAGES = 20_000
_FEW_CHARACTERS = 200


def pdf_pages(path: Path, name: str, report: Callable[[str], None], notes: list[str]) -> Iterator[tuple[int, str]]:
    empty, pictured = [], []
    try:
        with pdfplumber.open(path) as pdf:
            pages = len(pdf.pages)
            if pages > MAX_PAGES:
                raise InputError(f"{name} has over {MAX_PAGES:,} pages; split it.")
            for page in pdf.pages:
                report(f"Reading {name}: page {page.page_number} of {pages}")
                if text := _text(page):
                    yield page.page_number, text
                    pictured += [page.page_number] if _is_mostly_picture(page, text) else []
                else:
                    empty.append(page.page_number)
                page.close()
    except InputError:
        raise
    except Exception as error:
        if any(isinstance(cause, PDFEncryptionError) for cause in (error, *error.args)):
            raise InputError(f"{name} is encrypted; save a copy with no password.") from error
        raise InputError(f"{name} is a broken PDF ({describe(error)[:80]}); export it again.") from error
    if len(empty) == pages:
        raise InputError(f"{name} has no text, so it is probably scanned; {SHOW_PAGES}.")
    if empty:
        notes.append(f"{name} has no text on page {some(empty)}: blank, or scanned. To use those, {SHOW_PAGES}.")
    if pictured:
        notes.append(f"{name} is mostly pictures on page {some(pictured)}. To have those read, {SHOW_PAGES}.")


def _is_mostly_picture(page: Any, text: str) -> bool:
    """As a slide is, or a scan that bears a stamp."""
    covered = sum(image["width"] * image["height"] for image in page.images)
    return len(text) < _FEW_CHARACTERS and bool(covered > page.width * page.height / 2)


def _text(page: Any) -> str:
    tables = [table for table in page.find_tables() if len(table.rows) > 1 and len(table.columns) > 1]

    def outside_tables(item: dict[str, Any]) -> bool:
        x, y = (item["x0"] + item["x1"]) / 2, (item["top"] + item["bottom"]) / 2
        return not any(
            left <= x <= right and top <= y <= bottom for left, top, right, bottom in (t.bbox for t in tables)
        )

    # In the order in which the text was written, which keeps columns apart.
    lines = page.filter(outside_tables).extract_text_lines(return_chars=False, use_text_flow=True)
    waiting = sorted(tables, key=lambda table: table.bbox[1])
    text, previous = "", None
    for line in [*lines, None]:
        while waiting and (line is None or line["top"] > waiting[0].bbox[1]):
            text += "\n\n" + "\n".join(map(table_row, waiting.pop(0).extract()))
            previous = None
        if line:
            # A line break within a paragraph is only where the page ran out of width.
            wrapped = previous and 0 <= line["top"] - previous["bottom"] + 2 < 0.6 * (line["bottom"] - line["top"]) + 2
            text += (" " if wrapped else "\n\n") + line["text"]
            previous = line
    return text.strip()
