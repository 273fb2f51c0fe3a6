"""The Runs tab: every run, and every episode of the chosen one."""

import shutil
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gradio as gr

from toolboard.analysis.entrants import badges
from toolboard.errors import InputError
from toolboard.planning.resuming import plan_extension, plan_rescoring, plan_resume
from toolboard.records import Episode
from toolboard.records.fields import SETTINGS, names_in
from toolboard.sharing.redaction import copy_run
from toolboard.ui.context import Context
from toolboard.ui.fields import value_of
from toolboard.ui.form import add_controls, options_in
from toolboard.ui.suggestions import under_run
from toolboard.ui.widgets import QUIET, friendly, view, visitor
from toolboard.views.markup import join, notices
from toolboard.views.runs import episode_list, run_details, runs_table
from toolboard.views.transcript import result_of, transcript

ALL = "all"
_CONFIRM = "(id) => confirm('Delete this run and all its transcripts?') ? id : ''"


@dataclass(frozen=True)
class Handles:
    """What other tabs need of this one."""

    run_id: Any
    queued: list[Any]
    timer: Any


def build(context: Context, opened: list[Any]) -> Handles:
    owner = context.access.is_owner
    search = gr.Textbox(show_label=False, placeholder="Search by entrant, task or id", max_lines=1, container=False)
    table, run_id = view(name="runs"), gr.Textbox(visible="hidden")
    with gr.Column(visible=False) as panel:
        details = view(name="run-details")
        with gr.Row():
            resume = gr.Button("Resume", size="sm", visible=False, variant="primary")
            download = gr.Button("Download", size="sm")
            delete = gr.Button("Delete", size="sm", visible=owner)
        archive = gr.File(visible=False, label="The run's folder", elem_id="archive")
        with gr.Accordion("More cases", open=False, visible=owner):
            limit = gr.Textbox(label="Cases in all", info="Only the new ones are played.", max_lines=1)
            extend = gr.Button("Extend this run", size="sm")
        with gr.Accordion("Rescore", open=False, visible=owner):
            view(notices(["With no evaluator and no judge, the run's own scorers go over it as they are now."]))
            grader = gr.Radio([("as it was", ""), *SETTINGS["grader"].choices], value="", label="Grader")
            graders = add_controls([name for name in names_in("Grading") if name != "grader"], context, "rescore")
            rescore = gr.Button("Add scores", size="sm")
        with gr.Row():
            with gr.Column(scale=2, min_width=280):
                show = gr.Dropdown(
                    [ALL],
                    show_label=False,
                    container=False,
                    allow_custom_value=True,
                    elem_id="episode-filter",
                )
                listing = view(name="episodes")
            with gr.Column(scale=5, min_width=340):
                log = view(name="transcript")
                with gr.Row(visible=owner):
                    marks = {
                        verdict: gr.Button(label, size="sm")
                        for verdict, label in ((True, "Mark right"), (False, "Mark wrong"), (None, "Clear mark"))
                    }
    key, marker, timer = gr.State(None), gr.State(None), gr.Timer(2, active=False)

    def draw(request: gr.Request, wanted: str, text: str, kind: str, picked: object) -> list[Any]:
        runs, problems = context.runs_for(visitor(request))
        names = badges(runs)
        listed = [
            run
            for run in runs
            if all(
                word in f"{names[run.entrant_id].label} {run.column} {run.id}".lower()
                for word in (text or "").lower().split()
            )
        ]
        run = next((run for run in runs if run.id == wanted), listed[0] if listed else None)
        top = join(notices(problems, "warning"), runs_table(listed, names, run.id if run else None))
        if run is None:
            return [top, gr.update(visible=False), *[gr.skip()] * 7]
        cases, episodes = context.contents(run)
        counts = Counter(label for episode in episodes for label in _kinds(episode))
        kind = kind if counts[kind] else ALL
        episodes = [episode for episode in episodes if kind in _kinds(episode)]
        episode = next((each for each in episodes if each.key == picked), episodes[0] if episodes else None)
        return [
            top,
            gr.update(visible=True),
            run.id,
            join(run_details(run, names[run.entrant_id]), under_run(context, run, visitor(request))),
            gr.update(visible=owner and run.status == "incomplete"),
            gr.update(
                choices=[
                    (f"{label.replace('_', ' ').capitalize()} ({count})", label)
                    for label, count in counts.most_common()
                ],
                value=kind,
            ),
            episode_list(episodes, episode),
            transcript(episode, cases[episode.case_id], run) if episode else "",
            episode and episode.key,
        ]

    def refresh(request: gr.Request, before: object, *values: Any) -> Any:
        return gr.skip() if (now := context.marker(visitor(request))) == before else [now, *draw(request, *values)]

    def pick_run(event: gr.EventData) -> str:
        return str(event.choice["run"])

    def pick_episode(event: gr.EventData) -> tuple[str, int]:
        return event.choice["case"], event.choice["trial"]

    def go_on(request: gr.Request, wanted: str) -> None:
        context.access.require_owner()
        context.submit([plan_resume(context.find(wanted))], visitor(request))

    def add_cases(request: gr.Request, wanted: str, typed: str) -> None:
        context.access.require_owner()
        if (count := value_of(SETTINGS["limit"], typed)) is None:
            raise InputError("Say how many cases the run is to have in all.")
        context.submit([plan_extension(context.find(wanted), count)], visitor(request))

    def add_scores(
        request: gr.Request, wanted: str, evaluators: str, judge: str, endpoint: str, criteria: str, *more: Any
    ) -> None:
        """A script may give these by name."""
        context.access.require_owner()
        *values, chosen = evaluators, judge, endpoint, criteria, *more
        options = options_in(dict(zip(graders, values, strict=True)))
        context.submit([plan_rescoring(context.find(wanted), grader=chosen, **options)], visitor(request))

    def remove(wanted: str) -> None:
        context.access.require_owner()
        if wanted:
            context.results.delete(wanted)
            context.scan(fresh=True)

    def mark(verdict: bool | None, wanted: str, picked: tuple[str, int] | None) -> None:
        context.access.require_owner()
        if picked is None:
            raise InputError("Choose an episode first.")
        context.results.mark(wanted, *picked, verdict)
        context.scan(fresh=True)

    def pack(request: gr.Request, wanted: str) -> Any:
        run = context.find(wanted, visitor(request))
        folder = Path(tempfile.mkdtemp(dir=context.scratch.name))
        copy_run(run, folder)
        return gr.update(value=shutil.make_archive(str(folder / run.id), "zip", folder, run.id), visible=True)

    inputs, outputs = [run_id, search, show, key], [table, panel, run_id, details, resume, show, listing, log, key]
    timer.tick(friendly(refresh), [marker, *inputs], [marker, *outputs], **QUIET)
    gr.on(
        [*opened, search.input, show.input, run_id.change],
        friendly(draw),
        inputs,
        outputs,
        trigger_mode="always_last",
        **QUIET,
    )
    table.select(pick_run, None, run_id, **QUIET)
    changes = [
        listing.select(pick_episode, None, key, **QUIET),
        delete.click(friendly(remove), run_id, None, js=_CONFIRM, api_name="delete"),
        *(
            button.click(friendly(mark), [gr.State(verdict), run_id, key], None, api_name=f"mark_{verdict}".lower())
            for verdict, button in marks.items()
        ),
    ]
    for change in changes:
        change.then(friendly(draw), inputs, outputs, **QUIET)
    download.click(friendly(pack), run_id, archive, api_name="download")
    queued = [
        resume.click(friendly(go_on), run_id, None, api_name="resume"),
        rescore.click(friendly(add_scores), [run_id, *graders.values(), grader], None, api_name="rescore"),
        extend.click(friendly(add_cases), [run_id, limit], None, api_name="extend"),
    ]
    return Handles(run_id, queued, timer)


def _kinds(episode: Episode) -> list[str]:
    return [ALL, result_of(episode)[0], *filter(None, [episode.failure, "close_calls" if episode.close_call else None])]
