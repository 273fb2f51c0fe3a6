"""The export of right episodes, among the leaderboard's other exports."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from toolboard.analysis.query import Query
from toolboard.sharing.sft import CLASSIC, HELD_OUT, export_sft
from toolboard.store.run import Run
from toolboard.ui.context import Context
from toolboard.ui.widgets import SAVE, friendly, view
from toolboard.views.markup import notices

_ABOUT = "The right episodes from every run of this board's entrants and tasks, as chat JSON Lines for TRL."
_CLASSIC, _HELD_OUT = "Include classic cases", "Include held-out cases"
_REMEDIES = {CLASSIC: f"Tick “{_CLASSIC}” to have them.", HELD_OUT: f"Tick “{_HELD_OUT}” to have them."}


class TrainingData:
    """It loads tasks again, which runs their code, so it is the owner's alone."""

    def __init__(self, context: Context) -> None:
        self._context = context
        with gr.Accordion("Export for fine-tuning", open=False, visible=context.access.is_owner):
            view(notices([_ABOUT]))
            with gr.Row():
                self._switches = [gr.Checkbox(label=label, container=False) for label in (_CLASSIC, _HELD_OUT)]
                self._button = gr.Button("Export right episodes", size="sm")
            self._outputs = [view(name="sft-report"), gr.File(visible=False, label="Episodes")]

    def follow(self, controls: Sequence[Any], asked: Callable[[gr.Request, Any], tuple[list[Run], Query]]) -> None:
        """`asked` gives the runs and the filters, from the values of the board's `controls`."""

        def save(request: gr.Request, classic: bool, held_out: bool, *values: Any) -> list[Any]:
            self._context.access.require_owner()
            path = Path(tempfile.mkdtemp(dir=self._context.scratch.name), "toolboard-sft.jsonl")
            query = asked(request, values)[1]
            report = export_sft(self._context.scan(fresh=True)[0], path, query, classic, held_out)
            lines = [report.headline, *report.lines(_REMEDIES)]
            return [notices(lines), gr.update(value=str(path) if report.written else None)]

        saved = self._button.click(friendly(save), [*self._switches, *controls], self._outputs, api_name="export_sft")
        saved.success(None, self._outputs[1], js=SAVE)
