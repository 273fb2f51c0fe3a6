"""What an agent is told before its question: the instructions, and worked examples played through real tools."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from threading import Event
from typing import Any

from toolboard.errors import InputError
from toolboard.llm.chat import Message
from toolboard.records import Case, Entrant, PlayedCall, Retrieval
from toolboard.records.images import images_in
from toolboard.records.prompts import FIRST_REVISION
from toolboard.targets.passages import examples_for, instructions_for
from toolboard.tasks.examples import ExampleFile
from toolboard.tasks.released import as_first_released
from toolboard.tasks.schemas import FREE_TEXT
from toolboard.tasks.task import Task, in_order
from toolboard.tasks.toolbox import Toolbox


@dataclass(frozen=True)
class Example:
    question: str
    calls: list[PlayedCall]
    answer: str
    messages: Sequence[Message] = ()
    """The conversation that leads to those calls, where there is more than the question."""
    thoughts: Sequence[str] = ()
    """For its last replies: one for the answer, before it one for each call, and before those any for `messages`."""
    openings: Collection[str] = ()
    """The words of other questions that it gives away the solution of."""

    @property
    def asked(self) -> list[Message]:
        return [turn for turn in self.messages if turn["role"] != "system"] or [
            {"role": "user", "content": self.question}
        ]

    @property
    def all_thoughts(self) -> list[str]:
        """One for each of its replies, on one line. Empty where it has none."""
        replies = sum(turn["role"] == "assistant" for turn in self.messages) + len(self.calls) + 1
        return [" ".join(thought.split()) for thought in [*[""] * replies, *self.thoughts][-replies:]]

    def solves(self, case: Case) -> bool:
        same_text = case.question == self.question or _wording(case.question) in self.openings
        return same_text and {each.id for each in case.all_images} <= {each.id for each in images_in(self.messages)}


@dataclass(frozen=True)
class Briefing:
    instructions: str
    examples: list[Example]
    schema: dict[str, Any] | None = None
    spare: Example | None = None

    def for_case(self, case: Case) -> "Briefing":
        """No case is shown its own solution. So its prompt depends on that case alone, and not on the others chosen."""
        others = [example for example in (*self.examples, self.spare) if example and not example.solves(case)]
        return replace(self, examples=others[: len(self.examples)])


def brief(
    task: Task,
    entrant: Entrant,
    variant: Retrieval | None,
    cancel: Event,
    avoid: Collection[str] | None = None,
    file: ExampleFile | None = None,
) -> Briefing:
    """A user's system prompt replaces the instructions, which it may quote as `{instructions}`."""
    variant = variant if task.documents else None  # the control of a task with images changes nothing but those
    instructions = f"{task.instructions} {instructions_for(variant.mode)}" if variant else task.instructions
    instructions = (entrant.system_prompt or "{instructions}").replace("{instructions}", instructions.strip())
    if task.schema:
        shown = json.loads(
            json.dumps(task.schema), object_hook=lambda part: {key: part[key] for key in part if key != FREE_TEXT}
        )
        instructions += (
            f"\n\nReply with one JSON object, and nothing else. Its schema:\n{json.dumps(shown, ensure_ascii=False)}"
        )
    count, seed = entrant.shots and entrant.shots + 1, entrant.example_seed
    if file:
        examples = [_from_file(task, case, cancel, file.name) for case in in_order(file.cases, seed)[:count]]
    elif variant:
        examples = [Example(*example) for example in in_order(examples_for(variant.mode), seed)[: entrant.shots]]
    else:
        source = as_first_released(task) if entrant.prompt_revision == FIRST_REVISION else task
        examples = [_play(task, case, cancel, task.name) for case in source.worked_examples(count, avoid, seed)]
    return Briefing(
        instructions.strip(), examples[: entrant.shots], task.schema, next(iter(examples[entrant.shots :]), None)
    )


def _from_file(task: Task, case: Case, cancel: Event, name: str) -> Example:
    """It may be one of the run's own cases, played: a whole conversation, or a question with its passages."""
    opening = next(turn["content"] for turn in case.conversation if turn["role"] == "user")
    openings = {_wording(each) for each in (opening, opening.rpartition("\n\nQuestion: ")[2])}
    return replace(_play(task, case, cancel, name), openings=openings)


def _wording(question: str) -> str:
    """A question is the same in other capitals and spacing, and with another mark at its end."""
    return "".join(question.casefold().split()).rstrip(".?!") or question


def _play(task: Task, case: Case, cancel: Event, source: str) -> Example:
    answer, messages = case.reference_text or "Done.", case.conversation if case.messages or case.images else []
    if any(turn["role"] == "tool" for turn in messages):  # its calls are written out already
        thoughts = case.thoughts[: -len(case.solution or ()) - 1] + case.thoughts[-1:]
        return Example(case.question, [], answer, messages, thoughts)
    with Toolbox(task, case, cancel) as toolbox:
        if unknown := {call.name for call in case.solution or ()} - {tool.name for tool in toolbox.specs}:
            raise InputError(f"An example of {source} calls {unknown.pop()}, which is not one of the task's tools.")
        calls = [toolbox.call(call) for call in case.solution or ()]
    return Example(case.question, calls, answer, messages, case.thoughts)
