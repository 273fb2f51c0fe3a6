"""The tools of MCP servers, to choose among."""

from collections.abc import Sequence

from toolboard.planning.mcp import REALLY_CALLED, Survey, in_short
from toolboard.tasks.mcp.tools import Listed
from toolboard.views.markup import Html, fold, join, notices, tag
from toolboard.views.screen_words import in_screen_words


def tool_label(tool: Listed, with_server: bool) -> str:
    return f"{tool.address if with_server else tool.own_name} · {tool.access} · {tool.tokens:,} tokens"


def survey_details(found: Survey) -> Html:
    problems = [in_screen_words(str(each)) for each in found.problems if each is not found.unanswered]
    rows = (tag("tr", tag("th", tool.address), tag("td", tool.description[:2000])) for tool in found.tools)
    return join(
        notices(problems, "warning"),
        notices([None if found.tools or found.problems else "These servers offer no tools."]),
        bool(found.tools) and fold("What each tool does", tag("table.tb-facts", rows)),
    )


def choice_details(tools: Sequence[Listed]) -> Html:
    if not tools:
        return notices(["Tick the tools that the model may use."])
    writing = sum(not tool.read_only for tool in tools)
    can_write = f"{writing} of them can write." if writing else "Their servers say that they only read."
    return notices([f"{in_short(tools)} {REALLY_CALLED} {can_write}"], "warning")
