"""A run on the tools of MCP servers: its task, what is refused, and what the user is told and asked first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from toolboard.errors import InputError
from toolboard.records import LOG, Case, Settings
from toolboard.records.fields import SETTINGS
from toolboard.tasks.mcp.config import Config
from toolboard.tasks.mcp.scratch import SCRATCH, Files
from toolboard.tasks.mcp.secrets import HIDDEN, Mask
from toolboard.tasks.mcp.servers import McpServers, Setup, list_tools, scratch_alias, servers_of
from toolboard.tasks.mcp.tools import Listed, servers_named
from toolboard.tasks.mcp.variables import Unanswered
from toolboard.tasks.registry import registry
from toolboard.tasks.task import Task

REALLY_CALLED = "The model will really call these tools, and nobody is asked before a call."

_INSTRUCTIONS = "Use the tools to do what the user asks. Then answer briefly."
_TOOL_SECONDS = 60


@dataclass(frozen=True)
class Survey:
    """All that a config offers, to choose from."""

    tools: list[Listed]
    problems: list[InputError]
    """Of the servers that could not be listed."""

    @property
    def unanswered(self) -> Unanswered | None:
        return next((each for each in self.problems if isinstance(each, Unanswered)), None)


def survey(path: str, files: str | None = None, patterns: Sequence[str] = (), fresh: bool = False) -> Survey:
    """Starts each server, and ends it again. One that fails leaves the others to be chosen."""
    config = Config.read(Path(path).expanduser().resolve())
    first = Files.read(Path(files).expanduser().resolve()) if files else None
    found = Survey([], [])
    for name in servers_named(patterns, config.entries):
        try:
            found.tools.extend(list_tools(config.server(name), scratch_alias(config), first, fresh).tools)
        except InputError as error:
            found.problems.append(error)
    return found


def with_servers(task: Task, settings: Settings) -> Task:
    """The task with the tools of `--mcp`, or as it is."""
    if not settings.mcp:
        if idle := next((name for name in settings.given() if name.startswith("mcp_")), None):
            raise InputError(f"{SETTINGS[idle].title} needs {SETTINGS['mcp'].title}; give one, or leave it out.")
        return task
    is_built_in = settings.task in registry
    if task.family != "answers" or (is_built_in and not settings.cases):
        raise InputError("MCP servers need your own cases, and a task with no tools, documents or schema, such as qa.")
    if settings.target or settings.model.startswith(LOG):
        raise InputError(
            "MCP tools are offered to a model, and would not reach your own target or log; choose a model."
        )
    files = Path(settings.mcp_files) if settings.mcp_files else None
    servers = McpServers(Path(settings.mcp), settings.mcp_state, settings.mcp_tools, files)
    if is_built_in:
        name, instructions = f"{task.name} with MCP", _INSTRUCTIONS if task is registry["qa"] else task.instructions
        task = replace(task, name=name, instructions=instructions, generate=None, tool_timeout=_TOOL_SECONDS)
    folder = f" Your files are in the folder {servers.setup.alias}." if servers.setup.uses_scratch else ""
    return replace(task, environment=servers, instructions=(task.instructions + folder).strip())


def check_cases(task: Task, cases: Sequence[Case]) -> None:
    """Refuses those that would get a wrong score."""
    if not (servers := servers_of(task)):
        return
    offered = {tool.name for tool in servers.setup.tools}
    for case in cases:
        if case.state is not None and not (servers.read_state or task.grade):
            raise InputError(
                f"Case {case.id} expects a final state, and nothing reads one; set {SETTINGS['mcp_state'].title} to a "
                f"tool, or to {SCRATCH} for the files that changed."
            )
        for name in sorted(_tools_named(case) - offered):
            if meant := [tool.name for tool in servers.setup.tools if name in (tool.own_name, tool.address)]:
                raise InputError(f"Case {case.id} names the tool {name}; here it is called {' or '.join(meant)}.")


def notes_on_servers(task: Task, cases: Sequence[Case], concurrency: int | None) -> list[str]:
    if not (servers := servers_of(task)):
        return []
    setup = servers.setup
    writing = [tool.name for tool in setup.tools if not tool.read_only]
    can_write = f"{_listed(writing)} can write." if writing else "Their servers say that they only read."
    notes = [f"{in_short(setup.tools)} {REALLY_CALLED} {can_write}"]
    pace = "one at a time" if servers.side_by_side(concurrency, 2) == 1 else "side by side as you asked"
    if setup.remote:
        notes.append(
            f"Episodes share the state of {_listed(setup.remote)}, which is reached over HTTP, so they run {pace}. "
            "What one changes, the next ones and later runs will find."
        )
    if setup.unconfined:
        notes.append(
            f"Episodes run {pace}, and share whatever {_listed(setup.unconfined)} may write outside its own process. "
            f"To give each a folder of its own, write {SCRATCH} in the config."
        )
    named = {name for case in cases for name in _tools_named(case)}
    if unknown := sorted(named - {tool.name for tool in setup.tools}):
        notes.append(f"The cases name {_listed(unknown)}, which the model is not offered and so cannot call.")
    return notes + _secrets_in(setup, cases)


def in_short(tools: Sequence[Listed]) -> str:
    count = "1 MCP tool adds" if len(tools) == 1 else f"{len(tools)} MCP tools add"
    return f"{count} about {sum(tool.tokens for tool in tools):,} tokens to every prompt."


def _secrets_in(setup: Setup, cases: Sequence[Case]) -> list[str]:
    """A password that is a plain word is hidden wherever a tool says that word."""
    text = "\n".join(case.model_dump_json(include={"question", "reference", "answers", "state"}) for case in cases)
    names = {name for each in setup.servers for secret, name in each.secrets.items() if Mask([secret])(text) != text}
    return [
        f"A case holds the secret in {name}. The model sees {HIDDEN} wherever a tool says it, so that case may fail."
        for name in sorted(names)
    ]


def _tools_named(case: Case) -> set[str]:
    return set() if case.tools is not None else case.rules.tools_named.union(case.expected_steps or ())


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:12]) + (f" and {len(names) - 12} more" if len(names) > 12 else "")
