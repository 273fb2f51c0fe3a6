"""What an agent is told before its question: the instructions, and worked examples played through real tools."""

from collections.abc import Sequence
from dataclasses import dataclass
from threading import Event

from toolboard.errors import InputError
from toolboard.records import Call, Case, Entrant
from toolboard.tasks.task import Task
from toolboard.tasks.toolbox import Toolbox

PROMPT_REVISION = 1
"""Raise this when a strategy's own wording changes: it makes every entrant a new one."""


@dataclass(frozen=True)
class Example:
    question: str
    calls: list[Call]
    answer: str


@dataclass(frozen=True)
class Briefing:
    instructions: str
    examples: list[Example]


def brief(task: Task, entrant: Entrant, cases: Sequence[Case], cancel: Event) -> Briefing:
    """A user's system prompt replaces the task's instructions, which it may quote as `{instructions}`."""
    instructions = (entrant.system_prompt or "{instructions}").replace("{instructions}", task.instructions)
    examples = []
    for case in task.worked_examples(entrant.shots, avoid={case.question for case in cases}):
        with Toolbox(task, case, cancel) as toolbox:
            if unknown := {call.name for call in case.solution or ()} - {tool.name for tool in toolbox.specs}:
                raise InputError(f"An example of {task.name} calls {unknown.pop()}, which is not one of its tools.")
            calls = [toolbox.call(call) for call in case.solution or ()]
        examples.append(Example(case.question, calls, case.reference_text or "Done."))
    return Briefing(instructions.strip(), examples)
