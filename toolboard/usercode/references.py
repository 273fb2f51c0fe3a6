"""How a user points at their code: FILE.py:NAME, or an object that was passed in."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolboard.errors import InputError
from toolboard.usercode.loading import import_path

IN_CODE = "<in code>"
"""Starts the name of something that was passed as an object, and so cannot be found again."""


@dataclass(frozen=True)
class Reference:
    """A path, and for a Python file perhaps a name in it."""

    path: Path
    name: str = ""

    @classmethod
    def parse(cls, text: str | Path) -> "Reference":
        file, colon, name = str(text).rpartition(".py:")
        return cls(Path(f"{file}.py").expanduser(), name) if colon else cls(Path(text).expanduser())

    def __str__(self) -> str:
        return f"{self.path}:{self.name}" if self.name else str(self.path)

    def absolute(self) -> "Reference":
        return Reference(self.path.resolve(), self.name)

    def load(self) -> Callable[..., Any]:
        """A function, or an object that stands for one, such as a Runnable."""
        if not self.name:
            raise InputError(f"{str(self)!r} should name a file and a function in it, as in mine.py:build.")
        found: Any = getattr(import_path(self.path), self.name, None)
        if not (callable(found) or hasattr(found, "evaluate_run") or hasattr(found, "invoke")):
            raise InputError(f"{self.path.name} has no function called {self.name!r}; check the name after the colon.")
        return found  # type: ignore[no-any-return]


def in_code(reference: object) -> bool:
    return isinstance(reference, str) and reference.startswith(IN_CODE)


def name_of(function: object) -> str:
    named = getattr(function, "func", None) or getattr(function, "afunc", None) or function
    return str(getattr(named, "__name__", type(named).__name__))
