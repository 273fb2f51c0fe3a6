"""The Run tab: the form on the left; the queue, the grid and the live log on the right."""

from typing import Any

import gradio as gr

from toolboard.errors import InputError
from toolboard.planning.commands import command_line
from toolboard.ui import live
from toolboard.ui.context import Context
from toolboard.ui.device_line import add_device_line
from toolboard.ui.form import Form
from toolboard.ui.remembering import remember
from toolboard.ui.tuning import add_tuning
from toolboard.ui.widgets import AS_SENT, friendly, view, visitor
from toolboard.views.markup import Html, escape, join, notices, tag
from toolboard.views.screen_words import in_screen_words


def build(context: Context, page: Any, opened: list[Any]) -> Form:
    """`opened` are the events that show this tab."""
    with gr.Row():
        with gr.Column(scale=2, min_width=320):
            form = Form(context)
            with gr.Row():
                start = gr.Button("Start", variant="primary", min_width=100, scale=2)
                stop = gr.Button("Stop", min_width=80)
            add_device_line(context)
            form.add_advanced()
            command = view(name="command")
        with gr.Column(scale=4, min_width=340):
            live.build(context, page)
            with gr.Row(visible=context.access.is_owner):
                resume = gr.Button("Resume all", size="sm", scale=0, min_width=130)
                view(tag("p.tb-caption", "Finishes every run that was stopped, or that had not begun."))
            add_tuning(context, form)

    def begin(request: gr.Request, *values: Any) -> None:
        context.start(form.sweeps(values), visitor(request))

    def end(request: gr.Request) -> None:
        context.stop(visitor(request))

    def go_on(request: gr.Request) -> None:
        for refusal in context.resume_all(visitor(request)):
            gr.Warning(str(escape(in_screen_words(refusal))), title="Not resumed", duration=20)

    def show_command(*values: Any) -> Html:
        try:
            sweeps = form.sweeps(values)
        except InputError as error:
            return notices([in_screen_words(str(error))])
        if not context.access.is_owner:
            sweeps = [{**sweep, "task": [context.tasks[each].name for each in sweep["task"]]} for sweep in sweeps]
        return join(tag("p.tb-caption", "The same from a terminal"), tag("pre", "\n".join(map(command_line, sweeps))))

    gr.on(
        [*opened, *(control.change for control in form.inputs)],
        show_command,
        form.inputs,
        command,
        trigger_mode="always_last",
        **AS_SENT,
    )
    restored = remember(page, "form", form.controls, form.sections, lambda: {"task": form.task_choices()})
    restored.then(show_command, form.inputs, command, **AS_SENT)
    started = start.click(friendly(begin), form.inputs, api_name="start", show_progress="hidden")
    for queued in (started, resume.click(friendly(go_on), api_name="resume_all", show_progress="hidden")):
        queued.success(None, js=live.FOLLOW_THE_NEWEST)
    stop.click(end, api_name="stop", queue=False)
    return form
