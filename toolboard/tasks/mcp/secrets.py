"""Which of a server's settings are secret. They are hidden as they come from it, so no model or result ever has them.

Hiding a plain value, such as a time zone, would spoil a tool's answer and so a score. So a value counts by its name,
or by looking random; only in an error, which is not scored, is every value hidden.
"""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from toolboard.text import is_token

HIDDEN = "[secret]"

_SHORTEST = 4
_SECRET_NAME = re.compile(
    r"secret|passw|passphrase|credential|cookie|bearer|authorization|signature|token(?!s|i[sz])"
    r"|(?:key|(?<![a-z])(?:pass|pat|pw|pwd|pin|auth|sig))s?(?![a-z])",
    re.IGNORECASE,
)
_ABOUT_A_SECRET = re.compile(
    r"(?:(?<![a-z])(?:mode|type|method|user|username|name|limit|url|uri|file|path|scope)"
    r"|(?:project|space|issue|sort|primary|partition)[_-]?key|max[_-]token)s?$|^--no-",
    re.IGNORECASE,
)
"""As AUTH_USER and JIRA_PROJECT_KEY, whose values a tool's answers are full of."""
_ID_NAME = re.compile(r"(?!.*session).*[_-]ids?", re.IGNORECASE)
_PLAIN = re.compile(r"true|false|none|null|bearer|basic|\$\{[^{}]*\}", re.IGNORECASE)
_PATH = re.compile(
    r"(?:~|\.{0,2}|\{scratch\})/[\w .@~-]+(?:/[\w .@~-]*)*|[A-Za-z]:[/\\].*"
    r"|[\w./-]+\.(?:db|sqlite3?|duckdb|jsonl?|csv|xlsx|txt|md|ya?ml|toml|pem|py|js)"
)
_RANDOM = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{12,}")
_URL = re.compile(r"\b[a-z][a-z0-9+.-]*://\S+", re.IGNORECASE)
_SETTING = re.compile(r"""([\w-]+)["']?\s*[=:]\s*(?!//)["']?((?:(?:Bearer|Basic|token) +)?[^\s;&"']+)""", re.I)
"""As in `--token=x`, `Authorization: Bearer x`, a connection string, or JSON."""


def find_secrets(named: Iterable[tuple[str, str]], words: Sequence[str]) -> dict[str, str]:
    """Each secret, with the name of its setting. `named` are variables and headers, `words` arguments or a URL."""
    flagged = [
        (before if before.startswith("-") and "=" not in before and not word.startswith("-") else "", word)
        for before, word in zip(["", *words], words, strict=False)
    ]
    return {
        secret: label or "an argument"
        for name, value in (*named, *flagged)
        for label, secret in _within(name, value.strip())
        if len(secret) >= _SHORTEST and not _PLAIN.fullmatch(secret)
    }


class Mask:
    """Hides values as they are, and as JSON, Python or a URL would quote them."""

    def __init__(self, values: Mapping[str, str] | Iterable[str]) -> None:
        spellings = {each for value in values if len(value) >= _SHORTEST for each in _spellings(value)}
        patterns = (
            # A short one may well be part of another word.
            re.escape(each) if len(each) >= 8 else rf"(?:(?<![^\W_])|(?<=\\[nrt])){re.escape(each)}(?![^\W_])"
            for each in sorted(spellings, key=len, reverse=True)
        )
        self._pattern = re.compile("|".join(patterns) or "(?!)")

    def __call__(self, text: str) -> str:
        return self._pattern.sub(HIDDEN, text)


def _within(name: str, value: str) -> Iterator[tuple[str, str]]:
    if _is_secret(name, value):
        yield name, value
        yield name, re.sub(r"(?i)^(?:bearer|basic|token) +", "", value)
    for url in _URL.findall(value):
        yield from ((name or "a URL", secret) for secret in _in_url(url))
    for inner, part in _SETTING.findall(value):
        if _SECRET_NAME.search(inner):
            yield from _within(inner, part)


def _is_secret(name: str, value: str) -> bool:
    looks_random = is_token(value) and _RANDOM.search(value)
    if _SECRET_NAME.search(name) and not _ABOUT_A_SECRET.search(name):
        return bool(looks_random or not _PATH.fullmatch(value))
    return bool(
        looks_random and not (_ID_NAME.fullmatch(name) or _PATH.fullmatch(value) or re.search(r"\s|://", value))
    )


def _in_url(url: str) -> Iterator[str]:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        if parts.password:
            yield from (parts.password, unquote(parts.password))
        yield from (value for name, value in parse_qsl(parts.query) if _is_secret(name, value))
        steps = parts.path.split("/") if parts.scheme.startswith("http") else []
        yield from (each for each in (parts.username or "", *steps) if _is_secret("", each))


def _spellings(value: str) -> set[str]:
    once = {value, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1], repr(value)[1:-1]}
    in_urls = {quote(value, safe=safe, errors="replace") for safe in ("", "/")}
    return once | in_urls | {json.dumps(each)[1:-1] for each in once}
