"""A task's version: a hash of what decides its scores. Runs are compared only within one version."""

import io
import tokenize
from pathlib import Path
from weakref import WeakKeyDictionary

from toolboard.files import read_text, source_of
from toolboard.records import fingerprint
from toolboard.tasks.environment import spec_of
from toolboard.tasks.task import Task

SCORING_REVISION = 1
"""Raise this when a change in `toolboard.scoring` or in the reading of replies can change a score."""

_SOURCES: WeakKeyDictionary[Task, str] = WeakKeyDictionary()


def remember_source(task: Task, path: Path) -> None:
    """For a task that has a file or folder of its own, all the code and data there count."""
    files = sorted(path.rglob("*"), key=Path.as_posix) if path.is_dir() else [path]
    _SOURCES[task] = fingerprint(
        [
            _without_comments(read_text(file)) if file.suffix == ".py" else read_text(file)
            for file in files
            if file.suffix in (".py", ".json", ".jsonl", ".txt", ".toml")
        ]
    )


def task_version(task: Task) -> str:
    tools = task.create_environment().tools
    functions: list[object] = [task.environment, task.generate, task.grade, task.same_call]
    functions += [getattr(tool, "func", None) or type(tool) for tool in tools]
    return fingerprint(
        [
            SCORING_REVISION,
            task.instructions,
            task.schema,
            [spec_of(tool).given() for tool in tools],
            [case.given() for case in (*task.cases, *task.examples)],
            _SOURCES.get(task) or [source_of(function) for function in functions if function],
        ]
    )


def _without_comments(source: str) -> str:
    lines = source.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            lines[token.start[0] - 1] = lines[token.start[0] - 1][: token.start[1]]
    return "\n".join(line.rstrip() for line in lines if line.strip())
