"""The Leaderboard tab."""

import json
import tempfile
from pathlib import Path
from typing import Any, get_args

import gradio as gr
from gradio.components.plot import PlotData

from toolboard.analysis.board import SIZES, Query, available_metrics, build_board
from toolboard.analysis.case_sets import case_groups
from toolboard.analysis.verdict import decide
from toolboard.records import Precision, Strategy
from toolboard.sharing.export import FORMATS, export
from toolboard.ui.context import Context
from toolboard.ui.widgets import QUIET, friendly, view
from toolboard.views.leaderboard import EXTRAS, board_table, variants_table
from toolboard.views.markup import join, notices, tag
from toolboard.views.plots import plots

_PLOTS = ("scores", "tasks", "speed", "memory", "difficulty", "failures", "chunks")
_SHARING = tag(
    "p.tb-note",
    "An export holds the board as it is filtered now. The HTML file works offline, with its plots and transcripts. ",
    tag("code", "toolboard publish static OWNER/NAME"),
    " puts that page on a free Hugging Face Space, and adds your own tasks and cases only with ",
    tag("code", "--include-own"),
    ".",
)


def build(context: Context, opened: list[Any]) -> tuple[Any, Any]:
    """`opened` are the events that show this tab. Returns the table, and the tab's timer."""

    def several(label: str, choices: Any = (), **options: Any) -> Any:
        return gr.Dropdown(
            list(choices), label=label, **{"value": [], "multiselect": True, "min_width": 170, **options}
        )

    with gr.Row():
        search = gr.Textbox(label="Search", placeholder="An entrant's name", max_lines=1, elem_id="board-search")
        tasks = several("Tasks (if none, those you have run)", elem_id="board-tasks", scale=2)
        case_sets = several("Switch to other cases", elem_id="board-cases", scale=2)
        metric = gr.Dropdown(["correct"], label="Metric", elem_id="board-metric")
    verdict, table = view(name="verdict"), view(name="board")
    with gr.Accordion("Filters and limits", open=False):
        with gr.Row():
            filters = [
                several("Task family", ["tool use", "extraction", "RAG", "answers"]),
                several("Size", SIZES),
                several("Precision", get_args(Precision)[1:]),
                several("Strategy", get_args(Strategy)),
            ]
        with gr.Row():
            extras = gr.CheckboxGroup(list(EXTRAS), value=list(EXTRAS), label="Columns", scale=3)
            reference = gr.Checkbox(True, label="Show reference runs")
        with gr.Row():
            margin = gr.Number(10, label="Margin (points)", info="What you would give up for a cheaper model.")
            memory = gr.Number(0, label="Memory limit (GB)", info="0 is no limit.")
            latency = gr.Number(0, label="Latency limit (s)", info="For one episode. 0 is no limit.")
    with gr.Accordion("Share", open=False):
        view(_SHARING)
        with gr.Row():
            buttons = [gr.Button(f"Export {form.upper()}", size="sm") for form in FORMATS]
        exported = gr.File(visible=False, label="Export", elem_id="exported")
    with gr.Row(elem_id="plots"):
        figures = [gr.Plot(show_label=False, visible=False, elem_id=f"plot-{name}", min_width=340) for name in _PLOTS]
    controls = [metric, tasks, case_sets, search, *filters, reference]
    settings, marker, timer = [extras, margin, memory, latency, *controls], gr.State(None), gr.Timer(2, active=False)

    def draw(shown: list[str], points: float, gigabytes: float, seconds: float, *query: Any) -> list[Any]:
        runs, problems = context.scan()
        board = build_board(runs, Query(*query))
        found, drawn = decide(board, points or 0, gigabytes, seconds), plots(board)
        return [
            join(
                notices(problems, "warning"),
                board.rows and tag("div.tb-verdict" + ".decided" * bool(found.entrant), tag("b", found.sentence)),
            ),
            join(board_table(board, shown), variants_table(board)),
            *(
                gr.update(
                    visible=name in drawn,
                    value=PlotData(type="plotly", plot=json.dumps(drawn[name])) if name in drawn else None,
                )
                for name in _PLOTS
            ),
        ]

    def refresh(before: object, *values: Any) -> Any:
        """New choices and new results. The controls and the table's order stay as the user left them."""
        if (now := context.marker()) == before:
            return gr.skip()
        runs, _ = context.scan()
        groups = case_groups(runs)
        others = [
            (f"{column}: {group.label}", group.key)
            for column in groups
            for group in groups[column]
            if len(groups[column]) > 1
        ]
        return [
            now,
            *(gr.update(choices=choices) for choices in (available_metrics(runs), list(groups), others)),
            *draw(*values),
        ]

    def save(form: str, *query: Any) -> Any:
        path = Path(tempfile.mkdtemp(dir=context.scratch.name), f"toolboard.{form}")
        export(context.scan()[0], form, path, Query(*query))
        return gr.update(value=str(path), visible=True)

    outputs = [verdict, table, *figures]
    gr.on(
        [timer.tick, *opened],
        friendly(refresh),
        [marker, *settings],
        [marker, metric, tasks, case_sets, *outputs],
        **QUIET,
    )
    gr.on([each.change for each in settings], friendly(draw), settings, outputs, trigger_mode="always_last", **QUIET)
    for form, button in zip(FORMATS, buttons, strict=True):
        button.click(friendly(save), [gr.State(form), *controls], exported, api_name=f"export_{form}")
    return table, timer
