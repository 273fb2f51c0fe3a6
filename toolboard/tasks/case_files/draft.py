"""A row on its way to being a case."""

from dataclasses import dataclass
from typing import Any

from toolboard.tasks.case_files.columns import Assignment


@dataclass(frozen=True)
class Draft:
    fields: dict[str, Any]
    """By role, where the cell is not blank. Each step takes out the roles that it deals with."""
    headers: Assignment
    """Of the columns in use, blank or not."""
    rest: dict[str, Any]
    """The case's metadata."""
    extracted: dict[str, Any]
    """The cells that are fields of the schema."""

    def header(self, role: str) -> str:
        return next(iter(self.headers.get(role, ())), "")
