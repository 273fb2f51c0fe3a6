"""Run, Find the best settings: tunes the form's model on its task. It is the owner's alone, as it runs for long."""

import threading
import zipfile
from pathlib import Path
from typing import Any

import gradio as gr

from toolboard.errors import InputError
from toolboard.rag.documents import SUFFIXES
from toolboard.tuning.budget import USUAL_BUDGET
from toolboard.tuning.handover import MESSAGES, OPTIONS, PROMPT
from toolboard.tuning.journal import find_tuning, tunings_in
from toolboard.tuning.plan import Aim, plan_tuning
from toolboard.tuning.tuner import Tuner
from toolboard.ui.context import Context
from toolboard.ui.form import Form
from toolboard.ui.widgets import AS_SENT, QUIET, download_on_click, friendly, view
from toolboard.views.markup import Html, notices, tag
from toolboard.views.tuning import tuning_details, tuning_name

_ABOUT = (
    "Starts from the one model, the one task and the Advanced settings of this tab. It tries other strategies, "
    "examples, instructions and retrieval settings, then tests the winner against yours on cases that it held out."
)
_AIMS = {
    "metric": ("Score", "correct"),
    "reflect": ("Reflection model", "a model"),
    "reflect_endpoint": ("Reflection endpoint", "URL"),
    "reflect_key_env": ("Key variable", "NAME"),
}


class _Tunings:
    """Those that this app has started. Every tab sees the same."""

    def __init__(self, context: Context) -> None:
        self._context, self._tuners, self._lock = context, dict[str, Tuner](), threading.Lock()

    def start(self, options: dict[str, Any], aim: Aim) -> str:
        plan = plan_tuning(options, aim)
        with self._lock:
            self._check_idle()
            return self._add(Tuner.start(plan, self._context.queue))

    def resume(self, chosen: str | None) -> str:
        self._context.access.require_owner()
        if not chosen or (folder := find_tuning(self._context.results, chosen)).read().outcome:
            raise InputError("Choose a tuning that has not finished.")
        with self._lock:
            self._check_idle()
            return self._add(Tuner.resume(folder, self._context.queue))

    def stop(self) -> None:
        self._context.access.require_owner()
        for tuner in self._running().values():
            tuner.stop()
            tuner.done.wait(5)

    def listed(self, chosen: str | None = None) -> Any:
        found = tunings_in(self._context.results) if self._context.access.is_owner else {}
        choices = [(f"{tuning_name(each)} · {folder.id}", folder.id) for folder, each in found.items()]
        return gr.update(choices=choices, value=chosen or next((folder.id for folder in found), None))

    def draw(self, chosen: object) -> tuple[Html, Any, Any]:
        """Its details, its files, and the timer, which ticks only while it runs."""
        details, files, tuner = Html(), [], self._running().get(str(chosen))
        if chosen and self._context.access.is_owner:
            try:
                folder = find_tuning(self._context.results, str(chosen))
                journal = folder.read()
                files = [file for name in (OPTIONS, PROMPT, MESSAGES) if (file := folder.path / name).is_file()]
                prompt = (folder.path / PROMPT).read_text(encoding="utf-8") if folder.path / PROMPT in files else ""
                details = tuning_details(journal, tuner, prompt)
            except InputError as error:
                details = notices([str(error)], "warning")
        return details, gr.update(visible=bool(files)), gr.Timer(active=tuner is not None)

    def pack(self, chosen: str | None) -> str:
        self._context.access.require_owner()
        folder = find_tuning(self._context.results, str(chosen))
        archive = Path(self._context.scratch.name, f"tuning-{folder.id}.zip")
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
            for file in sorted(folder.path.glob("*.*")):
                if file.name in (OPTIONS, PROMPT, MESSAGES) or file.suffix == ".jsonl":
                    packed.write(file, file.name)
        return str(archive)

    def _running(self) -> dict[str, Tuner]:
        return {name: tuner for name, tuner in list(self._tuners.items()) if not tuner.done.is_set()}

    def _check_idle(self) -> None:
        if self._running():
            raise InputError("A tuning is running already; stop it, or wait for it to end.")

    def _add(self, tuner: Tuner) -> str:
        self._tuners = {tuner.folder.id: tuner}
        return tuner.folder.id


def add_tuning(context: Context, form: Form) -> None:
    tunings = _Tunings(context)
    with gr.Accordion("Find the best settings", open=False, visible=context.access.is_owner, elem_id="tuning") as panel:
        view(tag("p.tb-caption", _ABOUT))
        with gr.Accordion("Your own cases, another score, or a reflection model", open=False):
            with gr.Row():
                cases = gr.File(label="File of cases", height=150, elem_id="tuning-cases")
                documents = gr.File(label="Documents", file_count="multiple", file_types=list(SUFFIXES), height=150)
                schema = gr.File(label="JSON Schema", file_types=[".json"], height=150)
            alone = gr.Checkbox(True, label="The file is a task by itself, without the chosen task's tools")
            with gr.Row():
                aims = [gr.Textbox(label=label, placeholder=hint, min_width=150) for label, hint in _AIMS.values()]
        with gr.Row():
            budget = gr.Textbox(str(USUAL_BUDGET), label="Budget in episodes", min_width=160, scale=1)
            chosen = gr.Dropdown([], label="Tuning", allow_custom_value=True, min_width=280, scale=3)
        with gr.Row():
            start = gr.Button("Start tuning", variant="primary", min_width=120)
            stop = gr.Button("Stop tuning", min_width=120)
            resume = gr.Button("Resume tuning", min_width=120)
        details = view(name="tuning-details")
        save = gr.Button("Download the winner's files", size="sm", visible=False)
    timer = gr.Timer(1, active=False)

    def begin(episodes: str, file: str | None, papers: Any, shape: str | None, is_alone: bool, *values: Any) -> Any:
        context.access.require_owner()
        aim = {name: text.strip() for name, text in zip(_AIMS, values, strict=False) if text and text.strip()}
        if not (episodes := str(episodes or "").strip()).isdecimal() or len(episodes) > 9:
            raise InputError("The budget takes a whole number of episodes.")
        options = form.options(values[len(_AIMS) :])
        tasks = dict(zip(form.controls, values[len(_AIMS) :], strict=True))["task"] or ()
        options["task"] = ["qa"] if file and is_alone else [*map(context.reference_of, tasks)]
        options["cases"], options["output_schema"] = (each and context.keep(each) for each in (file, shape))
        options["documents"] = [*map(context.keep, papers or ())]
        return tunings.listed(tunings.start(options, Aim.model_validate({"budget": int(episodes), **aim})))

    given = [budget, cases, documents, schema, alone, *aims, *form.inputs]
    changes = [
        start.click(friendly(begin), given, chosen, api_name="tune", show_progress="hidden"),
        resume.click(friendly(tunings.resume), chosen, chosen, api_name="resume_tuning", show_progress="hidden"),
        stop.click(friendly(tunings.stop), api_name="stop_tuning", show_progress="hidden"),
        panel.expand(lambda: tunings.listed(), None, chosen, **QUIET),
    ]
    for event in (*(change.then for change in changes), chosen.input, timer.tick):
        event(tunings.draw, chosen, [details, save, timer], **AS_SENT)
    download_on_click(save, tunings.pack, chosen, "download_tuning")
