"""The app's depths, as the options that they stand for."""

from collections.abc import Mapping
from typing import Any

from toolboard.errors import InputError
from toolboard.tasks.task import Task

QUICK, STANDARD, THOROUGH, REFERENCE = DEPTHS = "Quick look", "Standard", "Thorough", "Reference"
_QUICK_CASES, _THOROUGH_CASES, _REFERENCE_CASES = 8, 200, 24
DEPTHS_IN_WORDS = (
    f"{_QUICK_CASES} cases, the classic 20 to 48, {_THOROUGH_CASES} generated ones, "
    f"or the {_REFERENCE_CASES} of the reference board."
)
_FIXED = {QUICK: {"limit": _QUICK_CASES}, REFERENCE: {"limit": _REFERENCE_CASES}}
_GENERATED = {
    THOROUGH: {"split": "generated", "limit": _THOROUGH_CASES},
    REFERENCE: {"split": "generated", "limit": _REFERENCE_CASES, "seed": 500},  # no prompt was developed on this seed
}


def cases_at(depth: str, task: Task) -> Mapping[str, Any]:
    return _GENERATED[depth] if depth in _GENERATED and task.generate else _FIXED.get(depth, {})


def sweeps_at(depth: str, tasks: Mapping[str, Task], options: Mapping[str, Any]) -> list[dict[str, Any]]:
    """One, unless the depth has generated cases and only some tasks can make them. `tasks` are by reference."""
    who = {name: options[name] for name in ("model", "target") if options.get(name)}
    if not tasks or not who:
        raise InputError("Choose at least one model and one task.")
    sweeps = [
        {**who, "task": [name for name, task in tasks.items() if cases_at(depth, task) == cases], **cases, **options}
        for cases in (_FIXED.get(depth, {}), _GENERATED.get(depth))
        if cases is not None
    ]
    return [sweep for sweep in sweeps if sweep["task"]]
