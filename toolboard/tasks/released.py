"""A task with the worked examples that the first prompts showed, so that a run which began with those can go on."""

from dataclasses import replace

from toolboard.records import Case, fingerprint
from toolboard.records.identity import by_content
from toolboard.records.prompts import NEW_EXAMPLES
from toolboard.tasks.task import Task


def as_shown(example: Case) -> object:
    return [
        list(map(by_content, example.conversation)) if example.all_images else example.messages or example.question,
        [call.given() for call in example.solution or ()],
        example.reference_text,
        *example.thoughts,
    ]


def examples_hash(task: Task) -> str:
    return fingerprint([[as_shown(example), example.metadata] for example in task.examples])


def as_first_released(task: Task) -> Task:
    """Conversations were written out as they are now, but for the thoughts. Other examples came from the generator."""
    if task.name not in NEW_EXAMPLES or NEW_EXAMPLES[task.name] != examples_hash(task):
        return task
    return replace(task, examples=[case.model_copy(update={"thoughts": []}) for case in task.examples if case.messages])
