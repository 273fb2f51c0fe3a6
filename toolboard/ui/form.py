"""The controls that say what to run, and how their values become the options of `toolboard run`."""

import itertools
from typing import Any

import gradio as gr

from toolboard.planning.depths import DEPTHS, DEPTHS_IN_WORDS, STANDARD, sweeps_at
from toolboard.planning.settings import several
from toolboard.records.fields import SETTINGS, Setting
from toolboard.text import excerpt
from toolboard.ui.context import Context
from toolboard.ui.fields import control_for, is_short, value_of
from toolboard.ui.quantisations import offer_quantisations
from toolboard.ui.widgets import model_picker, view
from toolboard.views.markup import Html, fold, join, tag

_OWN_TARGET = ("target", "name")
_FIRST_INPUTS = (
    "model task depth strategy precision constrained system_prompt shots thinking max_tokens max_steps limit seed "
    "trials temperature retrieval chunk_size k judge criteria endpoint judge_endpoint agent evaluators embedder "
    "concurrency trust_remote_code"
)
"""A script gives a route its values by position, so newer options come after these, wherever they are on the page."""
_ABOUT_TARGETS = (
    "It is tested in place of the models above. To test several, start a new line with Shift+Enter. "
    "For a file of your own questions, go on to Tasks, Your own cases."
)


class Form:
    def __init__(self, context: Context) -> None:
        self._context, self.controls = context, dict[str, Any]()
        self.sections: dict[Any, list[str]] = {}
        """Each one that can be closed, and the names of its controls."""
        owner = context.access.is_owner
        self.controls["model"] = model_picker(
            context.models,
            owner,
            elem_id="models",
            info="Pick from the list, or type a Hub id, a folder or a GGUF file. A server goes under Advanced."
            if owner
            else None,
        )
        if owner:
            offer_quantisations(self.controls["model"])
        self.controls["task"] = gr.Dropdown(
            self.task_choices(), value=["multiverse-math"], multiselect=True, label="Tasks", elem_id="tasks"
        )
        self.controls["depth"] = gr.Radio(DEPTHS, value=STANDARD, label="Depth", info=DEPTHS_IN_WORDS)

    def task_choices(self) -> list[str]:
        return [task.name for task in self._context.tasks.values() if task.cases or task.generate]

    def add_advanced(self) -> None:
        with gr.Accordion(
            "Test your own function or service", open=False, visible=self._context.access.is_owner
        ) as own:
            view(tag("p.tb-caption", _ABOUT_TARGETS))
            self.controls |= {name: control_for(SETTINGS[name]) for name in _OWN_TARGET}
        with gr.Accordion("Advanced", open=False) as advanced:
            others = add_controls([name for name in SETTINGS if name not in _OWN_TARGET], self._context)
        self.controls |= others
        self.sections = {own: list(_OWN_TARGET), advanced: list(others)}
        self.controls = {name: self.controls[name] for name in (*_FIRST_INPUTS.split(), *self.controls)}

    @property
    def inputs(self) -> list[Any]:
        return list(self.controls.values())

    def options(self, values: tuple[Any, ...]) -> dict[str, Any]:
        """Everything but the tasks and the depth. Whatever is left empty is left out."""
        shown = dict(zip(self.controls, values, strict=True))
        options = options_in({name: shown[name] for name in shown if name not in ("model", "task", "depth")})
        return options if "target" in options or not shown["model"] else {"model": shown["model"], **options}

    def sweeps(self, values: tuple[Any, ...]) -> list[dict[str, Any]]:
        shown = dict(zip(self.controls, values, strict=True))
        references = map(self._context.reference_of, shown["task"] or ())
        return sweeps_at(shown["depth"], {each: self._context.tasks[each] for each in references}, self.options(values))


def add_controls(names: list[str], context: Context, place: str = "option") -> dict[str, Any]:
    """Under the names of their groups. What a visitor may not set is hidden here, and refused on the server."""
    controls: dict[str, Any] = {}
    settings = [SETTINGS[name] for name in names if SETTINGS[name].option.in_form]
    groups = {group: list(members) for group, members in itertools.groupby(settings, lambda each: each.option.group)}
    for group, members in groups.items():
        shown = {each.name: context.access.is_owner or bool(each.option.visitors) for each in members}
        if len(groups) > 1 and any(shown.values()):
            view(join(tag("h4", group), _explanations([each for each in members if shown[each.name]])))
        for short, neighbours in itertools.groupby(members, is_short):
            with gr.Row() if short else gr.Column():
                controls |= {each.name: control_for(each, shown[each.name], place) for each in neighbours}
    return controls


def _explanations(settings: list[Setting]) -> Html:
    lines = (tag("p.tb-caption", tag("b", f"{each.option.label}: "), each.option.help) for each in settings)
    return fold("What these do", lines)


def describe_options(options: dict[str, Any]) -> str:
    """By the names of their fields, for a screen that uses them too. It has models of its own."""

    def described(name: str) -> str:
        setting = SETTINGS[name]
        values = (excerpt(each, 40) if setting.kind is str else setting.write(each) for each in several(options[name]))
        return setting.option.label if setting.kind is bool else f"{setting.option.label} {' and '.join(values)}"

    changed = (name for name in options if name != "model" and options[name] != [SETTINGS[name].option.in_app])
    return "; ".join(map(described, changed))


def options_in(shown: dict[str, Any]) -> dict[str, Any]:
    values = {name: value_of(SETTINGS[name], value) for name, value in shown.items()}
    return {name: value for name, value in values.items() if value is not None}
