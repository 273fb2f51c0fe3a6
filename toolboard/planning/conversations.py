"""Who plays the user, and whether a run's turns and rules on calls can be honoured."""

import difflib
from collections.abc import Sequence

from toolboard.errors import InputError
from toolboard.llm.keys import as_user
from toolboard.llm.presets import Preset, find_preset, remote_code_refusal
from toolboard.planning.entrants import pinned_model
from toolboard.records import LOG, Case, Entrant, Settings
from toolboard.records.fields import SETTINGS
from toolboard.tasks.task import Task
from toolboard.tasks.toolbox import tools_of

_NEARLY = 0.85
"""How alike two names must be for one to be a slip for the other."""


def plan_user(
    settings: Settings, cases: Sequence[Case], entrant_endpoint: str | None, began_with: Entrant | None = None
) -> Preset | None:
    """None unless a model is to play the user in some of these cases."""
    if not settings.user and (settings.user_endpoint or settings.user_key_env):
        raise InputError(f"The user's endpoint and key are for a model; name one as {SETTINGS['user'].title}.")
    if not settings.user or not any(case.user_goal for case in cases):
        return None
    named = (settings.user, settings.user_endpoint)
    preset = pinned_model(*named, began_with) if began_with else find_preset(*named)
    if preset.needs_remote_code and not settings.trust_remote_code:
        raise remote_code_refusal(preset.model)
    return as_user(preset, settings.user_key_env, entrant_endpoint)


def check_conversations(task: Task, settings: Settings, cases: Sequence[Case]) -> None:
    for case in cases:
        if settings.model.startswith(LOG) and (case.turns or case.user_goal):
            raise InputError(f"Case {case.id} is a conversation, which a logged answer cannot hold; choose a model.")
        if case.user_goal and not (case.turns or task.user or settings.user):
            raise InputError(
                f"Case {case.id} has a user_goal, and nobody plays it; give it turns, or set {SETTINGS['user'].title}."
            )
    if settings.model and not settings.model.startswith(LOG):
        _check_tool_names(task, cases)


def conversation_notes(settings: Settings, cases: Sequence[Case], user: Preset | None) -> list[str]:
    notes = []
    if (settings.target or settings.model.startswith(LOG)) and any(case.rules.on_calls for case in cases):
        notes.append(
            "Rules on calls are checked only where the target returns `tool_calls` or `messages`. "
            "Elsewhere they are ungraded, and do not count towards `correct`."
        )
    if user and (scripted := sum(not case.user_goal for case in cases)):
        notes.append(f"{scripted} of the cases have no user_goal, so the user's model does not play them.")
    return notes


def _check_tool_names(task: Task, cases: Sequence[Case]) -> None:
    """A rule on a misspelt tool could never be broken, and would vouch for any agent."""
    checked: set[str] = set()
    for case in cases:
        if names := case.rules.tools_named - checked:
            checked |= names
            tools = {tool.name.casefold(): tool.name for tool in case.tools or tools_of(task, case)}
            for name in sorted(names - set(tools.values())):
                if near := difflib.get_close_matches(name.casefold(), tools, 1, _NEARLY):
                    raise InputError(
                        f"A rule of case {case.id} names {name!r}, which is no tool; did you mean {tools[near[0]]}?"
                    )
