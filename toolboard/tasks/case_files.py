"""Reads cases from a JSON Lines file."""

import json
from pathlib import Path

from toolboard.errors import InputError, describe
from toolboard.files import read_text
from toolboard.records import Case


def read_case_file(path: Path) -> list[Case]:
    cases = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            if line.strip():
                cases.append(Case.model_validate(json.loads(line)))
        except ValueError as error:
            raise InputError(f"{path.name}, line {number}, is not a case: {describe(error)}.") from error
    return cases
