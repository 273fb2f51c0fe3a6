"""The few pieces of Gradio that every tab uses."""

import functools
import json
from collections.abc import Callable
from typing import Any

import gradio as gr

from toolboard.errors import ToolboardError
from toolboard.views.markup import asset, escape
from toolboard.views.screen_words import in_screen_words

# Events that only read skip Gradio's queue, so that no tab waits for another.
QUIET: dict[str, Any] = {"queue": False, "show_progress": "hidden", "api_visibility": "private"}
MAY_REFUSE: dict[str, Any] = {**QUIET, "queue": True}
"""For what is `friendly`. Outside the queue, Gradio turns a refusal into an HTTP 500."""
AS_SENT: dict[str, Any] = {**QUIET, "preprocess": False}
"""For lists whose choices change. Gradio would answer a choice that has just gone with an HTTP 500."""

SAVE = """(file) => {
  if (file) Object.assign(document.createElement('a'), { href: file.url, download: file.orig_name }).click();
}"""
PRESSING = asset("pressing.js")
_PICK = PRESSING + "onPress('[data-pick]', (data) => trigger('select', { choice: JSON.parse(data.pick) }));"
REVEAL = "() => { toolboardReveal(); }"
"""After a drawing, scrolls to what `wanting` asked for."""


def view(value: str = "", name: str | None = None) -> Any:
    """Shows HTML from `views`. A click on one of its `pick` buttons fires `select`, with the choice."""
    return gr.HTML(value, elem_id=name, elem_classes="tb", js_on_load=_PICK, apply_default_css=False)


def wanting(on_phone: str, otherwise: str | None = None) -> str:
    """A script for a click, which says by their selectors what should then come into sight."""
    return f"() => {{ toolboardWants({json.dumps(on_phone)}, {json.dumps(otherwise)}); }}"


def friendly(callback: Callable[..., Any]) -> Callable[..., Any]:
    """Shows a mistake as a message, with no traceback."""

    @functools.wraps(callback)
    def wrapped(*arguments: Any) -> Any:
        try:
            return callback(*arguments)
        except ToolboardError as error:
            message = str(escape(in_screen_words(str(error))))
            raise gr.Error(message, title="That did not work", duration=15, print_exception=False) from None

    return wrapped


def download_on_click(button: Any, make: Callable[..., str], inputs: Any, route: str) -> None:
    """The browser saves the file whose path `make` returns. No link stays behind, so none can go stale."""

    @functools.wraps(make)
    def offer(*arguments: Any) -> Any:
        return gr.update(value=make(*arguments))  # a script reads the route's answer under `value`

    file = gr.File(visible=False, label="File")
    button.click(friendly(offer), inputs, file, api_name=route).success(None, file, js=SAVE)


def visitor(request: gr.Request) -> str:
    """A cookie that the page sets, so that a visitor is the same after a reload."""
    return str(request.cookies.get("toolboard-visitor") or request.session_hash)[:100]


def model_picker(models: list[tuple[str, str]], any_name: bool, **options: Any) -> Any:
    default = ["smollm2-360m"] if models else []
    return gr.Dropdown(
        models, **{"value": default, "multiselect": True, "label": "Models", "allow_custom_value": any_name, **options}
    )
