"""A task's versions. Playing is dear and grading is cheap, so they are kept apart.

The play version covers what the model is shown and can do: the instructions, the schema, the worked examples, and the
tools with all the code behind them. Only runs of one play version are compared. The cases are no part of it, as runs
are paired case by case; nor is the grader, as stored episodes are graded again. The examples that some built-in
tasks were given later belong to the entrant's prompt revision instead, so that old and new entrants pair.
"""

import hashlib
import io
import os
import tokenize
from dataclasses import dataclass, replace
from pathlib import Path
from weakref import WeakKeyDictionary

from langchain_core.tools import BaseTool

from toolboard.files import read_text
from toolboard.records import fingerprint
from toolboard.tasks.environment import spec_of
from toolboard.tasks.mcp.servers import servers_of
from toolboard.tasks.released import as_first_released, as_shown
from toolboard.tasks.task import Task
from toolboard.tasks.toolbox import tools_of
from toolboard.usercode.slices import Slice
from toolboard.usercode.versions import object_version, source_of

EXAMPLES_HASHED = 5
_NOT_PLAY = ("cases", "examples", "generate", "levels", "grade", "same_call", "read_cases", "description", "aliases")
_DATA = (".json", ".jsonl", ".txt", ".toml")
_NAMED_DATA = (".csv", ".tsv", ".xlsx", ".parquet", ".json", ".yaml", ".yml", ".toml")


@dataclass(frozen=True)
class _Source:
    """A task's file or folder, as it was when it was loaded."""

    play: str
    grading: str
    whole: str


_SOURCES: WeakKeyDictionary[Task, _Source] = WeakKeyDictionary()


def remember_source(tasks: dict[str, Task], path: Path) -> None:
    """`tasks` are by the names that the file gives them."""
    entry = (path / "__init__.py" if path.is_dir() else path).resolve()
    play, everything = Slice(_NOT_PLAY), Slice()
    for name in tasks:
        play.take_name(entry, name)
        everything.take_name(entry, name)
    files = sorted(path.rglob("*"), key=Path.as_posix) if path.is_dir() else [path]
    # A folder's data counts as play, unless it is named only by code that is not.
    not_play = everything.texts() - play.texts()
    data = {file: read_text(file) for file in files if file.suffix in _DATA}
    played = [text for file, text in data.items() if not any(Path(each).name == file.name for each in not_play)]
    # A file that the tools write would make each run a new version. A config of servers has a version of its own.
    if not (play.may_write or any(map(servers_of, tasks.values()))):
        named = sorted(entry.parent / text for text in play.texts() if text.lower().endswith(_NAMED_DATA))
        known = {file.resolve() for file in data}
        found = [file for file in named if os.path.isfile(file) and file.resolve() not in known]  # noqa: PTH113  (never raises)
        played += [hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest() for file in found]
    whole = [data.get(file) or _without_comments(file) for file in files if file.suffix in (".py", *_DATA)]
    for task in tasks.values():
        grading = fingerprint([_grading_code(task), list(data.values())]) if _grading_code(task) else ""
        _SOURCES[task] = _Source(fingerprint([play.shape(), played]), grading, fingerprint(whole))


def with_servers_as_they_are(task: Task) -> Task:
    """A task may be kept for days, and its MCP servers be edited meanwhile. Each run lists them for itself."""
    if not (servers := servers_of(task)):
        return task
    copy = replace(task, environment=replace(servers))
    if task in _SOURCES:
        _SOURCES[copy] = _SOURCES[task]
    return copy


def play_version(task: Task) -> str:
    source, servers, first = _SOURCES.get(task), servers_of(task), as_first_released(task)
    return fingerprint(
        [
            task.instructions,
            task.schema,
            [spec_of(tool).given() for tool in _tools(task)],
            [as_shown(example) for example in first.worked_examples(len(first.examples) or EXAMPLES_HASHED)],
            source.play if source else object_version((task.environment, *task.tools, *filter(None, [task.user]))),
            *([servers.version] if servers else []),
        ]
    )


def grading_version(task: Task) -> str:
    """Of the task's own code for grading. Empty if it has none."""
    return _SOURCES[task].grading if task in _SOURCES else _grading_code(task)


def former_version(task: Task) -> str:
    """As format 1 made it: one hash of play, cases and scoring. Never change this."""
    tools = _tools(task)
    functions: list[object] = [task.environment, task.generate, task.grade, task.same_call]
    functions += [getattr(tool, "func", None) or type(tool) for tool in tools]
    return fingerprint(
        [
            1,
            task.instructions,
            task.schema,
            [spec_of(tool).given() for tool in tools],
            [case.given() for case in (*task.cases, *task.examples)],
            _SOURCES[task].whole if task in _SOURCES else [source_of(each) for each in functions if each],
        ]
    )


def _tools(task: Task) -> list[BaseTool]:
    """None where they depend on the case, and the task has no case of its own."""
    return [] if task.has_world_per_case and task.first_case is None else tools_of(task)


def _grading_code(task: Task) -> str:
    functions = (task.grade, task.same_call, task.read_cases)
    return object_version(functions) if any(functions) else ""


def _without_comments(file: Path) -> str:
    source = read_text(file)
    lines = source.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            lines[token.start[0] - 1] = lines[token.start[0] - 1][: token.start[1]]
    return "\n".join(line.rstrip() for line in lines if line.strip())
