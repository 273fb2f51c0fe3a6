"""The ${...} of a config. One that no editor would fill in is left for the server, or its shell, to read."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolboard.errors import InputError

_VARIABLE = re.compile(r"\$\{([^{}]+)\}")
_OF_THE_WORKSPACE = ("workspaceFolder", "workspaceRoot", "workspaceFolderBasename")

_answers: dict[tuple[Path, str], str] = {}
"""What the user typed. It is kept by config, so that a key for one server never goes to another, and never on disk."""


@dataclass(frozen=True)
class Question:
    """A ${input:ID}, which VS Code would ask its user for."""

    config: Path
    id: str
    description: str = ""

    @property
    def variable(self) -> str:
        return f"TOOLBOARD_INPUT_{re.sub(r'[^A-Za-z0-9]', '_', self.id).upper()}"

    def answer(self, value: str) -> None:
        _answers[self.config, self.id] = value


class Unanswered(InputError):
    def __init__(self, question: Question) -> None:
        super().__init__(
            f"{question.config.name} asks for {question.description or question.id}; "
            f"put it in the environment variable {question.variable}."
        )
        self.question = question


def forget_answers(config: Path) -> None:
    for key in [key for key in _answers if key[0] == config]:
        del _answers[key]


class Variables:
    """For one server. `used` gathers each value that came from outside the file, under a name that says what it is."""

    def __init__(self, config: Path, workspace: Path | None, inputs: Mapping[str, Mapping[str, Any]]) -> None:
        self._config, self._workspace, self._inputs = config, workspace, inputs
        self.used: list[tuple[str, str]] = []

    def fill(self, text: str, left: Collection[str] = ()) -> str:
        """`left` are the server's own variables, which it may fill in itself."""
        return _VARIABLE.sub(lambda found: found[0] if found[1] in left else self._value(found[1]), text)

    def _value(self, name: str) -> str:
        kind, _, rest = name.partition(":")
        if kind == "input":
            return self._input(rest)
        if kind == "env":
            if rest not in os.environ:
                raise InputError(f"{self._config.name} uses the environment variable {rest}, which is not set; set it.")
            return self._note(rest, os.environ[rest])
        if kind in _OF_THE_WORKSPACE:
            if self._workspace is None:
                raise InputError(
                    f"{self._config.name} uses ${{{kind}}}, and an upload is in no workspace; type its path instead."
                )
            return self._workspace.name if kind.endswith("Basename") else str(self._workspace)
        if kind in ("command", "config") and rest:
            raise InputError(f"{self._config.name} uses ${{{name}}}, which only VS Code knows; write its value there.")
        if known := {"userHome": str(Path.home()), "pathSeparator": os.sep, "/": os.sep}.get(name):
            return known
        variable, has_default, default = name.partition(":-")
        if os.environ.get(variable):
            return self._note(variable, os.environ[variable])
        return self._note(variable, default) if has_default else f"${{{name}}}"

    def _input(self, name: str) -> str:
        declared = self._inputs.get(name, {})
        question = Question(self._config, name, str(declared.get("description") or ""))
        value = _answers.get((self._config, name), os.environ.get(question.variable, declared.get("default")))
        if value is None:
            raise Unanswered(question)
        return self._note(f"{name} (a password)" if declared.get("password") else name, str(value))

    def _note(self, name: str, value: str) -> str:
        self.used.append((name, value))
        return value
