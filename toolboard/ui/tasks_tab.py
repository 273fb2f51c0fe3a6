"""The Tasks tab: what each task tests, the playground, and the user's own cases, documents and tasks."""

from typing import Any

import gradio as gr

from toolboard.errors import InputError
from toolboard.tasks.registry import find_tasks, registry
from toolboard.ui import own_cases, playground
from toolboard.ui.context import Context
from toolboard.ui.form import Form
from toolboard.ui.widgets import QUIET, friendly, view
from toolboard.views.markup import Html, join, notices
from toolboard.views.tasks import task_details


def build(context: Context, form: Form, page: Any, opened: list[Any]) -> Any:
    """`opened` are the events that show this tab. Returns the event of queueing a run on the user's own cases."""
    runs = context.access.mode != "read-only"
    with gr.Tabs():
        with gr.Tab("Browse and try"), gr.Row():
            with gr.Column(scale=3, min_width=340):
                task = gr.Dropdown(_names(context), value="multiverse-math", label="Task", elem_id="task")
                details = view(name="task-details")
            with gr.Column(scale=3, min_width=340, visible=runs):
                playground.build(context, form, task)
        with gr.Tab("Your own cases", visible=runs) as own:
            own_task, queued = own_cases.build(context, form, [*opened, own.select], _names(context))
        with gr.Tab("Your own tools", visible=context.access.is_owner):
            view(
                notices(
                    ["Upload a Python file that defines a Task, as docs/own-tasks.md shows. It runs on this machine."]
                )
            )
            upload, added = gr.File(label="Task file", file_types=[".py"], elem_id="task-file"), view(name="task-added")

    def add_task(file: str) -> Html:
        context.access.require_owner()
        found = find_tasks(context.keep(file))
        names = {each.name for each in found.values()}
        if taken := names & set(registry):
            raise InputError(f"A built-in task is already called {taken.pop()}; give yours another name.")
        shown = join(
            notices([f"Added {', '.join(names)}. Choose it on the Run tab."]), map(task_details, found.values())
        )
        context.tasks = found | {key: each for key, each in context.tasks.items() if each.name not in names}
        return shown

    def offer_tasks() -> list[Any]:
        return [gr.update(choices=choices) for choices in (_names(context), _names(context), form.task_choices())]

    gr.on(
        [page.load, task.change],
        friendly(lambda name: task_details(context.tasks[context.reference_of(name)])),
        task,
        details,
        **QUIET,
    )
    for event in (page.load, upload.upload(friendly(add_task), upload, added, api_name="add_task").then):
        event(offer_tasks, None, [task, own_task, form.controls["task"]], **QUIET)
    return queued


def _names(context: Context) -> list[str]:
    return [task.name for task in context.tasks.values()]
