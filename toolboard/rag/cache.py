"""What is dear to make for a page, kept on disk under a hash of all that it depends on."""

import contextlib
import hashlib
import json
import os
import secrets
from pathlib import Path

from toolboard.files import cache_folder

MOST_ENTRIES = 50_000
"""Of a few kilobytes each. The oldest go first."""


def recall(*key: object) -> bytes | None:
    with contextlib.suppress(OSError):
        stored = _path(key).read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:  # a damaged entry is simply made again
            return stored[32:]
    return None


def keep(value: bytes, *key: object) -> bytes:
    path = _path(key)
    with contextlib.suppress(OSError):  # the cache may be read-only
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{secrets.token_hex(4)}")
        draft.write_bytes(hashlib.sha256(value).digest() + value)
        draft.replace(path)
    return value


def prune() -> None:
    with contextlib.suppress(OSError):
        if len(entries := list(_path(()).parent.iterdir())) > MOST_ENTRIES:
            for entry in sorted(entries, key=os.path.getmtime)[:-MOST_ENTRIES]:
                entry.unlink()


def _path(key: tuple[object, ...]) -> Path:
    return cache_folder() / "pages" / hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]
