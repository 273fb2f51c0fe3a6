"""The Tasks tab: what each task tests, the playground, and the user's own cases, documents and tasks."""

from typing import Any

import gradio as gr

from toolboard.errors import InputError
from toolboard.runs.jobs import Job
from toolboard.tasks.registry import find_tasks, registry
from toolboard.ui import own_cases
from toolboard.ui.context import Context
from toolboard.ui.form import Form
from toolboard.ui.live import episode_log
from toolboard.ui.widgets import QUIET, friendly, model_picker, view, visitor
from toolboard.views.markup import Html, join, notices, tag
from toolboard.views.progress import job_name
from toolboard.views.tasks import task_details

_PLAYGROUND_IGNORES = ("model", "limit", "trials", "judge", "judge_endpoint", "criteria", "evaluators")


def build(context: Context, form: Form, page: Any, opened: list[Any]) -> Any:
    """`opened` are the events that show this tab. Returns the event of queueing a run on the user's own cases."""
    runs = context.access.mode != "read-only"
    with gr.Tabs():
        with gr.Tab("Browse and try"), gr.Row():
            with gr.Column(scale=3, min_width=340):
                task = gr.Dropdown(_names(context), value="multiverse-math", label="Task", elem_id="task")
                details = view(name="task-details")
            with gr.Column(scale=3, min_width=340, visible=runs):
                _playground(context, form, task)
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


def _playground(context: Context, form: Form, task: Any) -> None:
    models = model_picker(
        context.models,
        context.access.is_owner,
        label="Playground",
        max_choices=2,
        elem_id="playground-models",
        info="One or two models, with the Run tab's advanced settings. Nothing is scored or saved.",
    )
    question = gr.Textbox(
        show_label=False,
        placeholder="Ask anything, such as: Add 40 and 2",
        submit_btn="Ask",
        max_lines=1,
        container=False,
        elem_id="question",
    )
    logs, asked, timer = view(name="playground"), gr.State([]), gr.Timer(0.3, active=False)

    def ask(request: gr.Request, earlier: list[int], names: list[str], name: str, text: str, *values: Any) -> Any:
        chosen = {key: value for key, value in form.options(values).items() if key not in _PLAYGROUND_IGNORES}
        options = {key: value[0] if isinstance(value, list) else value for key, value in chosen.items()}
        context.queue.stop(jobs_of(earlier))
        return [job.id for job in context.ask(names or [], name, text or "", options, visitor(request))], gr.Timer(
            active=True
        )

    def jobs_of(ids: list[int]) -> list[Job]:
        return [job for job in context.queue.jobs if job.id in ids]

    def draw(ids: list[int]) -> Any:
        jobs = jobs_of(ids)
        active = not all(job.done.is_set() for job in jobs)
        sides = (
            tag(
                "div",
                tag("h4", job_name(job)),
                episode_log(job, ("1", 0))
                if job.progress.live or job.progress.recent
                else notices([job.message or job.status]),
            )
            for job in jobs
        )
        return context.shown(tag("div.tb-columns.narrow", sides)), gr.skip() if active else gr.Timer(active=False)

    question.submit(
        friendly(ask),
        [asked, models, task, question, *form.inputs],
        [asked, timer],
        api_name="ask",
        show_progress="hidden",
    )
    timer.tick(draw, asked, [logs, timer], **QUIET)
