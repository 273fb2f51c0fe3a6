"""What a run would do with a file of cases, before anything runs."""

from collections.abc import Mapping, Sequence
from typing import Any

from toolboard.planning.settings import make_settings
from toolboard.planning.sweeps import Subject, cases_of
from toolboard.records import Case
from toolboard.tasks.task import Task


def preview_cases(task: Task, options: Mapping[str, Any]) -> Sequence[Case]:
    """The cases that a run with these settings would get."""
    settings = make_settings({**options, "model": "none"})
    task = Subject.of(task, settings).task
    return cases_of(task, settings).cases
