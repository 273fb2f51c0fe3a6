"""`mcp`, and what `run --mcp` shows and asks before it starts."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from toolboard.cli.options import read_options, with_options
from toolboard.cli.terminal import JsonOption, messages, say, show, show_json, show_table
from toolboard.errors import InputError
from toolboard.text import printable

if TYPE_CHECKING:
    from toolboard.planning.mcp import Survey
    from toolboard.tasks.mcp.tools import Listed


@with_options(["mcp_tools", "mcp_files"])
def mcp(
    config: Annotated[
        str, typer.Argument(metavar="CONFIG.json", help="The MCP config of Claude Desktop, Cursor or VS Code.")
    ],
    as_json: JsonOption = False,
    **given: Any,
) -> None:
    """Start the MCP servers of a config, and list their tools: what each costs, and which can write."""
    from toolboard.planning.mcp import in_short
    from toolboard.tasks.mcp.tools import choose

    options = {**read_options(given), "mcp": config}
    found = _survey(options)
    for problem in found.problems:
        say(str(problem), "red")
    if found.tools or not found.problems:
        tools = choose(found.tools, options.get("mcp_tools", ()))
        for tool in tools if as_json else ():
            facts = {"name": tool.name, "server": tool.server, "read_only": tool.read_only, "tokens": tool.tokens}
            show_json({**facts, "description": tool.description, "parameters": tool.parameters})
        if not as_json:
            _show_tools(tools)
            show(f"{in_short(tools)} Choose among them with --mcp-tool.")
    raise typer.Exit(2 if found.problems else 0)


def settle_tools(options: dict[str, Any]) -> None:
    """Lists the tools of a run. A user at a terminal who has not chosen among them is asked to."""
    from toolboard.planning.mcp import REALLY_CALLED
    from toolboard.tasks.mcp.tools import READ_ONLY, choose

    found = _survey(options)
    if found.problems:
        others = (
            f" To do without it, choose the others, as with --mcp-tool '{found.tools[0].server}/*'."
            if found.tools
            else ""
        )
        raise InputError(f"{found.problems[0]}{others}")
    reserved = next((each for each in found.tools if options.get("mcp_state") in (each.own_name, each.address)), None)
    _show_tools(choose(found.tools, options.get("mcp_tools", ()), reserved), as_message=True)
    while _can_ask() and not options.get("mcp_tools"):
        say(REALLY_CALLED, "yellow")
        words = typer.prompt(f"Which may it use? (all, {READ_ONLY}, or names)", err=True).replace(",", " ").split()
        if words == ["all"]:
            return
        addresses = {tool.name: tool.address for tool in choose(found.tools, ()) if tool.name != tool.own_name}
        try:
            choose(found.tools, patterns := [addresses.get(word, word) for word in words], reserved)
            options["mcp_tools"] = patterns
        except InputError as error:
            say(str(error), "red")


def _survey(options: dict[str, Any]) -> "Survey":
    from toolboard.planning.mcp import survey

    while True:
        found = survey(options["mcp"], options.get("mcp_files"), options.get("mcp_tools", ()))
        if not (found.unanswered and _can_ask()):
            return found
        question = found.unanswered.question
        question.answer(typer.prompt(printable(question.description or question.id), hide_input=True, err=True))


def _can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and messages.is_terminal


def _show_tools(tools: Sequence["Listed"], as_message: bool = False) -> None:
    rows = ((tool.name, tool.server, tool.access, tool.tokens, tool.summary) for tool in tools)
    show_table(("Tool", "Server", "Access", "Tokens", "Does"), rows, as_message)
