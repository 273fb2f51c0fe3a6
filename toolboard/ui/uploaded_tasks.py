"""The tasks that the owner has uploaded, which are loaded again when the app starts.

Their files lie beside the results. The list of them does not: results get copied from other people, and a list that
came along with them would have their code run here.
"""

import contextlib
import json
from collections.abc import Collection
from pathlib import Path

from toolboard.errors import InputError
from toolboard.files import cache_folder, write_whole
from toolboard.records import fingerprint
from toolboard.tasks.registry import find_tasks, registry
from toolboard.tasks.task import Task


class UploadedTasks:
    def __init__(self, results: Path) -> None:
        self._list = cache_folder() / "uploaded-tasks" / f"{fingerprint(str(results))}.json"
        self.references: dict[str, str] = {}
        """By name, with those that did not load."""
        self.tasks: dict[str, Task] = {}
        """By reference."""
        self.problems: dict[str, str] = {}
        """By name."""

    def load(self, taken: Collection[str]) -> None:
        """`taken` are the names of the tasks that the app was started with, which come first."""
        with contextlib.suppress(OSError, ValueError, TypeError):
            self.references = dict(json.loads(self._list.read_bytes()))
        for name, reference in self.references.items():
            try:
                if name in taken:
                    raise InputError("The app was started with a task of this name, which is used in its place.")
                self.tasks |= find_tasks(reference)
            except InputError as error:
                self.problems[name] = str(error)

    def add(self, found: dict[str, Task]) -> None:
        """Each replaces an earlier one of its name."""
        if taken := [task.name for task in found.values() if task.name in registry]:
            raise InputError(f"A built-in task is already called {taken[0]}; give yours another name.")
        self._keep(self.references | {task.name: reference for reference, task in found.items()}, found)

    def remove(self, name: str) -> None:
        """Its files stay, so that its runs can still be resumed."""
        self._keep({each: reference for each, reference in self.references.items() if each != name}, {})

    def _keep(self, references: dict[str, str], new: dict[str, Task]) -> None:
        try:
            self._list.parent.mkdir(parents=True, exist_ok=True)
            write_whole(self._list, json.dumps(references))
        except OSError as error:
            raise InputError(f"Cannot write to {self._list.parent} ({error.strerror}); set XDG_CACHE_HOME.") from error
        self.references = references
        self.tasks = {key: task for key, task in (self.tasks | new).items() if key in references.values()}
        self.problems = {
            name: why for name, why in self.problems.items() if name in references and references[name] not in new
        }
