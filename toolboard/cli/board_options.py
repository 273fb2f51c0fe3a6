"""Gives a command every flag of the board."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer

from toolboard.analysis.query import OPTIONS, Query
from toolboard.cli.options import add_parameters

F = TypeVar("F", bound=Callable[..., Any])

_TYPES = {"text": str, "several": list[str] | None, "switch": bool, "number": float | None}


def with_board_options(command: F) -> F:
    """For a command that takes `**given`, which it passes to `Query.of`."""
    return add_parameters(command, list(map(_parameter, OPTIONS)))


def _parameter(name: str) -> inspect.Parameter:
    option, default = OPTIONS[name], getattr(Query(), name)
    parts = [
        option.help,
        option.choices and f"One of {', '.join(option.choices)}.",
        option.kind == "several" and "Repeats.",
    ]
    flag = typer.Option(
        *([f"{flag}/--no-{flag[2:]}" for flag in option.flags] if option.kind == "switch" else option.flags),
        help=" ".join(str(part) for part in parts if part),
        metavar=option.metavar,
        rich_help_panel="The verdict" if option.kind == "number" else "The board",
        show_default=bool(default),
    )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None if option.kind == "several" else default,
        annotation=Annotated[_TYPES[option.kind], flag],
    )
