"""Results go to stdout, and everything else to stderr. Text is never read as markup or as a control code."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from toolboard.text import printable

ResultsOption = Annotated[
    Path | None, typer.Option("--results", help="The results folder. Default: $TOOLBOARD_RESULTS, else ./results.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]
RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="A run's id: the name of its folder.")]
MetricOption = Annotated[str, typer.Option(help="The score to go by.")]
RayOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread runs over a Ray cluster; `local` starts one.")
]

messages = Console(stderr=True)


def say(text: str, style: str = "") -> None:
    messages.print(Text(printable(text), style), soft_wrap=True)


def show(text: str) -> None:
    print(printable(text), flush=True)


def show_json(value: object) -> None:
    print(json.dumps(value), flush=True)


def show_table(heads: Sequence[str], rows: Iterable[Sequence[object]], as_message: bool = False) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name in heads:
        table.add_column(Text(printable(name)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    console = Console(stderr=as_message)
    (console if console.is_terminal else Console(stderr=as_message, width=1000)).print(table)
