"""Finds keys, paths and servers' addresses in text, in any of the ways that programs write them, and nothing else."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from urllib.parse import quote, urlsplit

from toolboard.records import fingerprint
from toolboard.text import is_token

KEY = "[key]"

_SLASH = r"(?:\\{0,8}/|\\{1,16}|(?i:%2F|%5C))"
"""Each round of quoting doubles a backslash."""
_AFTER_ESCAPE = r"(?<=\\[nrt])|(?<=%[0-9A-F]{2})"
_WORD_START = rf"(?:(?<![A-Za-z0-9])|{_AFTER_ESCAPE})"
_PATH_START = rf"(?:(?<![\w.~\\-])|{_AFTER_ESCAPE})"
_NAME_END = r"(?![\w-]|\.\w)"

_HYPHENATED_WORDS = r"(?:[a-z]{1,15}-)+[a-z]{1,15}(?![\w-])"
_KEYS = _WORD_START + (
    rf"(?:hf_[A-Za-z0-9]{{20,}}|sk-(?!{_HYPHENATED_WORDS})[\w-]{{20,}}|(?:lsv2|gh[pousr]|github_pat)_\w{{20,}})"
)
_USER = r"[\w$@-]+(?:\.[\w$@-]+)*"
_MOUNT = r"(?:/mnt/\w+|/cygdrive/\w|/[a-z]|/var|/usr|/export|/nfs|/data)"
_HOMES = re.compile(
    r"(?P<url>https?://[^\s\"'<>\\,)]+)"  # https://example.org/home/news is nobody's home
    rf"|{_WORD_START}(?i:[a-z]:{_SLASH}users){_SLASH}{_USER}(?:(?:[ ']{_USER}){{1,2}}(?=\\))?"
    rf"|{_PATH_START}{_MOUNT}?\\{{0,8}}/(?:home|Users)\\{{0,8}}/{_USER}"
)


class Secrets:
    """`references` are a run's settings, of which those count that are a path or a URL. `keys` name variables."""

    def __init__(self, references: Iterable[str] = (), keys: Iterable[str] = ()) -> None:
        named = set(keys)
        swaps: dict[str, tuple[str, str]] = {}
        for name, key in os.environ.items():
            if len(key := key.strip()) >= 8 and (name in named or re.search("KEY|TOKEN|SECRET|PASSW", name.upper())):
                swaps[key] = _key_pattern(key), KEY
        if len(home := str(Path.home())) > 1:
            swaps[home] = _path_pattern(home), "~"
        for reference in references:
            swaps = (_address_swaps(reference) or _path_swaps(reference)) | swaps
        ordered = [swaps[text] for text in sorted(swaps, key=len, reverse=True)] + [(_KEYS, KEY)]
        self._known = re.compile("|".join(f"({pattern})" for pattern, _ in ordered))
        self._replacements = [replacement for _, replacement in ordered]

    def remove(self, text: str) -> str:
        text = self._known.sub(lambda found: self._replacements[(found.lastindex or 0) - 1], text)
        return _HOMES.sub(lambda found: found["url"] or "~", text)


def _key_pattern(key: str) -> str:
    """As it is, in a URL, or quoted up to four times by JSON or Python."""

    def spellings(sign: re.Match[str]) -> str:
        text = sign[0]
        if text.startswith("\\"):
            return rf"(?:\\{{{len(text)},{16 * len(text)}}}|{quote(text)})"
        escapes = {json.dumps(text)[1:-1], ascii(text)[1:-1]} - {text, '\\"'}
        forms = [re.escape(escape).replace(r"\\", r"\\{1,16}") for escape in sorted(escapes)]
        forms.append((r"\\{0,15}" if text in "\"'/" else "") + re.escape(text))
        return f"(?:{'|'.join([*forms, *{quote(text, safe='', errors='replace')} - {text}])})"

    return re.sub(r"\\+|[^A-Za-z0-9]", spellings, key)


def _path_pattern(path: str) -> str:
    pattern = _SLASH.join(map(re.escape, re.split(r"[/\\]+", path.rstrip("/\\"))))
    is_windows = not path.startswith(("/", "~"))
    return _PATH_START + (f"(?i:{pattern})" if is_windows else pattern) + _NAME_END


def _path_swaps(reference: str) -> dict[str, tuple[str, str]]:
    """A file keeps its name. So do those beside it, which a traceback may show."""
    if not re.match(r"[/~]|[A-Za-z]:[/\\]|\\\\", reference):
        return {}
    path = re.sub(r"(?<=\.py):[\w.]+$", "", reference).rstrip("/\\")
    parts = [part for part in re.split(r"[/\\]", path) if part]
    if len(parts) < 2:
        return {}
    swaps = {path: (_path_pattern(path), PureWindowsPath(path).name)}
    folder = path.removesuffix(parts[-1])
    # A short one, such as /tmp, tells nothing and may well stand in a case.
    if len(parts) > 2 and not _HOMES.fullmatch(folder[:-1]) and Path(folder) != Path.home():
        swaps[folder] = _path_pattern(folder) + _SLASH, ""
        swaps[folder.rstrip("/\\")] = _path_pattern(folder), "."
    return swaps


def _address_swaps(url: str) -> dict[str, tuple[str, str]]:
    try:
        parts = urlsplit(url)
    except ValueError:
        return {}
    host = parts.hostname
    if parts.scheme not in ("http", "https") or not host or re.fullmatch(r"server-\w{3}|huggingface\.co", host):
        return {}
    # Enough of a hash to keep two servers apart, and too little to find the address from.
    alias = f"server-{fingerprint(url)[:3]}"
    swaps = {url: (_SLASH.join(map(re.escape, url.split("/"))) + _NAME_END, f"http://{alias}")}
    if is_token(last := parts.path.rstrip("/").rpartition("/")[2]):
        swaps[last] = re.escape(last), KEY
    for name in {parts.netloc, parts.netloc.rpartition("@")[2], host} - {"localhost", "127.0.0.1", "::1"}:
        # A host's name may be a plain word, which is an address only in a URL.
        start = _PATH_START if re.search("[.:]", name) else "(?<=://)"
        swaps[name] = f"{start}(?i:{re.escape(name)}){_NAME_END}", alias
    return swaps
