"""Gets a model's files, from a folder or the Hugging Face Hub, and names the exact revision."""

import contextlib
import hashlib
import io
import json
import os
import re
import textwrap
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, constants, errors, get_hf_file_metadata, hf_hub_download, hf_hub_url, scan_cache_dir
from huggingface_hub.file_download import repo_folder_name
from tqdm import tqdm

from toolboard.errors import InputError, describe
from toolboard.files import write_whole
from toolboard.llm.gguf import names
from toolboard.text import gigabytes
from toolboard.threads import Report, side_by_side

LOADING = threading.Lock()
"""Held while weights load, which Stop cannot cut short. The next load must not overlap that, or find less memory."""

_SMALL_FILES = (".json", ".jinja", ".txt", ".model", ".tiktoken", ".py")
_WEIGHT_FILES = (".safetensors", ".bin")


@dataclass(frozen=True)
class Checkpoint:
    """The small files are in `folder`. The weights come only on request, once they are known to fit."""

    name: str
    folder: Path
    revision: str
    weights: tuple[str, ...] = ()
    ref: str | None = None
    """The branch or tag that the Hub resolved to this revision."""

    def fetch_weights(self, report: Report) -> None:
        if missing := [file for file in self.weights if not (self.folder / file).exists()]:
            download(self.name, self.revision, missing, report)
        if self.ref:  # only now, so that an update which is stopped leaves the older revision in use
            remember(self.folder, self.ref)

    def weight_bytes(self) -> int:
        """Without downloading them. Each file is asked about, since a mirror's listing may give no sizes."""
        files = self.weights or _weights_among([path.name for path in self.folder.iterdir()])
        return sum(map(self._size_of, files))

    def _size_of(self, file: str) -> int:
        if (self.folder / file).exists():
            return (self.folder / file).stat().st_size
        try:
            return get_hf_file_metadata(hf_hub_url(self.name, file, revision=self.revision), timeout=15).size or 0
        except Exception as error:
            raise explain(self.name, error) from error

    def read_json(self, file: str) -> dict[str, Any] | None:
        path = self.folder / file
        return json.loads(path.read_bytes()) if path.is_file() else None


def open_checkpoint(name: str, revision: str | None, report: Report) -> Checkpoint:
    if (folder := Path(name)).is_dir():
        report(f"Reading {folder.name}")
        return Checkpoint(name, folder, _hash_folder(folder, report))
    report(f"Looking up {name}")
    try:
        info = HfApi().model_info(name, revision=revision, timeout=15)
    except Exception as error:
        for folder in filter(_is_whole, snapshots(name, revision)):  # what is downloaded works without a network
            return Checkpoint(name, folder, folder.name)
        raise explain(name, error) from error
    files = [sibling.rfilename for sibling in info.siblings or ()]
    if not names.holds_checkpoint(files) and (tags := names.by_tag(files)):
        raise names.choice_needed(name, [f"{name}:{tag}" for tag in tags])
    if not {"config.json", "adapter_config.json"} & set(files):
        raise InputError(f"{name} holds neither a transformers model nor a GGUF file; check the name.")
    # Numbered folders are the layers of an embedding model. Other folders hold exports to other formats.
    top = [file for file in files if re.fullmatch(r"(additional_chat_templates/|\d_\w+/)?[^/]+", file)]
    folder = download(name, str(info.sha), [file for file in top if file.endswith(_SMALL_FILES)], report)
    return Checkpoint(name, folder, str(info.sha), _weights_among(top), revision or constants.DEFAULT_REVISION)


def _weights_among(files: list[str]) -> tuple[str, ...]:
    weights = [file for file in files if file.endswith(".safetensors") and not file.startswith("consolidated")]
    return tuple(weights or (file for file in files if file.endswith(".bin") and "model" in file))


def remember(snapshot: Path, ref: str) -> None:
    """Files are fetched by their commit, which leaves the cache with no way from `main` to them when offline."""
    if ref != snapshot.name:
        path = snapshot.parents[1] / "refs" / ref
        with contextlib.suppress(OSError):  # the cache may be read-only
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, snapshot.name)


