"""From a GGUF model's name to its files on this disk, and to a hash of their content."""

import contextlib
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

from huggingface_hub import CachedRepoInfo, HfApi, constants, errors, scan_cache_dir

from toolboard.errors import InputError
from toolboard.files import cache_folder, write_whole
from toolboard.llm import hub
from toolboard.llm.gguf.names import OLLAMA, ON_THE_HUB, by_tag, holds_checkpoint, models_among, ollama_models, parts_of
from toolboard.records import fingerprint
from toolboard.threads import Report


def fetch(name: str, revision: str | None, check_size: Callable[[int], None], report: Report) -> list[Path]:
    """`check_size` may refuse a download before it starts."""
    if name.startswith(OLLAMA):
        known = ollama_models()
        if not (weights := known.get(name) or known.get(f"{name}:latest")):
            raise InputError(f"Ollama's store has no {name.removeprefix(OLLAMA)}; see `toolboard models`.")
        return [weights]
    if not (found := ON_THE_HUB.fullmatch(name)):
        return [Path(part).expanduser() for part in parts_of(name)]
    repo, tag = found["repo"], found["tag"]
    report(f"Looking up {repo}")
    commit, sizes, folder = _list(repo, revision, tag)
    if not (file := _file_of(tag, sizes)):
        tags = by_tag(sizes)
        has = f"it has {', '.join(tags)}" if tags else "it holds no GGUF file"
        raise InputError(f"{repo} has no {tag}{' that is downloaded' if folder else ''}; {has}.")
    parts = parts_of(file)
    check_size(sum(sizes.get(part, 0) for part in parts))
    if not folder:
        folder = hub.download(repo, commit, parts, report)
        hub.remember(folder, revision or constants.DEFAULT_REVISION)
    return [folder / part for part in parts]


def fetch_beside(
    name: str, revision: str | None, choose: Callable[[str, list[str]], str | None], report: Report
) -> Path | None:
    """The file that `choose` picks, given the model's own, among those of its Hub repo."""
    repo, _, tag = name.partition(":")
    commit, sizes, folder = _list(repo, revision, tag)
    if not ((model := _file_of(tag, sizes)) and (file := choose(model, list(sizes)))):
        return None
    return (folder or hub.download(repo, commit, [file], report)) / file


def offered_by(name: str) -> tuple[dict[str, int], bool]:
    """The size of each GGUF model in a folder or a repo, by its name; and whether a checkpoint is there too."""
    if (folder := Path(name).expanduser()).is_dir():
        sizes = {str(path): path.stat().st_size for path in folder.resolve().glob("*") if path.is_file()}
        files = {file: file for file in models_among(sizes)}
    else:
        sizes = _list(name, None)[1]
        files = {f"{name}:{tag}": file for tag, file in by_tag(sizes).items()}
    offered = {model: sum(sizes.get(part, 0) for part in parts_of(file)) for model, file in files.items()}
    return offered, holds_checkpoint(sizes)


def downloaded() -> dict[str, int]:
    """The size of each GGUF model in the Hub's cache and in Ollama's store, by its name."""
    found = {}
    for repo in _cached_repos():
        for revision in repo.revisions:
            for tag, file in by_tag(sizes := _sizes(revision.snapshot_path)).items():
                if sizes.keys() >= set(parts_of(file)):
                    found[f"{repo.repo_id}:{tag}"] = sum(sizes[part] for part in parts_of(file))
    return dict(sorted(found.items())) | {name: weights.stat().st_size for name, weights in ollama_models().items()}


def stamp_of(parts: Sequence[Path]) -> str:
    """Changes whenever a file is written. The change time shows a copy that kept the size and the date."""
    stats = [(str(part.resolve()), part.stat()) for part in parts]
    return fingerprint([[path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns] for path, stat in stats])


def content_hash(parts: Sequence[Path], report: Report) -> str:
    """Reading gigabytes takes a while, so the hash is kept for as long as the files' stamp holds."""
    kept = cache_folder() / "hashes" / stamp_of(parts)
    with contextlib.suppress(OSError):
        return kept.read_text(encoding="utf-8")
    digest = hashlib.sha256()
    for part in parts:
        with part.open("rb") as file:
            while block := file.read(2**26):
                report(f"Reading {part.name}")
                digest.update(block)
    with contextlib.suppress(OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        write_whole(kept, digest.hexdigest())
    return digest.hexdigest()


def _list(repo: str, revision: str | None, tag: str = "") -> tuple[str, dict[str, int], Path | None]:
    """The commit and its files' sizes. With no network, those that are downloaded, and their folder."""
    try:
        info = HfApi().model_info(repo, revision=revision, files_metadata=True, timeout=15)
    except Exception as error:
        # The repo may have changed between the downloads of two of its files.
        for folder in sorted(hub.snapshots(repo, revision), key=lambda each: not _file_of(tag, _sizes(each))):
            return folder.name, _sizes(folder), folder
        raise hub.explain(repo, error) from error
    return str(info.sha), {each.rfilename: each.size or 0 for each in info.siblings or ()}, None


def _cached_repos() -> frozenset[CachedRepoInfo]:
    try:
        return scan_cache_dir().repos
    except errors.CacheNotFound:
        return frozenset()


def _file_of(tag: str, sizes: dict[str, int]) -> str | None:
    return by_tag(sizes).get(tag.upper()) or (tag if tag in sizes else None)


def _sizes(snapshot: Path) -> dict[str, int]:
    files = (path for path in snapshot.rglob("*") if path.is_file())
    return {path.relative_to(snapshot).as_posix(): path.stat().st_size for path in files}
