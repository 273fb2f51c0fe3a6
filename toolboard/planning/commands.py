"""The `toolboard run` command that does the same as some options."""

from collections.abc import Mapping
from typing import Any

from toolboard.planning.settings import several
from toolboard.records import LOG
from toolboard.records.fields import SETTINGS
from toolboard.shell import shell_line


def command_line(options: Mapping[str, Any]) -> str:
    """A value is written even where it is the default, since a default may depend on another option."""
    words = ["toolboard", "run"]
    for name, value in options.items():
        setting = SETTINGS[name]
        for each in several(value):
            if setting.kind is bool:
                words += setting.flags[:1] if each else []
            elif not (name == "model" and str(each).startswith(LOG)):
                words += [setting.flags[0], setting.write(each)]
    return shell_line(words)
