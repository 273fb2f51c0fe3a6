"""The config files of Claude Desktop, Cursor and VS Code, as they are.

A server's entry is checked only when that server is wanted, so a broken one does not stand in the way of the others.
"""

import hashlib
import io
import json
import os
import re
import shutil
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, field_validator

from toolboard.errors import InputError, describe
from toolboard.files import cache_folder, read_bytes, read_text
from toolboard.records import fingerprint
from toolboard.tasks.mcp.scratch import SCRATCH
from toolboard.tasks.mcp.secrets import Mask, find_secrets
from toolboard.tasks.mcp.variables import Variables
from toolboard.usercode.versions import file_version

_EXTRA = ("mcp", "json5", "dotenv")
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb")
_EDITORS = (".vscode", ".cursor")
_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|(\S+)""")


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    type: str = Field("", validation_alias=AliasChoices("type", "transport"))
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    env_file: str = Field("", validation_alias="envFile")
    cwd: str = ""
    url: str = Field("", validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))
    headers: dict[str, str] = {}

    @field_validator("env", "headers", mode="before")
    @classmethod
    def _as_texts(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        values = {name: value for name, value in given.items() if value is not None}
        return {name: json.dumps(value) if isinstance(value, bool) else value for name, value in values.items()}


@dataclass(frozen=True, repr=False)
class Server:
    """With every variable filled in, but `{scratch}`. It holds secrets, so it has no repr and is never stored."""

    name: str
    transport: Literal["stdio", "http", "sse"]
    words: list[str]
    """Its command and arguments, or its URL."""
    values: dict[str, str] = field(default_factory=dict)
    """Its variables, or its headers."""
    cwd: str = ""
    secrets: dict[str, str] = field(default_factory=dict)

    @property
    def uses_scratch(self) -> bool:
        return self.transport == "stdio" and any(SCRATCH in each for each in self.settings)

    @property
    def settings(self) -> list[str]:
        return [*self.words, *self.values.values(), self.cwd]

    @property
    def identity(self) -> object:
        """What it is started with. A new key makes no new server."""
        hide = Mask(self.secrets)
        values = {name: hide(value) for name, value in self.values.items()}
        return [self.transport, [*map(hide, self.words)], values, "" if self.uses_scratch else self.cwd]


@dataclass(frozen=True, repr=False)
class Config:
    path: Path
    entries: dict[str, Any]
    inputs: dict[str, dict[str, Any]]

    @classmethod
    def read(cls, path: Path) -> "Config":
        if not all(map(find_spec, _EXTRA)):
            raise InputError('MCP servers need the optional extra mcp; install it with pip install ".[mcp]".')
        import json5

        try:
            whole = json5.loads(read_text(path))
        except (ValueError, RecursionError) as error:
            where = str(error).replace("<string>:", "line ")[:100]
            raise InputError(f"{path.name} is not JSON, with or without comments ({where}).") from None
        # VS Code's settings.json has the same under "mcp".
        parts = [each for each in (whole, isinstance(whole, dict) and whole.get("mcp")) if isinstance(each, dict)]
        for part, key in ((part, key) for part in parts for key in ("mcpServers", "servers")):
            if isinstance(part.get(key), dict) and part[key]:
                entries = {name: entry for name, entry in part[key].items() if not _is_disabled(entry)}
                if not entries:
                    raise InputError(f"Every server in {path.name} is disabled; enable one.")
                inputs = part["inputs"] if isinstance(part.get("inputs"), list) else []
                return cls(path, entries, {str(each.get("id")): each for each in inputs if isinstance(each, dict)})
        raise InputError(f'{path.name} names no MCP server; list them by name under "mcpServers" or "servers".')

    @property
    def workspace(self) -> Path | None:
        """Where its relative paths start, and its servers run. An upload has none."""
        folder = self.path.parent
        return None if folder.is_relative_to(_uploads()) else folder.parent if folder.name in _EDITORS else folder

    def server(self, name: str) -> Server:
        about, given = f"The server {name} in {self.path.name}", self.entries[name]
        if not isinstance(given, dict):
            raise InputError(f'{about} must be an object with a "command" or a "url".')
        try:
            entry = _Entry.model_validate({key: value for key, value in given.items() if value is not None})
        except ValidationError as error:
            raise InputError(f"{about} will not do ({describe(error)}).") from None
        variables = Variables(self.path, self.workspace, self.inputs)
        if entry.command and not (entry.url and entry.type not in ("", "stdio")):
            return self._started(name, entry, variables)
        if not entry.url:
            raise InputError(f'{about} has neither a "command" nor a "url".')
        url = variables.fill(entry.url).strip()
        headers = {key: variables.fill(value).strip() for key, value in entry.headers.items()}
        if odd := next((key for key, value in headers.items() if not (value.isascii() and value.isprintable())), None):
            raise InputError(f"{about} has a character in its header {odd} that HTTP cannot carry; type it again.")
        try:
            parts = urlsplit(url)
        except ValueError:
            parts = None
        if not (parts and parts.scheme in ("http", "https") and parts.hostname):
            raise InputError(f"{about} needs a URL that starts with http:// or https://.")
        is_sse = entry.type == "sse" or (not entry.type and parts.path.rstrip("/").endswith("/sse"))
        secrets = find_secrets([*headers.items(), *variables.used], [url])
        return Server(name, "sse" if is_sse else "http", [url], headers, secrets=secrets)

    def _started(self, name: str, entry: _Entry, variables: Variables) -> Server:
        home = self.workspace or Path.cwd()
        values = _read_env_file(home / Path(variables.fill(entry.env_file)).expanduser()) if entry.env_file else {}
        values |= {key: variables.fill(value) for key, value in entry.env.items()}
        words = [variables.fill(word, values) for word in (*_words_of(entry.command), *entry.args)]
        cwd = variables.fill(entry.cwd)
        cwd = cwd if cwd.startswith(SCRATCH) else str(home / Path(cwd).expanduser())
        return Server(name, "stdio", words, values, cwd, find_secrets([*values.items(), *variables.used], words[1:]))


def scripts_of(server: Server) -> list[str]:
    """Versions of the code that its command names. Other files are data, which a run may well change."""
    named = [Path(server.cwd, word) for word in server.words if word.endswith(_SCRIPTS)]
    return [
        file_version(path) if path.suffix == ".py" else fingerprint(read_text(path))
        for path in named
        if os.path.isfile(path)  # noqa: PTH113  (which, unlike Path's, takes a word that is too long for a name)
    ]


def keep_upload(upload: Path) -> Path:
    """Moves it to where only this user can read it, and away from the results, which get copied and shared."""
    content = read_bytes(upload)
    kept = _uploads() / hashlib.sha256(content).hexdigest()[:12] / upload.name
    try:
        _uploads().mkdir(mode=0o700, parents=True, exist_ok=True)
        kept.parent.mkdir(exist_ok=True)
        kept.write_bytes(content)
        upload.unlink()
    except OSError as error:
        raise InputError(f"Cannot keep {upload.name} in {_uploads()} ({error.strerror}); type its path.") from error
    return kept


def _uploads() -> Path:
    return (cache_folder() / "mcp-configs").resolve()


def _is_disabled(entry: object) -> bool:
    return isinstance(entry, dict) and (entry.get("disabled") is True or entry.get("enabled") is False)


def _words_of(command: str) -> list[str]:
    """A command may hold its arguments too, as `npx -y shop`. A path with a space in it is still one word."""
    words = ["".join(parts) for parts in _WORD.findall(command)]
    return words if words and (re.fullmatch(r"[\w.-]+", words[0]) or shutil.which(words[0])) else [command]


def _read_env_file(path: Path) -> dict[str, str]:
    from dotenv import dotenv_values

    values = dotenv_values(stream=io.StringIO(read_text(path)))
    return {name: value for name, value in values.items() if value is not None}
