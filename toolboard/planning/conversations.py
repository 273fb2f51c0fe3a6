"""Who plays the user, and whether a run's turns and rules on calls can be honoured."""

import difflib
import re
from collections.abc import Iterator, Sequence

from toolboard.errors import InputError
from toolboard.llm.keys import as_user
from toolboard.llm.presets import Preset, find_preset, remote_code_refusal
from toolboard.planning.entrants import pinned_model
from toolboard.records import LOG, Case, Entrant, Settings
from toolboard.records.fields import SETTINGS
from toolboard.scoring.agreement import agreement_in
from toolboard.scoring.policies import actions_of
from toolboard.tasks.task import Task
from toolboard.tasks.toolbox import tools_of

_NEARLY = 0.85
"""How alike two names must be for one to be a slip for the other."""


def plan_user(
    settings: Settings, cases: Sequence[Case], entrant_endpoint: str | None, began_with: Entrant | None = None
) -> Preset | None:
    """None unless a model is to play the user in some of these cases."""
    if not settings.user and (settings.user_endpoint or settings.user_key_env):
        raise InputError(
            "An endpoint or a key is set for a model that plays the user, but no such model is named; "
            f"set {SETTINGS['user'].title}."
        )
    if not settings.user or not any(case.user_goal for case in cases):
        return None
    named = (settings.user, settings.user_endpoint)
    preset = pinned_model(*named, began_with) if began_with else find_preset(*named)
    if preset.needs_remote_code and not settings.trust_remote_code:
        raise remote_code_refusal(preset.model)
    return as_user(preset, settings.user_key_env, entrant_endpoint)


def check_conversations(task: Task, settings: Settings, cases: Sequence[Case]) -> None:
    for case in cases:
        if settings.model.startswith(LOG) and case.turns:
            raise InputError(
                f"Case {case.id} is a conversation of several turns, so it cannot be graded on one logged answer; "
                "choose a model to play it."
            )
        if case.user_facts and not _has_a_user(task, settings, case):
            raise InputError(
                f"Case {case.id} has user_facts, but nobody plays the user who knows them; give the case turns, "
                f"or set {SETTINGS['user'].title}."
            )
    for name, case, tools in _unknown_tools(task, settings, cases):
        near = difflib.get_close_matches(name.casefold(), tools, 1, _NEARLY)
        near += [tool for tool in tools if name.casefold() in tool.casefold()]
        if near or re.search(r"[*,:;]|^(?i:yes|no|true|false)$", name):
            advice = f"did you mean {near[0]}?" if near else "list the tools that it is about, each by its whole name."
            raise InputError(f"A rule of case {case.id} names {name!r}, which is no tool; {advice}")


def conversation_notes(task: Task, settings: Settings, cases: Sequence[Case], user: Preset | None) -> list[str]:
    notes = [
        f"A rule of case {case.id} names {name!r}, which is not among the tools that it starts with."
        for name, case, tools in _unknown_tools(task, settings, cases)
        if tools
    ]
    if not _plays_our_tools(settings) and not settings.agent and any(case.rules.on_calls for case in cases):
        notes.append(
            "Rules on calls are checked only where the target returns `tool_calls` or `messages`. "
            "Elsewhere they are ungraded, and do not count towards `correct`."
        )
    if user and (scripted := sum(not case.user_goal for case in cases)):
        notes.append(f"{scripted} of the cases have no user_goal, so the user's model does not play them.")
    if alone := [case for case in cases if case.user_goal and not _has_a_user(task, settings, case)]:
        notes.append(f"Case {alone[0].id} has a user_goal, which is ignored unless {SETTINGS['user'].title} is set.")
    if unagreed := next(filter(_never_agrees, cases), None):
        notes.append(
            f"No turn of case {unagreed.id} reads as agreement, which its solution needs; write one as 'Yes, go ahead.'"
        )
    return notes


def _has_a_user(task: Task, settings: Settings, case: Case) -> bool:
    return bool(case.turns or task.user or settings.user)


def _plays_our_tools(settings: Settings) -> bool:
    """A user's own agent may bring others."""
    return not (settings.target or settings.agent or settings.model.startswith(LOG))


def _never_agrees(case: Case) -> bool:
    needs_it = case.turns and set(case.rules.needs_agreement) & set(case.expected_steps or ())
    return bool(needs_it) and not any(agreement_in(turn, "Shall I?", actions_of(case.rules)) for turn in case.turns)


def _unknown_tools(task: Task, settings: Settings, cases: Sequence[Case]) -> Iterator[tuple[str, Case, list[str]]]:
    """Names in rules that are no tool's, each with its first case and that case's tools, as far as they are known.

    Such a rule could never be broken, and would vouch for any agent.
    """
    checked: set[str] = set()
    for case in cases:
        if names := case.rules.tools_named - checked:
            checked |= names
            tools = [tool.name for tool in case.tools or tools_of(task, case)] if _plays_our_tools(settings) else []
            yield from ((name, case, tools) for name in sorted(names - set(tools)))
