"""Presets: one TOML file a model, built in or the user's own. Also what a MODEL argument resolves to."""

import difflib
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import ConfigDict, ValidationError

from toolboard.errors import InputError, describe
from toolboard.files import builtin_folder, read_text
from toolboard.llm.gguf import names
from toolboard.records import Precision, Record


class Preset(Record):
    model_config = ConfigDict(extra="forbid")

    model: str
    """A Hub id, a folder, a GGUF model, or a server's name for the model."""
    revision: str | None = None
    endpoint: str | None = None
    api_key_env: str | None = None
    """The variable that holds the server's key. It then gets no other."""
    borrows_key: bool = False
    """TOOLBOARD_API_KEY is meant for another server, so this one gets it only after a 401."""
    precision: Precision = "auto"
    parameters: int | None = None
    description: str = ""
    needs_remote_code: bool = False
    """Says that the model needs it. Only the user can allow it."""
    tested_on: str | None = None
    """The kind of device on which its real weights have been run through Toolboard."""

    projector: str | None = None
    """A GGUF model's mmproj file."""
    with_images: bool = False
    """Set for a run that is known to show images. A model that cannot see is then refused, and any other gets ready."""

    @property
    def is_gguf(self) -> bool:
        return not self.endpoint and names.is_gguf(self.model)


def presets() -> dict[str, Preset]:
    """The built-in presets, smallest first."""
    found = {path.stem: read_preset(path) for path in sorted(builtin_folder("models").glob("*.toml"))}
    return dict(sorted(found.items(), key=lambda item: item[1].parameters or 0))


def read_preset(path: Path) -> Preset:
    try:
        return Preset.model_validate(tomllib.loads(read_text(path)))
    except (tomllib.TOMLDecodeError, ValidationError) as error:
        raise InputError(f"{path.name} is not a valid preset ({describe(error)}); see docs/models.md.") from error


def find_preset(name: str, endpoint: str | None = None) -> Preset:
    """What a preset's name or file, a Hub id, a folder, a GGUF file or a server's name for a model stands for."""
    if endpoint:
        return Preset(model=name, endpoint=endpoint)
    known, path = presets(), Path(name).expanduser()
    if name.lower() in known:
        return known[name.lower()]
    if path.suffix.lower() == ".toml":
        return read_preset(path)
    if path.is_dir():
        if not names.holds_checkpoint(each.name for each in path.glob("*")) and (files := names.in_folder(path)):
            raise names.choice_needed(name, files)
        return Preset(model=str(path.resolve()))
    if names.is_file_name(name):
        if not path.is_file():
            raise InputError(f"There is no GGUF file at {name}; check the path, or name one as OWNER/REPO:QUANT.")
        return Preset(model=str(path.absolute()))
    if name.startswith((".", "/", "~")) or "\\" in name or path.exists():
        raise InputError(f"There is no model folder at {name}; check the path.")
    if "/" not in name and (near := difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.75)):
        raise InputError(f"There is no preset called {name!r}; did you mean {near[0]}?")
    return Preset(model=name.removeprefix("https://huggingface.co/").removeprefix("hf.co/").strip("/"))


def remote_code_refusal(name: str) -> InputError:
    return InputError(f"{name} runs its authors' own code; read it, then allow remote code (--trust-remote-code).")


def check_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise InputError("The endpoint is not a URL; give one like http://localhost:8000/v1.")
    if parts.username or parts.password or parts.query:
        raise InputError("The endpoint's URL is stored with the results, so put its key in TOOLBOARD_API_KEY instead.")
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/chat/completions') or '/v1'}"
