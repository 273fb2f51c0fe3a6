"""Under the models: the GGUF files of a folder or a repo that was typed there, to tick. For the owner only."""

import contextlib
from pathlib import Path
from typing import Any

import gradio as gr

from toolboard.errors import InputError
from toolboard.llm.gguf.names import is_gguf
from toolboard.text import gigabytes
from toolboard.ui.widgets import QUIET

Offers = dict[str, tuple[dict[str, int], bool]]
"""What `offered_by` said of each name that was looked up."""


def offer_quantisations(picker: Any) -> None:
    """A tick adds its model to the picker, so the picker alone says what will run."""
    ticks = gr.CheckboxGroup([], label="Quantisations", visible=False, interactive=True, elem_id="quantisations")
    seen = gr.State({})
    picker.change(_look, [picker, seen], [ticks, seen], trigger_mode="always_last", **QUIET)
    ticks.input(_tick, [ticks, picker, seen], picker, trigger_mode="always_last", **QUIET)


def _look(models: list[str] | None, seen: Offers) -> tuple[Any, Offers]:
    from toolboard.llm.gguf.sources import offered_by

    for name in models or ():
        if name not in seen and ("/" in name or "\\" in name) and not is_gguf(name):
            with contextlib.suppress(InputError, OSError, ValueError):  # Start will say what is wrong with it
                seen = {**seen, name: offered_by(name)}
    sizes = _sizes(seen)
    choices = [(f"{Path(name).name} · {gigabytes(size)}", name) for name, size in sizes.items()]
    return gr.update(choices=choices, value=[name for name in models or () if name in sizes], visible=bool(sizes)), seen


def _tick(ticked: list[str], models: list[str] | None, seen: Offers) -> list[str]:
    """The folder or repo makes way for its files, unless it is a model too."""
    replaced = {*_sizes(seen), *(name for name, (files, is_model) in seen.items() if files and not is_model)}
    return [name for name in models or () if name not in replaced] + ticked


def _sizes(seen: Offers) -> dict[str, int]:
    return {name: size for files, _ in seen.values() for name, size in files.items()}
