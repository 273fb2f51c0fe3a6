"""Finds tasks by name or by path. The built-in ones load exactly as a user's own file does."""

import difflib
from collections.abc import Iterator, Mapping
from dataclasses import astuple
from functools import cached_property
from pathlib import Path

from toolboard.errors import InputError
from toolboard.files import builtin_folder
from toolboard.tasks.task import Task
from toolboard.tasks.versions import remember_source
from toolboard.usercode.loading import import_path
from toolboard.usercode.references import Reference


class UnknownTask(InputError, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])


class Registry(Mapping[str, Task]):
    """The built-in tasks, by name or alias, in any case."""

    @cached_property
    def _tasks(self) -> dict[str, Task]:
        paths = sorted(builtin_folder("benchmarks").iterdir())
        files = [
            path
            for path in paths
            if path.name[0] not in "_." and (path.suffix == ".py" or (path / "__init__.py").exists())
        ]
        tasks = [task for path in files for task in load_tasks(path)]
        return {task.name: task for task in sorted(tasks, key=lambda task: not task.cases)}

    def __getitem__(self, name: str) -> Task:
        names = {alias.lower(): task for task in self._tasks.values() for alias in (task.name, *task.aliases)}
        if found := names.get(name.strip().lower()):
            return found
        near = dict.fromkeys(names[each].name for each in difflib.get_close_matches(name.lower(), names, cutoff=0.5))
        hint = f"did you mean {' or '.join(near)}?" if near else f"choose from {', '.join(self)}."
        raise UnknownTask(f"There is no task called {name!r}; {hint}")

    def __iter__(self) -> Iterator[str]:
        return iter(self._tasks)

    def __len__(self) -> int:
        return len(self._tasks)


registry = Registry()


def load_tasks(path: Path) -> list[Task]:
    tasks = {name: value for name, value in vars(import_path(path)).items() if isinstance(value, Task)}
    if not tasks:
        raise InputError(f"{path.name} defines no task; add `task = Task(...)` at its top level.")
    remember_source(tasks, path)
    return list(dict.fromkeys(tasks.values()))


def find_tasks(reference: str) -> dict[str, Task]:
    """For a name, FILE.py or FILE.py:NAME, each task that it means, under a reference that works from anywhere."""
    path, name = astuple(Reference.parse(reference))
    if reference in registry or not (path.suffix == ".py" or (path / "__init__.py").is_file()):
        return {registry[reference].name: registry[reference]}
    tasks = [task for task in load_tasks(path) if not name or task.name == name]
    if not tasks:
        raise InputError(f"{path.name} has no task called {name!r}; leave the name out to run them all.")
    if path.is_dir() and len(tasks) > 1:
        raise InputError(f"{path.name} defines several tasks; a folder may hold only one.")
    return {str(path.resolve()) + ("" if path.is_dir() else f":{task.name}"): task for task in tasks}
