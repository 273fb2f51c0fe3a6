"""The `toolboard` command. Exit status: 0 done, 1 a run or a gate failed, 2 bad input.

Each command imports what it needs when it is called, so that `--help` is quick.
"""

import io
import sys
from collections.abc import Sequence

import typer

from toolboard.cli import doctor, leaderboard, listing, mcp, publishing, running, serving, tuning
from toolboard.cli.terminal import say
from toolboard.errors import InputError, ToolboardError

app = typer.Typer(
    help="Find out which local model to ship for your agent, and how sure you can be.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    *(serving.ui, running.run, running.resume, running.extend, running.rescore, tuning.tune),
    *(listing.episodes, listing.tasks, listing.models, mcp.mcp, doctor.doctor),
    *(leaderboard.board, leaderboard.compare, leaderboard.gate, publishing.export),
):
    app.command()(command)
app.add_typer(publishing.publish, name="publish")


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a pipe would otherwise be in a legacy code page
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    try:
        app(arguments, prog_name="toolboard")
    except ToolboardError as error:
        say(str(error), "red")
        sys.exit(2 if isinstance(error, InputError) else 1)
