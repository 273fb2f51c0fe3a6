"""Messages are written for a terminal, and name flags. In the app they name the fields instead."""

import re

from toolboard.records.fields import SETTINGS

_ELSEWHERE = {"cases": "Tasks, Your own cases", "columns": "Columns and lists", "lists": "Columns and lists"}
"""Where options that have no field of their own name are set."""
_BY_FLAG = {flag: setting for setting in SETTINGS.values() for flag in setting.flags}
_RESUME = re.compile(r"with `toolboard resume [\w-]+`")
# A command in backticks and a user's own words in quotation marks are matched first, so that they stay as they are.
_MENTION = re.compile(
    r"`[^`]*`|(?<!\w)'[^']*'|\"[^\"]*\""
    r"| \((?P<aside>--?[a-z][a-z-]*)\)"
    r"|(?<![\w/-])(?P<verb>with |use )?(?P<flag>--[a-z][a-z-]*)(?P<value> (?:\w+=)?\w+)?"
)


def in_screen_words(message: str) -> str:
    return _MENTION.sub(_reworded, _RESUME.sub("with Resume on the Runs tab", message))


def _reworded(found: re.Match[str]) -> str:
    if not (setting := _BY_FLAG.get(found["aside"] or found["flag"])):
        return found[0]
    field = f"“{_ELSEWHERE.get(setting.name, setting.option.label)}”"
    if found["aside"]:
        return "" if found.string[: found.start()].endswith(setting.option.label) else f" ({field})"
    verb, value = found["verb"] or "", found["value"] or ""
    if value.strip() in setting.choices:
        return f"{verb}{value.strip()} under {field}"
    if value.isupper() or "=" in value:  # it stands for what is typed after the flag
        value = ""
    return f"{'under ' if verb == 'with ' else verb}{field}{value}"
