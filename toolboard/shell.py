"""Writes a command so that it can be pasted into this system's shell."""

import re
import shlex
import sys
from collections.abc import Iterable

_BARE = re.compile(r"--?[a-z][a-z-]*|(?!-)[\w./\\:+-]+", re.ASCII)
_NOT_IN_DOUBLE_QUOTES = re.compile(r'["“”„$`%!\r\n]|\\\Z')
_HIDDEN = re.compile(r"([\x01-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+)")
_SINGLE_QUOTES = re.compile("['‘’‚‛]")  # PowerShell takes curled ones for straight ones


def shell_line(words: Iterable[str]) -> str:
    return " ".join(map(_for_windows if sys.platform == "win32" else _for_posix, words))


def _for_posix(word: str) -> str:
    """A terminal is shown no control character, so the shell is told to make those from their bytes."""

    def quoted(part: str, is_hidden: bool) -> str:
        return "$'" + "".join(f"\\x{byte:02x}" for byte in part.encode()) + "'" if is_hidden else shlex.quote(part)

    return "".join(quoted(part, place % 2 == 1) for place, part in enumerate(_HIDDEN.split(word)) if part) or "''"


def _for_windows(word: str) -> str:
    """As both cmd and PowerShell read it, where there is such a way. Otherwise as PowerShell 7 does."""
    if _BARE.fullmatch(word):
        return word
    if not _NOT_IN_DOUBLE_QUOTES.search(word):
        return f'"{word}"'
    return "'" + _SINGLE_QUOTES.sub(r"\g<0>\g<0>", word) + "'"
