"""The control for an option, made from its declaration, and the value that the control stands for."""

import re
from typing import Any

import gradio as gr

from toolboard.records.fields import Setting

_PROMPT = "system_prompt"


def control_for(setting: Setting, visible: bool = True, place: str = "option") -> Any:
    option = setting.option
    shared = {"label": option.label, "visible": visible, "elem_id": f"{place}-{setting.name}"}
    if setting.kind is bool:
        return gr.Checkbox(**shared)
    if setting.choices and option.repeats and setting.default is None:  # its default depends on the task
        return gr.CheckboxGroup(setting.choices, value=[], info=option.help, **shared)
    if setting.choices and option.repeats:
        return gr.CheckboxGroup(setting.choices, value=[option.in_app or _first_choice(setting)], **shared)
    if setting.choices:
        return gr.Radio(setting.choices, value=_first_choice(setting), info=option.help, **shared)
    if setting.name == _PROMPT:
        return gr.Textbox(lines=3, info=f"{option.help} A line of --- separates several.", **shared)
    hint = option.hint or option.metavar or str(setting.default if setting.default is not None else "")
    on_lines = setting.kind is str and setting.takes_several
    return gr.Textbox(placeholder=hint, min_width=130, lines=1, max_lines=6 if on_lines else 1, **shared)


def is_short(setting: Setting) -> bool:
    """Whether its control can share a row."""
    return not (setting.kind is bool or setting.choices or setting.name == _PROMPT)


def value_of(setting: Setting, shown: Any) -> Any:
    """None where the control is left as it was. Several numbers stand side by side, and several texts on lines."""
    if setting.kind is bool or setting.choices:
        return shown if shown and shown not in (_first_choice(setting), [_first_choice(setting)]) else None
    if not (text := str(shown or "").strip()):
        return None
    if setting.name == _PROMPT:
        return [part.strip() for part in re.split(r"(?m)^---+\s*$", text)]
    if setting.kind is float:  # a comma between figures is a decimal mark
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    if not setting.takes_several:
        return setting.read(text)
    parts = text.splitlines() if setting.kind is str else text.replace(",", " ").split()
    return [setting.read(part.strip()) for part in parts if part.strip()]


def _first_choice(setting: Setting) -> Any:
    return setting.default or (None if setting.option.repeats else next(iter(setting.choices), None))
