"""Writes a command so that it can be pasted into this system's shell."""

import re
import shlex
import sys
from collections.abc import Iterable

_BARE = re.compile(r"--?[a-z][a-z-]*|(?!-)[\w./\\:+-]+", re.ASCII)
_NOT_IN_DOUBLE_QUOTES = re.compile(r'["“”„$`%!\r\n]|\\\Z')
_SINGLE_QUOTES = re.compile("['‘’‚‛]")  # PowerShell takes curled ones for straight ones


def shell_line(words: Iterable[str]) -> str:
    return " ".join(map(_for_windows, words)) if sys.platform == "win32" else shlex.join(words)


def _for_windows(word: str) -> str:
    """As both cmd and PowerShell read it, where there is such a way. Otherwise as PowerShell 7 does."""
    if _BARE.fullmatch(word):
        return word
    if not _NOT_IN_DOUBLE_QUOTES.search(word):
        return f'"{word}"'
    return "'" + _SINGLE_QUOTES.sub(r"\g<0>\g<0>", word) + "'"
