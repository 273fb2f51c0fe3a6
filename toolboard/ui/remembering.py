"""Keeps what was chosen on a screen through a reload. It is kept by the browser's tab, so a new tab starts afresh."""

import json
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import gradio as gr

from toolboard.ui.widgets import QUIET

# A browser that blocks cookies refuses its storage too.
_READ = "() => { try { return sessionStorage.getItem(KEY) ?? '{}'; } catch { return '{}'; } }"
# Not before the screen has been filled in again, or its defaults would replace what was kept.
_WRITE = """(...values) => {
  window[KEY] ||= IS_FIRST;
  const kept = Object.fromEntries(NAMES.map((name, place) => [name, values[place]]));
  try { if (window[KEY]) sessionStorage.setItem(KEY, JSON.stringify(kept)); } catch {}
}"""


def remember(
    page: Any,
    screen: str,
    controls: Mapping[str, Any],
    sections: Mapping[Any, Collection[str]],
    choices: Callable[[], Mapping[str, list[Any]]],
) -> Any:
    """Returns the event of having filled it in. Each of `sections` opens if it holds a setting, so that none is hidden.

    `choices` gives those of the lists that may have changed since the page was built.
    """

    def restore(text: str) -> Any:
        kept = {name: value for name, value in json.loads(text).items() if name in controls}
        kept = {name: value for name, value in kept.items() if (value or None) != (controls[name].value or None)}
        offered = choices() if kept else {}
        updates = {controls[name]: _update(controls[name], value, offered.get(name)) for name, value in kept.items()}
        opened = {section: gr.update(open=True) for section, names in sections.items() if kept.keys() & names}
        return updates | opened or gr.skip()

    key, inputs = json.dumps(f"toolboard-{screen}"), list(controls.values())
    read, write = _READ.replace("KEY", key), _WRITE.replace("KEY", key).replace("NAMES", json.dumps(list(controls)))
    restored = page.load(restore, gr.Textbox(visible=False), [*inputs, *sections], js=read, **QUIET)
    restored.then(None, inputs, js=write.replace("IS_FIRST", "true"))
    changes = [each.change for each in inputs]
    gr.on(changes, None, inputs, js=write.replace("IS_FIRST", "false"), trigger_mode="multiple")
    return restored


def _update(control: Any, value: Any, choices: list[Any] | None) -> Any:
    """What is no longer on offer is left out."""
    several = isinstance(value, list)
    values = value if several else [value]
    if isinstance(control, gr.File):
        paths = [each["path"] for each in values if _is_uploaded(Path(each["path"]), Path(control.GRADIO_CACHE))]
        return gr.update(value=paths if several else paths[0]) if len(paths) == len(values) else gr.skip()
    if choices is None and (not hasattr(control, "choices") or getattr(control, "allow_custom_value", False)):
        return gr.update(value=value)
    offered = [each[1] if isinstance(each, tuple) else each for each in choices or control.choices]
    if not several and value not in offered:
        return gr.skip()
    left = [each for each in values if each in offered] if several else value
    return gr.update(value=left, **({} if choices is None else {"choices": choices}))


def _is_uploaded(path: Path, uploads: Path) -> bool:
    """The path comes from the browser, and uploads are cleared in time."""
    return path.resolve().is_relative_to(uploads.resolve()) and path.is_file()
