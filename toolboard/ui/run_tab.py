"""The Run tab: the form on the left; the queue, the grid and the live log on the right."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import gradio as gr

from toolboard.errors import InputError
from toolboard.records import Episode
from toolboard.runs.jobs import Job, Key
from toolboard.runs.settings import command_line
from toolboard.ui.context import Context
from toolboard.ui.form import Form
from toolboard.ui.parts import QUIET, friendly, view, visitor
from toolboard.views.markup import Html, empty, join, notices, tag
from toolboard.views.progress import progress, queue_list
from toolboard.views.transcript import live_log, transcript

_IDLE = empty(
    "Nothing is running", "Pick models and tasks, then press Start. The agent's work appears here as it happens."
)


@dataclass(frozen=True)
class Following:
    """What one browser tab has picked. With nothing picked, every tab follows the same episode."""

    job: int | None = None
    key: Key | None = None


def build(context: Context, page: Any) -> tuple[Form, Any]:
    """Returns the form, and the timer that should tick only while this tab is open."""
    with gr.Row():
        with gr.Column(scale=2, min_width=320):
            form = Form(context)
            with gr.Row():
                start = gr.Button("Start", variant="primary", min_width=100, scale=2)
                stop = gr.Button("Stop", min_width=80)
            form.add_advanced()
            command = view(name="command")
        with gr.Column(scale=4, min_width=340):
            status, log = view(_IDLE, "status"), view(name="log")
    following, drawn, timer = gr.State(Following()), gr.State(None), gr.Timer(0.3)

    def draw(picked: Following, before: object, request: gr.Request) -> Any:
        jobs = context.jobs(visitor(request))
        now = picked, [(job.id, job.version) for job in jobs]
        if now == before or not jobs:
            return gr.skip()
        active = [job for job in jobs if job.status != "queued" and not job.done.is_set()]
        job = next((job for job in jobs if job.id == picked.job), (active or jobs[-1:])[0])
        key = (
            picked.key
            if job.id == picked.job and picked.key
            else next(iter(job.live), None) or next(reversed(job.recent), None)
        )
        # What is going on comes first, then what is to come, then what is over.
        listed = [job for job in jobs if not job.done.is_set()] + [job for job in reversed(jobs) if job.done.is_set()]
        return join(queue_list(listed, job), progress(job, key)), episode_log(job, key), now

    def begin(request: gr.Request, *values: Any) -> Following:
        context.start(form.sweeps(values), visitor(request))
        return Following()

    def end(request: gr.Request) -> None:
        context.stop(visitor(request))

    def follow(event: gr.EventData) -> Following:
        choice = event.choice
        return Following(choice["job"], (choice["case"], choice["trial"]) if "case" in choice else None)

    def show_command(*values: Any) -> Html:
        try:
            sweeps = form.sweeps(values)
        except InputError as error:
            return notices([str(error)])
        if not context.access.is_owner:
            sweeps = [{**sweep, "task": [context.tasks[each].name for each in sweep["task"]]} for sweep in sweeps]
        return join(tag("p.tb-caption", "The same from a terminal"), tag("pre", "\n".join(map(command_line, sweeps))))

    gr.on([timer.tick, page.load], draw, [following, drawn], [status, log, drawn], **QUIET)
    gr.on(
        [page.load, *(control.change for control in form.inputs)],
        show_command,
        form.inputs,
        command,
        trigger_mode="always_last",
        **QUIET,
    )
    start.click(friendly(begin), form.inputs, following, api_name="start", show_progress="hidden")
    stop.click(end, api_name="stop", queue=False)
    status.select(follow, None, following, **QUIET)
    return form, timer


def episode_log(job: Job, key: Key | None) -> Html:
    if key is None:
        return Html()
    if live := job.live.get(key):
        return tag("div.tb-follow", live_log(live))
    episode = job.recent.get(key) or (
        _stored(job, key) if job.cells.get(key) not in (None, "waiting", "running") else None
    )
    return tag("div.tb-follow", transcript(episode)) if episode else notices(["This case has not run yet."])


@lru_cache(maxsize=32)
def _stored(job: Job, key: Key) -> Episode | None:
    return next((each for each in job.folder.episodes() if each.key == key), None) if job.folder else None
