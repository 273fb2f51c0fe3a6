"""Worked examples that a user gives in a file, in place of a task's own."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolboard.errors import InputError, describe
from toolboard.records import Case, fingerprint
from toolboard.records.identity import case_hashes
from toolboard.tasks.case_files import headers_of, read_file
from toolboard.tasks.case_files.columns import squeeze
from toolboard.tasks.case_files.lists import parsed, split


@dataclass(frozen=True)
class ExampleFile:
    name: str
    cases: Sequence[Case]

    @property
    def hash(self) -> str:
        """Of all that can reach a prompt, in its order. The file's name and format are no part of it."""
        solved = [
            [[call.given() for call in case.solution or ()], case.reference_text, case.thoughts] for case in self.cases
        ]
        return fingerprint([case_hashes(self.cases, "tool use"), solved])


def read_examples(
    path: Path, columns: Sequence[str] = (), lists: str | None = None, schema: dict[str, Any] | None = None
) -> ExampleFile:
    """It is read as the file of cases is: `columns` hold where it has them, and a `schema`'s fields may be columns."""
    headers = {header.casefold() for header in headers_of(path)} if columns or schema else set()
    fields = None if "reference" in headers else schema  # a whole reply is shown as it was written
    shared = [each for each in columns if each.partition("=")[2].strip().casefold() in headers]
    cases = []
    for number, case in enumerate(read_file(path, fields, columns=shared, lists=lists).cases, 1):
        try:
            cases.append(_solved(case))
        except ValueError as error:
            cause = str(error) if type(error) is ValueError else describe(error).removeprefix("Value error, ")
            raise InputError(f"{path.name}, example {number}: {cause.rstrip('.')}.") from error
    if not cases:
        raise InputError(f"{path.name} holds no examples.")
    return ExampleFile(path.name, cases)


def _solved(case: Case) -> Case:
    """Only here does a `thoughts` column mean anything. In a file of cases it stays metadata."""
    # A solution that is prose stays metadata too. But calls that could not be read would leave an example with none.
    unread = [value for key, value in case.metadata.items() if squeeze(key) == "solution"]
    if case.solution is None and any(re.search(r"""["']name["']\s*:|^\s*\[\s*\{""", str(each)) for each in unread):
        raise ValueError('its solution is not a JSON list of calls, such as [{"name": "add", "arguments": {"a": 1}}]')
    if case.reference is None and case.solution is None:
        raise ValueError("it is not solved; give it a reference, a solution, or both")
    if case.user_side and not case.messages:
        raise ValueError("it has turns; write the whole conversation as its messages")
    metadata = dict(case.metadata)
    cell = parsed(metadata.pop(next((key for key in metadata if squeeze(key) == "thoughts"), "thoughts"), None))
    thoughts = split(cell, "\n") if isinstance(cell, str) else cell or []
    if not isinstance(thoughts, list) or not all(isinstance(each, str) for each in thoughts):
        raise ValueError("its thoughts must be a list of texts")
    return Case.model_validate({**dict(case), "metadata": metadata, "thoughts": thoughts})
