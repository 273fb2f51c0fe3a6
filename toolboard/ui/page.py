"""Puts the tabs together, and wires the ways from one to another."""

from typing import Any

import gradio as gr

from toolboard.ui import board_tab, compare_tab, live, run_tab, runs_tab, suggestions, tasks_tab
from toolboard.ui.connection import add_connection_watch
from toolboard.ui.context import Context
from toolboard.ui.widgets import QUIET, REVEAL, view, wanting
from toolboard.views.markup import join, tag

_NOTES = {"public": "Public mode: preset models only.", "owner": ""}


def build_page(context: Context) -> Any:
    read_only = context.access.mode == "read-only"
    with gr.Blocks(title="Toolboard", analytics_enabled=False, fill_width=True, delete_cache=(3600, 86400)) as page:
        note = _NOTES.get(context.access.mode, context.access.why_read_only)
        view(
            join(
                tag("h1", "Toolboard"),
                tag("span.muted", "Which local model should run your agent?"),
                note and tag("span.tb-tag", note),
            )
        )
        add_connection_watch()
        with gr.Tabs(selected="board" if read_only else "run") as tabs:
            with gr.Tab("Run", id="run", visible=not read_only) as running:
                form = run_tab.build(context, page, [running.select])
            with gr.Tab("Leaderboard", id="board") as board:
                table, board_timer = board_tab.build(context, page, board.select, is_first=read_only)
            with gr.Tab("Compare", id="compare") as compare:
                compare_timer = compare_tab.build(context, [compare.select])
            with gr.Tab("Runs", id="runs") as listing:
                runs = runs_tab.build(context, [listing.select])
            with gr.Tab("Tasks", id="tasks") as tasks:
                started = tasks_tab.build(context, form, page, [tasks.select])
        timers = {"board": board_timer, "compare": compare_timer, "runs": runs.timer}

        def ticking(name: str) -> list[Any]:
            """Only the tab that is open asks for news."""
            return [gr.Timer(active=each == name) for each in timers]

        def open_run(event: gr.EventData) -> list[Any]:
            """With nothing left over from the last visit that could hide the run, or some of its episodes."""
            return [gr.Tabs(selected="runs"), str(event.choice["run"]), "", runs_tab.ALL, *ticking("runs")]

        for tab in (running, board, compare, listing, tasks):
            tab.select(ticking, gr.State(tab.id), list(timers.values()), **QUIET)
        if read_only:
            page.load(ticking, gr.State("board"), list(timers.values()), **QUIET)
        table.select(None, js=wanting("#episode-filter", "#run-details"))
        showing = [tabs, runs.wanted, runs.search, runs.filter, *timers.values()]
        table.select(open_run, None, showing, **QUIET).then(**runs.drawing).then(None, js=REVEAL)
        for queued in (started, *runs.queued, suggestions.build(context)):
            queued.success(lambda: [gr.Tabs(selected="run"), *ticking("run")], None, [tabs, *timers.values()], **QUIET)
            queued.success(None, js=live.FOLLOW_THE_NEWEST)
    return page
