"""Tasks, Your own tools: upload a task with the files that it reads, and remove one again."""

from typing import Any

import gradio as gr

from toolboard.errors import InputError
from toolboard.tasks.registry import find_tasks
from toolboard.ui.context import Context
from toolboard.ui.widgets import QUIET, friendly, view
from toolboard.views.markup import Html, join, notices, pick, tag
from toolboard.views.screen_words import in_screen_words
from toolboard.views.tasks import task_details

_ABOUT = (
    "Upload a Python file that defines a Task, as docs/own-tasks.md shows. It runs on this machine, now and whenever "
    'the app starts. Its other files are put beside it, where Path(__file__).with_name("orders.csv") finds one.'
)
_ALONE = "These files will go beside the task file. Upload that next."


def build(context: Context, opened: list[Any]) -> list[Any]:
    """Returns the events after which there may be other tasks."""
    view(notices([_ABOUT]))
    with gr.Row():
        code = gr.File(label="Task file", file_types=[".py"], height=160, elem_id="task-file")
        data = gr.File(label="Its other files (optional)", file_count="multiple", height=160, elem_id="task-data")
    listed, added = view(name="uploaded-tasks"), view(name="task-added")

    def add_task(file: str | None, others: list[str] | None = None) -> Html:
        context.access.require_owner()
        if not file:
            return notices([_ALONE])
        try:
            found = find_tasks(context.keep(file, others or ()))
            details = [task_details(task) for task in found.values()]
            context.uploads.add(found)
        except InputError as error:
            return notices([f"No task was added. {in_screen_words(str(error))}"], "warning")
        names = ", ".join(task.name for task in found.values())
        return join(notices([f"Added {names}. Choose it on the Run tab."]), details)

    def remove(event: gr.EventData) -> str:
        context.access.require_owner()
        context.uploads.remove(str(event.choice["task"]))
        return ""

    def draw() -> Html:
        return join(
            tag(
                "div.tb-row",
                tag("div", tag("b", name), notices([context.uploads.problems.get(name)], "warning")),
                pick("tb-action", "Remove", title=f"Remove {name}", task=name),
            )
            for name in context.uploads.references
        )

    changes = [
        gr.on([code.upload, data.upload], friendly(add_task), [code, data], added, api_name="add_task"),
        listed.select(friendly(remove), None, added, api_visibility="private", show_progress="hidden"),
    ]
    for event in (*opened, *(change.then for change in changes)):
        event(draw, None, listed, **QUIET)
    return changes
