"""Reads a user's cases as people really save them. No row is dropped, and what is ambiguous is refused by name.

From a file to rows (rows.py):
    formats.py   chooses among tables.py, workbooks.py, json_rows.py, yaml_rows.py and parquet.py; or langsmith.py
    layouts.py   the nested layouts of benchmarks and tools, with promptfoo.py
    decimals.py  decimal commas and thousands marks
From a row to a case:
    columns.py   what the columns may be called
    cells.py     sorts a row's cells by role into a draft, and makes the case of that
    images.py    the columns that hold images
    conventions.py  what only the whole file can tell
    prompts.py   what the model is shown, with chats.py and choices.py
    answers.py   what is right, with assertions.py
    pages.py     on which page of the documents that is
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from toolboard.errors import InputError, describe
from toolboard.records import Case
from toolboard.records.image_paths import named_by
from toolboard.tasks.case_files.answers import unpack_reference
from toolboard.tasks.case_files.cells import sort_cells, to_case
from toolboard.tasks.case_files.columns import Columns
from toolboard.tasks.case_files.conventions import Player, conventions_of
from toolboard.tasks.case_files.decimals import settle_numbers
from toolboard.tasks.case_files.formats import read_table
from toolboard.tasks.case_files.images import attach, image_columns, with_data_urls
from toolboard.tasks.case_files.layouts import lay_out
from toolboard.tasks.case_files.pages import page_columns
from toolboard.tasks.case_files.rows import NoQuestion, Row, Table, as_json, limited

__all__ = ["Player", "Reading", "headers_of", "read_case_file", "read_file", "read_rows"]


@dataclass(frozen=True)
class Reading:
    cases: list[Case]
    used: dict[str, str]
    """The role of each column that has one."""
    ignored: list[str]
    """The other columns. They are kept as metadata, for evaluators."""
    warnings: list[str]


def read_file(
    path: Path,
    schema: dict[str, Any] | None = None,
    player: Player = "model",
    columns: Sequence[str] = (),
    lists: str | None = None,
) -> Reading:
    """`columns` are ROLE=HEADER. `lists` says whether a list of answers means any one of them, or all."""
    named = Columns(columns)
    with named_by(path):
        return _read(path.name, read_table(path, named), schema, player, named, lists)


def read_case_file(
    path: Path,
    schema: dict[str, Any] | None = None,
    logged: bool = False,
    columns: Sequence[str] = (),
    lists: str | None = None,
    player: Player = "model",
) -> list[Case]:
    """With `logged`, an `output` column is an answer to grade. Otherwise it may stand in for a missing reference."""
    return read_file(path, schema, "log" if logged else player, columns, lists).cases


def read_rows(
    rows: Sequence[Mapping[str, Any]],
    schema: dict[str, Any] | None = None,
    player: Player = "model",
    columns: Sequence[str] = (),
    lists: str | None = None,
) -> list[Case]:
    """From dicts, shaped as the lines of a JSON Lines file may be."""
    name, named = "The data", Columns(columns)

    def laid_out() -> Iterator[Row]:
        for number, row in enumerate(rows, 1):
            with _at(name, f"item {number}"):
                item = as_json(with_data_urls(row))
            yield from lay_out(name, Row(f"item {number}", item), named)

    return _read(name, Table(limited(name, laid_out())), schema, player, named, lists).cases


def headers_of(path: Path) -> list[str]:
    """The columns to choose from, also in a file whose cases cannot be read as they stand."""
    try:
        return _headers(read_table(path, Columns()))
    except NoQuestion as error:
        return error.headers
    except InputError:
        return []


def _read(
    name: str, table: Table, schema: dict[str, Any] | None, player: Player, columns: Columns, lists: str | None
) -> Reading:
    headers = _headers(table)
    if headers and (missing := columns.named.keys() - map(columns.name_for, headers)):
        raise InputError(f"{name} has no column {min(missing)!r}; it has {', '.join(map(repr, headers[:30]))}.")
    if counts := [header for header in headers if _counts_turns(table, header, columns)]:
        columns = Columns([*(f"{role}={key}" for key, role in columns.named.items()), f"ignore={counts[0]}"])
    if player == "rag" and (paged := page_columns(table, headers, columns)):
        columns = Columns([*(f"{role}={key}" for key, role in columns.named.items()), *paged])
    pictures = image_columns(table, headers, columns, player, (schema or {}).get("properties", ()))
    whole_rows, table = table.rows, replace(table, rows=[*map(pictures.without, table.rows)])
    settle_numbers(table, name, schema, columns)
    drafts = []
    for row, whole in zip(table.rows, whole_rows, strict=True):
        with _at(name, row.place):
            drafts.append(sort_cells(row, columns, schema))
            attach(drafts[-1], pictures.images_of(whole, columns), schema is not None)
            unpack_reference(drafts[-1], table.delimiter is not None, lists)
    if drafts and not any(draft.headers.keys() & {"question", "messages", "variable", "turns"} for draft in drafts):
        raise NoQuestion(name, headers)
    conventions = conventions_of(drafts, player, lists)
    cases = []
    for row, draft in zip(table.rows, drafts, strict=True):
        with _at(name, row.place):
            cases.append(to_case(draft, schema, conventions))
    roles = {header: role for draft in drafts for role, each in draft.headers.items() for header in each}
    roles |= dict.fromkeys(pictures.headers, "images")
    used = {header: roles[header] for header in headers if header in roles}
    return Reading(
        cases, used, [header for header in headers if header not in used], [*conventions.warnings, *pictures.warnings]
    )


def _counts_turns(table: Table, header: str, columns: Columns) -> bool:
    """Where a `turns` column holds only small numbers, it says how many there were."""
    if columns.name_for(header) or columns.role(header) != "turns":
        return False
    return all(re.fullmatch(r"\d{0,2}", str(row.cells.get(header) or "")) for row in table.rows)


def _headers(table: Table) -> list[str]:
    return list(dict.fromkeys(header for row in table.rows for header in row.cells))


@contextmanager
def _at(name: str, place: str) -> Iterator[None]:
    try:
        yield
    except (InputError, ValueError, RecursionError) as error:
        cause = str(error) if type(error) is ValueError else describe(error)
        raise InputError(f"{name}, {place}: {cause.rstrip('.')}.") from error
