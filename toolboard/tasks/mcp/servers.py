"""`mcp_environment`: a task's environment whose tools are those of the servers in a config file.

The servers are started once to list their tools, and then afresh for each episode. An episode whose server offers
something else than was listed is not played, as its score would belong to another version of the task.
"""

import inspect
import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from toolboard.errors import InputError
from toolboard.records import fingerprint
from toolboard.tasks.environment import Environment
from toolboard.tasks.mcp.config import Config, Server, scripts_of
from toolboard.tasks.mcp.connection import ServerFault
from toolboard.tasks.mcp.episode import Listing, Running
from toolboard.tasks.mcp.scratch import SCRATCH, Files, alias_among
from toolboard.tasks.mcp.tools import Listed, choose, find_state_tool, servers_named
from toolboard.tasks.task import Task
from toolboard.usercode.versions import object_version

_FRESH_SECONDS = 120
_listings: dict[str, tuple[float, Listing]] = {}
"""The app plans a run again at every change to its form, which must not start the servers each time."""


def mcp_environment(
    config: str | Path,
    read_state: str | Callable[[Path], Any] | None = None,
    *,
    tools: Sequence[str] = (),
    files: str | Path | None = None,
) -> Callable[[], Environment]:
    """For `Task(environment=...)`. A relative path starts beside the calling file, if it is there. See docs/mcp.md.

    `read_state` is a tool that takes no arguments, "{scratch}" for the files that changed there, or a function of that
    folder. `tools` are those that the model gets: by default, all. `files` is a folder that `{scratch}` is a copy of.
    """
    caller = inspect.stack(0)[1].filename

    def found(given: str | Path) -> Path:
        path = Path(given).expanduser()
        beside = Path(caller).parent / path
        return (beside if beside.exists() else path).resolve()

    patterns = (tools,) if isinstance(tools, str) else tuple(tools)
    return McpServers(found(config), read_state, patterns, found(files) if files else None)


def servers_of(task: Task) -> "McpServers | None":
    return task.environment if isinstance(task.environment, McpServers) else None


@dataclass(frozen=True)
class Setup:
    """What every episode of a run starts from."""

    servers: list[Server]
    """Those that are needed."""
    listings: dict[str, Listing]
    tools: list[Listed]
    """Those that the model gets."""
    state_tool: Listed | None
    files: Files | None
    alias: str
    """What the model calls the scratch folder."""

    @property
    def uses_scratch(self) -> bool:
        return any(server.uses_scratch for server in self.servers)

    @property
    def remote(self) -> list[str]:
        """The servers that cannot be started afresh."""
        return [server.name for server in self.servers if server.transport != "stdio"]

    @property
    def unconfined(self) -> list[str]:
        """The servers that start afresh, but may write to a place that outlives them."""
        writing = {tool.server for tool in self.tools if not tool.read_only} - set(self.remote)
        return [server.name for server in self.servers if server.name in writing and not server.uses_scratch]


@dataclass(frozen=True)
class McpServers:
    """Nothing is read or started until it is first needed."""

    config: Path
    read_state: str | Callable[[Path], Any] | None = None
    patterns: tuple[str, ...] = ()
    files: Path | None = None

    @cached_property
    def setup(self) -> Setup:
        config = Config.read(self.config)
        state = self.read_state if isinstance(self.read_state, str) and self.read_state != SCRATCH else None
        wanted = [*self.patterns, state] if self.patterns and state and "/" in state else self.patterns
        servers = [config.server(name) for name in servers_named(wanted, config.entries)]
        alias, files = scratch_alias(config), Files.read(self.files) if self.files else None
        listings = {server.name: list_tools(server, alias, files) for server in servers}
        offered = [tool for listing in listings.values() for tool in listing.tools]
        state_tool = find_state_tool(offered, state) if state else None
        tools = choose(offered, self.patterns, state_tool)
        needed = {tool.server for tool in (*tools, state_tool) if tool}
        setup = Setup([each for each in servers if each.name in needed], listings, tools, state_tool, files, alias)
        if (files or self.read_state == SCRATCH) and not setup.uses_scratch:
            raise InputError(
                f"No chosen server in {self.config.name} uses {SCRATCH}, so none would work on the episode's own "
                f"files; write {SCRATCH} there in place of the server's folder."
            )
        return setup

    @cached_property
    def version(self) -> str:
        """Of what lies behind the tools: how the servers are started, their own scripts, and the first files."""
        setup = self.setup
        servers = [[each.identity, setup.listings[each.name].version] for each in setup.servers]
        state = setup.state_tool.own_name if setup.state_tool else object_version(self.read_state)
        return fingerprint([servers, state, setup.files and setup.files.version])

    def side_by_side(self, asked: int | None, usual: int) -> int:
        """Whoever asks for more vouches that their stdio servers share nothing."""
        if self.setup.remote:
            return 1
        return asked or (1 if self.setup.unconfined else min(usual, 2 * (os.cpu_count() or 1), 8))

    def __call__(self) -> Environment:
        return self.open(threading.Event())

    def open(self, cancel: threading.Event) -> Environment:
        setup = self.setup
        running = Running(setup.servers, setup.alias, setup.files, cancel)
        if changed := next((name for name, now in running.listings.items() if self._differs(name, now)), None):
            running.close()
            _listings.clear()
            raise ServerFault(f"The MCP server {changed} has changed since its tools were listed; start a new run.")
        tools = [tool.as_tool(partial(running.observe, tool)) for tool in setup.tools]
        return Environment(tools, partial(self._state, running), running.close)

    def _differs(self, server: str, now: Listing) -> bool:
        """A description may hold the date, and the model is shown the one that was listed."""
        takes = {tool.own_name: tool.parameters for tool in now.tools}
        tools = [tool for tool in self.setup.tools if tool.server == server]
        is_same = all(takes.get(tool.own_name) == tool.parameters for tool in tools)
        return not is_same or now.version != self.setup.listings[server].version

    def _state(self, running: Running) -> Any:
        if self.setup.state_tool:
            return running.state_from(self.setup.state_tool)
        if callable(self.read_state):
            return running.shown(self.read_state(running.scratch.path))
        return running.shown(running.scratch.changes()) if self.read_state else None


def scratch_alias(config: Config) -> str:
    return alias_among([repr(config.entries), str(config.workspace)])


def list_tools(server: Server, alias: str, files: Files | None, fresh: bool = False) -> Listing:
    """Starts the server and ends it again, unless that was just done."""
    key = fingerprint([astuple(server), scripts_of(server), alias, files and files.version])
    if fresh or key not in _listings or time.monotonic() - _listings[key][0] > _FRESH_SECONDS:
        try:
            running = Running([server], alias, files, threading.Event())
        except ServerFault as fault:
            raise InputError(str(fault)) from None
        running.close()
        _listings[key] = time.monotonic(), running.listings[server.name]
    return _listings[key][1]
