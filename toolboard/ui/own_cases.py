"""Tasks, Your own cases: upload a file, see what a run would do with it, settle its columns, and run it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from toolboard.errors import InputError, ToolboardError
from toolboard.planning.preview import preview_run
from toolboard.rag.documents import SUFFIXES
from toolboard.records import image_files
from toolboard.tasks.case_files import headers_of
from toolboard.ui.context import Context
from toolboard.ui.form import Form, describe_options
from toolboard.ui.mcp import McpPanel
from toolboard.ui.remembering import remember
from toolboard.ui.uploads import is_zip
from toolboard.ui.widgets import MAY_REFUSE, QUIET, friendly, model_picker, view, visitor
from toolboard.views.markup import Html, join, notices
from toolboard.views.screen_words import in_screen_words
from toolboard.views.tasks import preview_details

_WELCOME = (
    "A file needs a question column, and a reference or rule columns. You see what was read before anything runs."
)
_CHOOSING = "Columns and lists"
_ROLES = {
    "question": "Question",
    "reference": "Right answer",
    "choices": "Options",
    "passage": "Passage",
    "system": "System message",
    "output": "Logged output",
    "ignore": "Ignore",
    "pages": "Right page",
    "images": "Images",
}
_LISTS = [("As the file has it", ""), ("Any one is enough", "any"), ("All are needed", "all")]


def build(context: Context, form: Form, page: Any, opened: list[Any]) -> tuple[Any, Any]:
    """Returns the list of tasks, and the event of queueing a run. The form may have changed before any of `opened`."""
    with gr.Row():
        cases = gr.File(label="Cases: a table, JSON, YAML or a zip", height=160, elem_id="own-cases")
        images = gr.File(
            label="Images, or a zip (optional)",
            file_count="multiple",
            file_types=[*image_files.SUFFIXES, ".zip"],
            height=160,
            elem_id="own-images",
        )
        documents = gr.File(
            label="Documents or scans (optional)",
            file_count="multiple",
            file_types=list(SUFFIXES),
            height=160,
            elem_id="own-documents",
        )
        schema = gr.File(
            label="JSON Schema, for extraction (optional)", file_types=[".json"], height=160, elem_id="own-schema"
        )
    with gr.Accordion(_CHOOSING, open=False, elem_id="own-columns") as choosing:
        with gr.Row():
            pickers = [_column_picker(role, label) for role, label in _ROLES.items()]
        lists = gr.Radio(_LISTS, value="", label="In a list of answers", elem_id="own-lists")
    servers = McpPanel(context)
    preview = view(notices([_WELCOME]), "preview")
    with gr.Row(equal_height=True):
        task = gr.Dropdown(
            context.task_names, value="qa", label="Task", info="qa has no tools of its own.", elem_id="own-task"
        )
        models = model_picker(
            context.models,
            context.access.is_owner,
            scale=2,
            elem_id="own-models",
            info="With none, the file's output column is graded as it stands.",
        )
    start = gr.Button("Run these cases", variant="primary")
    files, settling = [task, cases, documents, schema], [lists, *pickers]

    def options_of(names: list[str], chosen: Sequence[Any], values: Sequence[Any]) -> dict[str, Any]:
        """From the models, the values of `files`, and those of the form followed by `settling`, `servers`, `images`."""
        *values, pictures = values
        name, file, papers, shape = chosen
        if not file:
            raise InputError("Upload a file of cases first.")
        kind, *picked = values[len(form.inputs) : -len(servers.inputs)]
        options = form.options(tuple(values[: len(form.inputs)]))
        options |= {
            "model": [] if options.get("target") else names,
            "task": context.reference_of(name),
            "cases": file,
            "documents": papers or [],
            "output_schema": shape,
            "columns": [f"{role}={header}" for role, each in zip(_ROLES, picked, strict=True) for header in each or ()],
            "lists": kind or None,
            **servers.options(values[-len(servers.inputs) :]),
        }
        context.access.check(options, context.tasks)
        return options | {
            "cases": context.keep_cases(file, pictures or ()),
            "documents": [*map(context.keep, papers or ())],
            "output_schema": shape and context.keep(shape),
        }

    def show(*values: Any) -> Html:
        chosen, (names, *rest) = values[: len(files)], values[len(files) :]
        if not chosen[1]:
            return notices([_WELCOME])
        borrowed = Html()
        try:
            borrowed = _borrowed(form.options(tuple(rest[: len(form.inputs)])))
            options = options_of(names, chosen, rest)
            with context.access.reading():
                preview = preview_run(options)
        except ToolboardError as error:
            return join(notices([_in_screen_words(str(error))], "warning"), borrowed)
        return join(preview_details(preview, [*map(_in_screen_words, preview.warnings)]), borrowed)

    def forget_columns() -> list[Any]:
        """Another file has other columns."""
        return ["", *([] for _ in pickers)]

    def offer_columns(file: str | None) -> list[Any]:
        headers = []
        if file:
            context.access.require_running()
            headers = headers_of(Path(context.keep_cases(file) if is_zip(file) else file))[:200]
        return [gr.update(choices=headers) for _ in pickers]

    def begin(request: gr.Request, names: list[str], *values: Any) -> None:
        try:
            context.start([options_of(names, values[: len(files)], values[len(files) :])], visitor(request))
        except InputError as error:
            raise InputError(_in_screen_words(str(error))) from error

    inputs = [*files, models, *form.inputs, *settling, *servers.inputs, images]
    redraw = {
        "fn": show,
        "inputs": inputs,
        "outputs": preview,
        "trigger_mode": "always_last",
        "show_progress": "hidden",
    }
    kept = {each.elem_id: each for each in (*files, images, models, *settling, *servers.paths)}
    sections = {
        section: [each.elem_id for each in held]
        for section, held in ((choosing, settling), (servers.section, servers.paths))
    }
    remember(page, "own-cases", kept, sections, lambda: {task.elem_id: context.task_names})
    forgotten = gr.on([cases.upload, cases.clear], forget_columns, None, settling, **QUIET)
    forgotten.then(friendly(offer_columns), cases, pickers, **MAY_REFUSE).then(**redraw, api_visibility="private")
    gr.on(opened, friendly(offer_columns), cases, pickers, **MAY_REFUSE)  # a reload brings back no choices
    changes = [each.change for each in (task, images, documents, schema, models, *settling)]
    gr.on([*opened, *changes], **redraw, api_visibility="private")
    for event in servers.changes:
        event(**redraw, api_visibility="private")
    # The route for scripts takes the files alone, and leaves every other control as it starts.
    defaults = [each.value for each in inputs[len(files) :]]
    gr.Button(visible=False).click(lambda *chosen: show(*chosen, *defaults), files, preview, api_name="preview")
    given = [models, *files, *form.inputs, *settling, *servers.inputs, images]
    return task, start.click(friendly(begin), given, None, api_name="start_own")


def _borrowed(options: dict[str, Any]) -> Html:
    """What the Run tab's `options` do here."""
    said = describe_options(options)
    instead = " It is tested in place of the models below." if "target" in options else ""
    return notices([said and f"These settings from the Run tab apply: {said}.{instead}"], "warning")


def _column_picker(role: str, label: str) -> Any:
    # Custom values, so that a path into JSON, such as meta.gold, can be typed.
    return gr.Dropdown(
        [], value=[], multiselect=True, allow_custom_value=True, label=label, min_width=200, elem_id=f"column-{role}"
    )


def _in_screen_words(message: str) -> str:
    message = re.sub(r"use --lists (any|all)", f"say so under “{_CHOOSING}”", message)
    return in_screen_words(re.sub(r"with --column \w+=.*(?=\.)", f"under “{_CHOOSING}”", message))
