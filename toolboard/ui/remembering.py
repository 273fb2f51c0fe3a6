"""Keeps the Run tab's form through a reload. It is kept by the browser's tab, so a new tab starts afresh."""

import json
from typing import Any

import gradio as gr

from toolboard.ui.form import Form
from toolboard.ui.widgets import QUIET

# A browser that blocks cookies refuses its storage too.
_READ = "() => { try { return sessionStorage.getItem('toolboard-form') ?? '{}'; } catch { return '{}'; } }"
# Not before the form has been filled in again, or its defaults would replace what was kept.
_WRITE = """(...values) => {
  window.toolboardRestored ||= IS_FIRST;
  const form = Object.fromEntries(NAMES.map((name, place) => [name, values[place]]));
  try { if (window.toolboardRestored) sessionStorage.setItem('toolboard-form', JSON.stringify(form)); } catch {}
}"""


def remember(form: Form, page: Any) -> Any:
    """Returns the event of having filled it in. A section opens if it holds a setting, so that none is hidden."""

    def restore(text: str) -> Any:
        kept = {name: value for name, value in json.loads(text).items() if name in form.controls}
        kept = {name: value for name, value in kept.items() if (value or None) != (form.controls[name].value or None)}
        updates = {}
        for name, value in kept.items():
            control = form.controls[name]
            if name == "task":  # whose choices may have changed since the page was built
                offered = form.task_choices()
                updates[control] = gr.update(choices=offered, value=[each for each in value if each in offered])
            elif _is_offered(control, value):
                updates[control] = gr.update(value=value)
        opened = {section: gr.update(open=True) for section, names in form.sections.items() if kept.keys() & names}
        return updates | opened or gr.skip()

    write = _WRITE.replace("NAMES", json.dumps(list(form.controls)))
    restored = page.load(restore, gr.Textbox(visible=False), [*form.inputs, *form.sections], js=_READ, **QUIET)
    restored.then(None, form.inputs, js=write.replace("IS_FIRST", "true"))
    changes = [each.change for each in form.inputs]
    gr.on(changes, None, form.inputs, js=write.replace("IS_FIRST", "false"), trigger_mode="multiple")
    return restored


def _is_offered(control: Any, value: Any) -> bool:
    if not hasattr(control, "choices") or getattr(control, "allow_custom_value", False):
        return True
    offered = [choice for _, choice in control.choices]
    return all(each in offered for each in (value if isinstance(value, list) else [value]))
