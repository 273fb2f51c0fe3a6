"""Keeps a copy of the results somewhere that outlives a Space's disk: a mounted bucket, or a dataset repo.

Runs are written to the local disk, because a bucket has neither locks nor cheap appends. Whole files are copied.
"""

import atexit
import logging
import shutil
import threading
import time
from pathlib import Path

from toolboard.errors import InputError, describe
from toolboard.sharing.space import refuse_if_public

SECONDS = 15
_PATTERNS = ("[!.]*/images/[!.]*", "[!.]*/*.jsonl", "[!.]*/run.json")


def start_mirror(results: Path, target: str) -> None:
    """Restores what is there, then keeps it up to date. `target` is a folder or dataset:OWNER/NAME."""
    results.mkdir(parents=True, exist_ok=True)
    try:
        if target.startswith("dataset:"):
            return _mirror_to_dataset(results, target.removeprefix("dataset:"))
        Path(target).mkdir(parents=True, exist_ok=True)
        copy_runs(Path(target), results, {}, only_new=True)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"Results cannot be kept in {target} ({describe(error)}); check the name, "
            "and that HF_TOKEN may write there."
        ) from error
    copied: dict[Path, int] = {}

    def keep_up() -> None:
        while True:
            time.sleep(SECONDS)
            try:
                copy_runs(results, Path(target), copied)
            except OSError as error:
                logging.getLogger("toolboard").warning("Results could not be copied to %s: %s", target, error)

    threading.Thread(target=keep_up, name="mirror", daemon=True).start()
    atexit.register(copy_runs, results, Path(target), copied)
    return None


def copy_runs(source: Path, target: Path, copied: dict[Path, int], only_new: bool = False) -> None:
    """`copied` remembers when each file had last changed. With `only_new`, a run that is there is left alone."""
    present = {path.parent.name for path in target.glob("*/run.json")} if only_new else set()
    for file in (file for pattern in _PATTERNS for file in source.glob(pattern)):
        changed = file.stat().st_mtime_ns
        if (place := file.relative_to(source)).parts[0] not in present and copied.get(file) != changed:
            (target / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target / place)
            copied[file] = changed


def _mirror_to_dataset(results: Path, name: str) -> None:
    from huggingface_hub import CommitScheduler, snapshot_download

    refuse_if_public(name, "dataset")
    scheduler = CommitScheduler(
        repo_id=name,
        repo_type="dataset",
        private=True,
        folder_path=results,
        every=2,
        allow_patterns=list(_PATTERNS),
        ignore_patterns=["reference/*", "*/.*"],
    )
    with scheduler.lock:
        copy_runs(Path(snapshot_download(name, repo_type="dataset")), results, {}, only_new=True)
