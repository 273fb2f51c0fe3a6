"""Toolboard: which local model should you ship for your agent, and how sure can you be?

The names here are the whole public library. Each loads when first used, so importing this is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolboard.errors import InputError, ToolboardError
    from toolboard.files import read_json_lines
    from toolboard.records import Case, Episode, Score, ToolCall, ToolSpec
    from toolboard.runs.api import load, rescore, resume, run
    from toolboard.runs.experiments import evaluate
    from toolboard.scoring.answers import grade_answer
    from toolboard.store.run import Run
    from toolboard.targets.replies import parse_reply
    from toolboard.tasks.environment import Environment
    from toolboard.tasks.mcp.servers import mcp_environment
    from toolboard.tasks.registry import registry
    from toolboard.tasks.task import Draw, Task

__all__ = [
    "Case",
    "Draw",
    "Environment",
    "Episode",
    "InputError",
    "Run",
    "Score",
    "Task",
    "ToolCall",
    "ToolSpec",
    "ToolboardError",
    "evaluate",
    "grade_answer",
    "load",
    "mcp_environment",
    "parse_reply",
    "read_json_lines",
    "registry",
    "rescore",
    "resume",
    "run",
]

_HOMES = {
    "targets.replies": ("parse_reply",),
    "errors": ("InputError", "ToolboardError"),
    "files": ("read_json_lines",),
    "records": ("Case", "Episode", "Score", "ToolCall", "ToolSpec"),
    "runs.api": ("load", "rescore", "resume", "run"),
    "store.run": ("Run",),
    "runs.experiments": ("evaluate",),
    "scoring.answers": ("grade_answer",),
    "tasks.environment": ("Environment",),
    "tasks.mcp.servers": ("mcp_environment",),
    "tasks.registry": ("registry",),
    "tasks.task": ("Draw", "Task"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"toolboard.{home}"), name)
    raise AttributeError(f"module 'toolboard' has no attribute {name!r}")
