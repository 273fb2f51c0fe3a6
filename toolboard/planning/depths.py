"""The app's three depths, as the options that they stand for."""

from collections.abc import Mapping
from typing import Any

from toolboard.errors import InputError
from toolboard.tasks.task import Task

QUICK, STANDARD, THOROUGH = DEPTHS = "Quick look", "Standard", "Thorough"
_QUICK_CASES, _THOROUGH_CASES = 8, 200
DEPTHS_IN_WORDS = f"{_QUICK_CASES} cases, the classic 20 to 48, or {_THOROUGH_CASES} generated ones."


def sweeps_at(depth: str, tasks: Mapping[str, Task], options: Mapping[str, Any]) -> list[dict[str, Any]]:
    """One, unless a thorough run has tasks both with and without a generator. `tasks` are by reference."""
    who = {name: options[name] for name in ("model", "target") if options.get(name)}
    if not tasks or not who:
        raise InputError("Choose at least one model and one task.")
    generated = [reference for reference, task in tasks.items() if depth == THOROUGH and task.generate]
    fixed = [reference for reference in tasks if reference not in generated]
    sweeps = [
        {**who, "task": fixed, **({"limit": _QUICK_CASES} if depth == QUICK else {}), **options},
        {**who, "task": generated, "split": "generated", "limit": _THOROUGH_CASES, **options},
    ]
    return [sweep for sweep in sweeps if sweep["task"]]