def snapshots(name: str, revision: str | None) -> list[Path]:
    """The cache's folder of that revision. With none asked for, all of the repo's: `main`, then the newest first."""
    try:
        repo = Path(constants.HF_HUB_CACHE, repo_folder_name(repo_id=name, repo_type="model"))
        ref = repo / "refs" / (revision or constants.DEFAULT_REVISION)
        commit = ref.read_text(encoding="utf-8") if ref.is_file() else revision
        found = [folder for folder in repo.glob("snapshots/*/") if not revision or folder.name == commit]
        return sorted(found, key=lambda folder: (folder.name != commit, -folder.stat().st_mtime))
    except (OSError, ValueError):
        return []


def downloaded_models() -> dict[str, int]:
    """The chat models in the Hub's cache, with about how many parameters each has."""
    try:
        repos = scan_cache_dir().repos
    except errors.CacheNotFound:
        return {}
    found = {}
    for repo in repos:
        for revision in repo.revisions:
            files = {file.file_name: file for file in revision.files}
            size = sum(file.size_on_disk for name, file in files.items() if name.endswith(_WEIGHT_FILES))
            config = files["tokenizer_config.json"].file_path.read_bytes() if "tokenizer_config.json" in files else b""
            if size and ("chat_template.jinja" in files or b'"chat_template"' in config):
                found[repo.repo_id] = size // 2  # checkpoints are nearly always in 16 bits
    return found


def download(name: str, revision: str, files: list[str], report: Report) -> Path:
    """File by file: `snapshot_download` uses threads that the end of the process waits for, even on a dead link."""
    report(f"Downloading {name}")
    bars: list[Any] = []

    class Progress(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            options.pop("name", None)
            super().__init__(*args, **{**options, "file": io.StringIO(), "disable": False})
            bars.append(self)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            done, total = sum(bar.n for bar in bars), sum(bar.total or 0 for bar in bars)
            if total > 50e6:
                report(f"Downloading {name}: {done / total:.0%} of {gigabytes(int(total))}")

        def update_transfer(self, n: float | None = 1) -> None:
            """With these two, a Xet download makes no second bar for the same bytes."""

        def set_transfer_postfix_str(self, postfix: str, refresh: bool = False) -> None:
            pass

    def fetch(file: str) -> Path:
        path = Path(hf_hub_download(name, file, revision=revision, tqdm_class=Progress))
        return path.parents[file.count("/")]

    try:
        [folder] = set(side_by_side(fetch, files, 8, threading.Event()))
    except Exception as error:
        raise explain(name, error) from error
    return folder


def explain(name: str, error: Exception) -> InputError:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if isinstance(error, errors.GatedRepoError):
        advice = f"is gated; accept its terms at https://huggingface.co/{name}, then run `hf auth login`"
    elif isinstance(error, errors.HFValidationError):
        advice = "is not a preset, a folder or a Hub id; an id looks like HuggingFaceTB/SmolLM2-360M-Instruct"
    elif status in (401, 403, 404):
        advice = "was not found on the Hub; check the spelling, or run `hf auth login` if it is private"
    elif isinstance(error, OSError) and error.errno and error.filename:
        advice = f"could not be saved ({error.strerror}); free some space, or set HF_HOME to another folder"
    else:
        cause = textwrap.shorten(describe(error), 80, placeholder="…")
        advice = f"is not downloaded, and the Hub cannot be reached ({cause}); check your network"
    return InputError(f"{name} {advice}.")


def _is_whole(snapshot: Path) -> bool:
    """A download that was stopped leaves the small files, and perhaps some of the shards."""
    weights = [path.name for path in snapshot.glob("*") if path.suffix in _WEIGHT_FILES]
    shards = [int(found[1]) for file in weights if (found := re.search(r"-of-(\d+)\.", file))]
    return bool(weights) and len(shards) >= max(shards, default=0)


def _hash_folder(folder: Path, report: Report) -> str:
    """Of the contents, so that a checkpoint which is trained further in place becomes a new entrant."""
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in _SMALL_FILES + _WEIGHT_FILES and path.is_file():
            report(f"Reading {folder.name}")
            with path.open("rb") as file:
                digest.update(os.fsencode(path.name) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]
