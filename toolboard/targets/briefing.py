"""What an agent is told before its question: the instructions, and worked examples played through real tools."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from threading import Event
from typing import Any

from toolboard.errors import InputError
from toolboard.llm.chat import Message
from toolboard.records import Case, Entrant, PlayedCall, Retrieval
from toolboard.targets.passages import examples_for, instructions_for
from toolboard.tasks.schemas import FREE_TEXT
from toolboard.tasks.task import Task
from toolboard.tasks.toolbox import Toolbox

PROMPT_REVISION = 1
"""Raise this when the wording in this package changes: it makes every entrant a new one."""


@dataclass(frozen=True)
class Example:
    question: str
    calls: list[PlayedCall]
    answer: str
    messages: Sequence[Message] = ()
    """The conversation that leads to those calls, where there is more than the question."""

    @property
    def asked(self) -> list[Message]:
        return [turn for turn in self.messages if turn["role"] != "system"] or [
            {"role": "user", "content": self.question}
        ]


@dataclass(frozen=True)
class Briefing:
    instructions: str
    examples: list[Example]
    schema: dict[str, Any] | None = None
    spare: Example | None = None

    def for_case(self, case: Case) -> "Briefing":
        """No case is shown its own solution. So its prompt depends on that case alone, and not on the others chosen."""
        others = [example for example in (*self.examples, self.spare) if example and example.question != case.question]
        return replace(self, examples=others[: len(self.examples)])


def brief(
    task: Task, entrant: Entrant, variant: Retrieval | None, cancel: Event, avoid: Collection[str] | None = None
) -> Briefing:
    """A user's system prompt replaces the instructions, which it may quote as `{instructions}`."""
    instructions = f"{task.instructions} {instructions_for(variant.mode)}" if variant else task.instructions
    instructions = (entrant.system_prompt or "{instructions}").replace("{instructions}", instructions.strip())
    if task.schema:
        shown = json.loads(
            json.dumps(task.schema), object_hook=lambda part: {key: part[key] for key in part if key != FREE_TEXT}
        )
        instructions += (
            f"\n\nReply with one JSON object, and nothing else. Its schema:\n{json.dumps(shown, ensure_ascii=False)}"
        )
    if variant:
        examples = [Example(*example) for example in examples_for(variant.mode)[: entrant.shots]]
    else:
        solved = task.worked_examples(entrant.shots and entrant.shots + 1, avoid)
        examples = [_play(task, case, cancel) for case in solved]
    return Briefing(
        instructions.strip(), examples[: entrant.shots], task.schema, next(iter(examples[entrant.shots :]), None)
    )


def _play(task: Task, case: Case, cancel: Event) -> Example:
    answer, messages = case.reference_text or "Done.", case.messages or []
    if any(turn["role"] == "tool" for turn in messages):  # its calls are written out already
        return Example(case.question, [], answer, messages)
    with Toolbox(task, case, cancel) as toolbox:
        if unknown := {call.name for call in case.solution or ()} - {tool.name for tool in toolbox.specs}:
            raise InputError(f"An example of {task.name} calls {unknown.pop()}, which is not one of its tools.")
        return Example(case.question, [toolbox.call(call) for call in case.solution or ()], answer, messages)
