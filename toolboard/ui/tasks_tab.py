"""The Tasks tab: what each task tests, the playground, and the user's own cases, documents and tasks."""

from typing import Any

import gradio as gr

from toolboard.errors import ToolboardError
from toolboard.ui import own_cases, own_tools, playground
from toolboard.ui.context import Context
from toolboard.ui.form import Form
from toolboard.ui.widgets import AS_SENT, view
from toolboard.views.markup import Html, notices
from toolboard.views.screen_words import in_screen_words
from toolboard.views.tasks import task_details


def build(context: Context, form: Form, page: Any, opened: list[Any]) -> Any:
    """`opened` are the events that show this tab. Returns the event of queueing a run on the user's own cases."""
    runs = context.access.mode != "read-only"
    with gr.Tabs():
        with gr.Tab("Browse and try"), gr.Row():
            with gr.Column(scale=3, min_width=340):
                task = gr.Dropdown(context.task_names, value="multiverse-math", label="Task", elem_id="task")
                details = view(name="task-details")
            with gr.Column(scale=3, min_width=340, visible=runs):
                playground.build(context, form, task)
        with gr.Tab("Your own cases", visible=runs) as own:
            own_task, queued = own_cases.build(context, form, page, [*opened, own.select])
        with gr.Tab("Your own tools", visible=context.access.is_owner) as tools:
            changes = own_tools.build(context, [tools.select])
    lists = [task, own_task, form.controls["task"]]

    def describe(name: str) -> Html:
        try:
            return task_details(context.tasks[context.reference_of(name)])
        except ToolboardError as error:
            return notices([in_screen_words(str(error))], "warning")

    def offer_tasks(browsed: str, own: str, chosen: list[str]) -> list[Any]:
        """A task that has been removed is chosen no longer."""
        names = context.task_names
        kept = [name for name in chosen if name in names]
        return [
            gr.update(choices=names, **({} if browsed in names else {"value": task.value})),
            gr.update(choices=names, **({} if own in names else {"value": own_task.value})),
            gr.update(choices=form.task_choices(), **({} if kept == chosen else {"value": kept})),
        ]

    gr.on([page.load, task.change], describe, task, details, trigger_mode="always_last", **AS_SENT)
    page.load(offer_tasks, lists, lists, **AS_SENT)
    for change in changes:
        change.then(offer_tasks, lists, lists, **AS_SENT).then(describe, task, details, **AS_SENT)
    return queued
