"""The playground: a chat with one or two models, in a task's environment. Nothing is scored or saved."""

import itertools
import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import gradio as gr

from toolboard.errors import InputError
from toolboard.planning.chats import Chat
from toolboard.records import Image
from toolboard.records.fields import SETTINGS, names_in
from toolboard.records.image_files import SUFFIXES
from toolboard.runs.jobs import Job
from toolboard.ui.context import Context
from toolboard.ui.form import Form
from toolboard.ui.widgets import MAY_REFUSE, QUIET, friendly, model_picker, view, visitor
from toolboard.views.markup import Html, notices, tag
from toolboard.views.pictures import pictures
from toolboard.views.progress import job_name
from toolboard.views.screen_words import in_screen_words
from toolboard.views.transcript import chat_log

_MOST_IMAGES = 4
_IGNORED = ("model", "target", "name", "limit", "trials", *names_in("User", "Grading"))


@dataclass(frozen=True)
class _Talk:
    """What one tab has going. Another task, model or setting starts a new one."""

    setup: object = None
    chats: dict[Chat, dict[str, Any]] = field(default_factory=dict)
    """Each with its options."""
    jobs: list[Job] = field(default_factory=list)
    """Of the latest turn."""


def build(context: Context, form: Form, task: Any) -> None:
    def end(talk: _Talk) -> _Talk:
        context.queue.stop(talk.jobs)
        for chat in talk.chats:
            chat.close()
        return _Talk()

    models = model_picker(
        context.models,
        context.access.is_owner,
        label="Playground",
        max_choices=2,
        elem_id="playground-models",
        info="Chat with one or two models, with the Run tab's advanced settings. Nothing is scored or saved.",
    )
    logs = view(name="playground")
    waiting, attached = view(name="attached"), gr.State([])
    with gr.Row(equal_height=True):
        question = gr.Textbox(
            show_label=False,
            placeholder="Say anything, such as: Add 40 and 2",
            submit_btn="Send",
            max_lines=1,
            container=False,
            elem_id="question",
            scale=5,
        )
        attach = gr.UploadButton(
            "Add an image", file_types=list(SUFFIXES), size="md", scale=0, min_width=140, elem_id="attach"
        )
        again = gr.Button("New chat", size="md", scale=0, min_width=110)
    state, timer = gr.State(_Talk(), delete_callback=end), gr.Timer(0.3, active=False)

    def ask(
        request: gr.Request, talk: _Talk, names: list[str], name: str, text: str, images: list[Image], *values: Any
    ) -> Any:
        chosen = {key: value for key, value in form.options(values).items() if key not in _IGNORED}
        sides = _sides({"model": names or [], **chosen})
        setup = (sides, context.reference_of(name))
        going = talk if talk.setup == setup else _Talk(setup, {Chat(): options for options in sides})
        context.queue.stop(talk.jobs)
        jobs = context.ask(going.chats, name, text or "", visitor(request), images)
        if going is not talk:
            end(talk)
        return replace(going, jobs=jobs), gr.Timer(active=True), [], ""

    def add_image(upload: str, images: list[Image]) -> Any:
        context.access.require_running()
        if len(images) == _MOST_IMAGES:
            raise InputError(f"A message takes at most {_MOST_IMAGES} images.")
        images = [*images, Image.of(upload, Path(upload).name)]
        return images, pictures(images, "small")

    def draw(talk: _Talk) -> Any:
        active = not all(job.done.is_set() for job in talk.jobs)
        sides = tag("div.tb-columns.narrow", map(_side, talk.jobs, talk.chats))
        return context.shown(sides), gr.skip() if active else gr.Timer(active=False)

    def greet(name: str) -> Html:
        case = context.tasks[context.reference_of(name)].first_case
        role = case and case.user_goal and " ".join(["You are the user here.", case.user_goal, *case.user_facts])
        return context.shown(notices([role or None]))

    inputs = [state, models, task, question, attached, *form.inputs]
    asked = question.submit(
        friendly(ask), inputs, [state, timer, attached, waiting], api_name="ask", show_progress="hidden"
    )
    asked.success(None, None, question, js="() => ''")
    attach.upload(friendly(add_image), [attach, attached], [attached, waiting], **MAY_REFUSE)
    again.click(lambda: ([], ""), None, [attached, waiting], **QUIET)
    timer.tick(draw, state, [logs, timer], **QUIET)
    gr.on([again.click, task.change], lambda talk: (end(talk), ""), state, [state, logs], **QUIET)
    task.change(friendly(greet), task, view(name="playground-role"), **MAY_REFUSE)


def _sides(options: dict[str, Any]) -> list[dict[str, Any]]:
    """A chat for each combination, so that two prompts stand side by side as two models do."""
    axes = {name: values for name, values in options.items() if SETTINGS[name].option.repeats}
    if (count := math.prod(map(len, axes.values()))) > 2:
        several = " and ".join(f"“{SETTINGS[name].option.label}”" for name in axes if len(axes[name]) > 1)
        raise InputError(
            f"The playground holds two chats, and the values under {several} make {count}. "
            "Choose one model, or give fewer values on the Run tab."
        )
    return [options | dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def _side(job: Job, chat: Chat) -> Html:
    over, live = list(chat.episodes), next(iter(job.progress.live.values()), None)
    waiting = not (job.progress.live or job.progress.recent) and (job.message or job.status)
    log = bool(over or live) and chat_log(over, live)
    return tag("div", tag("h4", job_name(job)), log, notices([in_screen_words(waiting or "")]))
