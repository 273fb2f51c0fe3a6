"""The columns that name a case's right page. Their headers are common words, so they count only beside documents."""

from typing import Any

from toolboard.records.pages import PageName, read_pages
from toolboard.tasks.case_files.columns import Columns, squeeze
from toolboard.tasks.case_files.lists import parsed
from toolboard.tasks.case_files.rows import Table

_PAGES = ("rightpage", "sourcepage", "answerpage", "page", "pagenumber", "pageno", "slide", "slidenumber")
_DOCUMENTS = ("rightdocument", "sourcedocument", "sourcefile", "document", "file", "filename", "source", "pdf")


def page_columns(table: Table, headers: list[str], columns: Columns) -> list[str]:
    """As ROLE=HEADER, for those that the user has not named. A column that holds anything else is left alone."""
    free = [each for each in headers if not columns.role(each) and not any(each in row.roles for row in table.rows)]
    found = {role: header for header, role in columns.named.items()}
    named = set(found)
    for role, names in (("pages", _PAGES), ("document", _DOCUMENTS)):
        fitting = (each for name in names for each in free if squeeze(each) in (name, f"{name}s"))
        if header := next((each for each in fitting if _holds(table, each, role)), None):
            found.setdefault(role, header)
    return [f"{role}={header}" for role, header in found.items() if role not in named and "pages" in found]


def take_pages(fields: dict[str, Any]) -> None:
    """Joins a document's name to its page numbers."""
    document, pages = (read_pages(parsed(fields.pop(role, []))) for role in ("document", "pages"))
    if len(document) > 1 and any(not each.source for each in pages):
        raise ValueError("it names several documents; write each page with its own, as deck.pdf, page 3")
    source = document[0].source if document else None
    if names := [str(PageName(each.source or source, each.page)) for each in pages or document]:
        fields["pages"] = names


def _holds(table: Table, header: str, role: str) -> bool:
    cells = [row.cells[header] for row in table.rows if row.cells.get(header) not in (None, "")]
    try:
        names = [name for cell in cells for name in read_pages(parsed(cell))]
    except ValueError:
        return False
    return bool(names) and (role == "pages" or all(name.source for name in names))
