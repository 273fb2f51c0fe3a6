"""The Leaderboard tab."""

import json
import tempfile
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.components.plot import PlotData

from toolboard.analysis.board import available_metrics, available_weights
from toolboard.analysis.case_sets import case_groups
from toolboard.analysis.decision import decide
from toolboard.analysis.query import OPTIONS, Query
from toolboard.errors import InputError
from toolboard.sharing.export import FORMATS, export
from toolboard.store.run import Run
from toolboard.ui.context import Context
from toolboard.ui.remembering import remember
from toolboard.ui.sft import TrainingData
from toolboard.ui.widgets import AS_SENT, download_on_click, view, visitor
from toolboard.views.leaderboard import EXTRAS, board_table, variants_table
from toolboard.views.markup import join, notices, tag
from toolboard.views.plots import plots
from toolboard.views.verdict import verdict_panel

_PLOTS = ("scores", "tasks", "latency", "memory", "speed", "difficulty", "failures", "chunks")
_GROWING = ("metric", "tasks", "case_sets", "precisions")
"""The options whose choices come from the runs."""
_FOLDED = ("families", "sizes", "precisions", "strategies")
_SHARING = tag(
    "p.tb-note",
    "An export holds this board and its verdict. The HTML file works offline, with its plots and transcripts. ",
    tag("code", "toolboard publish static OWNER/NAME"),
    " puts that page on a free Hugging Face Space, and adds your own tasks and cases only with ",
    tag("code", "--include-own"),
    ".",
)


def build(context: Context, page: Any, opened: Any, is_first: bool) -> tuple[Any, Any]:
    """`opened` is the event that shows this tab, unless it `is_first`. Returns the table, and the tab's timer."""
    controls: dict[str, Any] = {}
    offered = _choices(context.board_runs(""))

    def add(name: str, **layout: Any) -> None:
        controls[name] = _control(name, getattr(context.opening, name), offered.get(name), **layout)

    with gr.Row():
        add("search")
        add("tasks", scale=2)
        add("case_sets", scale=2)
        add("metric")
    with gr.Row():
        for name in ("margin", "min_score", "max_memory", "max_latency"):
            add(name)
    verdict, table = view(name="verdict"), view(name="board")
    with gr.Accordion("More filters", open=False) as more:
        with gr.Row():
            for name in _FOLDED:
                add(name)
        with gr.Row():
            extras = gr.CheckboxGroup(list(EXTRAS), value=list(EXTRAS), label="Columns", scale=3)
            add("reference")
            everyone = gr.Checkbox(label="Show other visitors' runs", visible=not context.access.sees_all_runs)
    with gr.Accordion("Share", open=False):
        view(_SHARING)
        with gr.Row():
            buttons = [gr.Button(f"Export {form.upper()}", size="sm") for form in FORMATS]
    training = TrainingData(context)
    with gr.Row(elem_id="plots"):
        figures = [gr.Plot(show_label=False, visible=False, elem_id=f"plot-{name}", min_width=340) for name in _PLOTS]
    names = [name for name in OPTIONS if name in controls]
    options, marker, timer = [controls[name] for name in names], gr.State(None), gr.Timer(2, active=False)
    settings = [extras, *options, everyone]

    def asked(request: gr.Request, values: Any) -> tuple[list[Run], Query]:
        *chosen, everyone_s = values
        return context.board_runs(visitor(request), everyone_s), Query.of(**dict(zip(names, chosen, strict=True)))

    def draw(request: gr.Request, shown: list[str], *values: Any) -> list[Any]:
        try:
            decision, refusal = decide(*asked(request, values)), None
        except InputError as error:
            decision = decide(context.board_runs(visitor(request), values[-1]))
            refusal = notices([f"{error} Until that is put right, no filter or limit applies."], "warning")
        board, drawn = decision.board, plots(decision.board)
        return [
            join(
                notices(context.scan()[1], "warning"),
                refusal or (verdict_panel(decision) if board.rows or board.absent else None),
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

    def refresh(request: gr.Request, before: Any, shown: list[str], *values: Any) -> Any:
        """New choices and new results. The controls and the table's order stay as the user left them."""
        now, (then, old) = (context.marker(), values[-1]), before or (None, offered)
        if now == then:
            return gr.skip()
        choices = _choices(context.board_runs(visitor(request), values[-1]))
        chosen = dict(zip(names, values, strict=False))
        kept = chosen | {name: _without_gone(chosen[name], old[name], choices[name]) for name in _GROWING}
        lists = [
            gr.update(choices=choices[name], **({} if kept[name] == chosen[name] else {"value": kept[name]}))
            for name in _GROWING
        ]
        return [(now, choices), *lists, *draw(request, shown, *kept.values(), values[-1])]

    def save(request: gr.Request, form: str, *values: Any) -> str:
        runs, query = asked(request, values)
        path = Path(tempfile.mkdtemp(dir=context.scratch.name), f"toolboard.{form}")
        export(runs, form, path, query)
        return str(path)

    outputs = [verdict, table, *figures]
    growing = [controls[name] for name in _GROWING]
    refreshing = refresh, [marker, *settings], [marker, *growing, *outputs]
    gr.on([timer.tick, opened], *refreshing, **AS_SENT)
    kept = controls | {"extras": extras, "everyone": everyone}
    folded = {more: [*_FOLDED, "reference", "extras", "everyone"]}
    restored = remember(page, "board", kept, folded, lambda: _choices(context.board_runs("")))
    if is_first:
        restored.then(*refreshing, **AS_SENT)
    gr.on([each.change for each in settings], draw, settings, outputs, trigger_mode="always_last", **AS_SENT)
    for form, button in zip(FORMATS, buttons, strict=True):
        download_on_click(button, save, [gr.State(form), *options, everyone], f"export_{form}")
    training.follow([*options, everyone], asked)
    return table, timer


def _choices(runs: list[Run]) -> dict[str, list[Any]]:
    groups = case_groups(runs)
    return {
        "metric": available_metrics(runs),
        "tasks": list(groups),
        "case_sets": [
            (f"{name}: {group.label}", group.key) for name, each in groups.items() for group in each if len(each) > 1
        ],
        "precisions": available_weights(runs),
    }


def _without_gone(value: Any, before: list[Any], now: list[Any]) -> Any:
    """A choice goes when its runs are deleted."""

    def keys(choices: list[Any]) -> set[str]:
        return {each[1] if isinstance(each, tuple) else each for each in choices}

    gone = keys(before) - keys(now)
    if isinstance(value, list):
        return [each for each in value if each not in gone]
    return Query.metric if value in gone else value


def _control(name: str, value: Any, choices: list[Any] | None, **layout: Any) -> Any:
    """What is typed or chosen is checked by `Query` and `decide`, whose refusals the page shows."""
    option = OPTIONS[name]
    shared = {"label": option.label, "elem_id": "board-cases" if name == "case_sets" else f"board-{name}", **layout}
    if option.kind == "switch":
        return gr.Checkbox(value, **shared)
    if option.kind == "number":
        return gr.Number(value, info=option.help, placeholder="none", step=0.05 if option.most == 1 else 1, **shared)
    if name == "search":
        return gr.Textbox(value, placeholder="An entrant's name", max_lines=1, **shared)
    if name == "tasks":
        shared["label"] = "Tasks (if none, those you have run)"
    several = option.kind == "several"
    return gr.Dropdown(
        list(choices or option.choices),
        value=list(value) if several else value,
        multiselect=several,
        allow_custom_value=several and name in _GROWING,
        min_width=170,
        **shared,
    )
