"""A stored run once more, on its own cases, with a setting changed."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from toolboard.planning.entrants import AgentPlan
from toolboard.planning.plan import Plan
from toolboard.planning.resuming import InCode, plan_again
from toolboard.planning.settings import make_settings, options_of
from toolboard.records import Entrant
from toolboard.records.prompts import PROMPT_REVISION
from toolboard.store.format_1 import BUILT_IN
from toolboard.store.run import Run
from toolboard.tasks.registry import registry
from toolboard.tasks.versions import play_version


def is_current(run: Run) -> bool:
    """Whether it would be prompted today as it was then, as far as can be told without running a user's code."""
    info = run.info
    if info.newest_prompt_revision != PROMPT_REVISION:
        return False
    version = BUILT_IN.get(info.task_version, info.task_version)
    return not (info.is_built_in and info.task in registry) or version == _version_of(info.task)


@cache
def _version_of(built_in: str) -> str:
    return play_version(registry[built_in])


def options_with(run: Run, change: Mapping[str, Any]) -> dict[str, Any]:
    return options_of(run.info.settings) | dict(change)


def plan_follow_up(run: Run, change: Mapping[str, Any]) -> Plan:
    """With the very model and the very cases that it had, even if their files have moved on."""
    info = run.info.model_copy(update={"settings": make_settings(options_with(run, change))})
    plan = plan_again(replace(run, info=info), InCode())
    entrant = replace(plan.entrant, began_with=None) if isinstance(plan.entrant, AgentPlan) else plan.entrant
    is_same_entrant = change.keys().isdisjoint(Entrant.model_fields)  # it then stays in the row that `auto` gave it
    return replace(plan, entrant=entrant, folder=None, choice=plan.choice if is_same_entrant else None)
