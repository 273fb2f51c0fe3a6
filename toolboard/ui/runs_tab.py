"""The Runs tab: every run, and every episode of the chosen one.

A click says what is wanted, and a drawing says what is shown. Actions go by what is shown, and no drawing changes what
is wanted, so one that arrives late cannot undo a click.
"""

import json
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
from toolboard.store.run import Run
from toolboard.ui.context import Context
from toolboard.ui.fields import value_of
from toolboard.ui.form import add_controls, options_in
from toolboard.ui.suggestions import under_run
from toolboard.ui.widgets import AS_SENT, QUIET, REVEAL, download_on_click, friendly, view, visitor, wanting
from toolboard.views.markup import empty, join, notices, tag
from toolboard.views.runs import deleted_runs, episode_list, run_details, runs_table, searched_text
from toolboard.views.transcript import result_of, transcript

ALL = "all"
_ABOUT_MORE = "Only the new ones are played. A run on classic cases, or on a file, ends with the last of them."
_ABOUT_MARKS = "A mark changes no score. It shows how often you agree with the grader."
_CONFIRM = """(id) => {
  const name = document.querySelector('#run-details h3').textContent;
  return confirm(`Delete ${name} (${id})? You can undo this.`) ? id : '';
}"""


@dataclass(frozen=True)
class Handles:
    """What other tabs need of this one."""

    wanted: Any
    search: Any
    filter: Any
    drawing: dict[str, Any]
    """The arguments of an event that draws this tab."""
    queued: list[Any]
    timer: Any


def build(context: Context, opened: list[Any]) -> Handles:
    owner = context.access.is_owner
    search = gr.Textbox(
        show_label=False,
        placeholder="Search by entrant, task, status or id, or for: marked",
        max_lines=1,
        container=False,
        elem_id="runs-search",
    )
    table, deleted = view(name="runs"), view(name="deleted")
    wanted_run, wanted_episode, run_id, marker = (gr.Textbox("", visible="hidden") for _ in range(4))
    with gr.Column(visible=False) as panel:
        details = view(name="run-details")
        with gr.Row():
            resume = gr.Button("Resume", size="sm", visible=False, variant="primary")
            download = gr.Button("Download", size="sm")
            delete = gr.Button("Delete", size="sm", visible=owner)
        with gr.Accordion("More cases", open=False, visible=owner) as extending:
            limit = gr.Textbox(label="Cases in all", info=_ABOUT_MORE, max_lines=1)
            extend = gr.Button("Extend this run", size="sm")
        with gr.Accordion("Rescore", open=False, visible=owner) as rescoring:
            view(notices(["With no evaluator and no judge, the run's own scorers go over it as they are now."]))
            grader = gr.Radio([("as it was", ""), *SETTINGS["grader"].choices], value="", label="Grader")
            graders = add_controls([name for name in names_in("Grading") if name != "grader"], context, "rescore")
            rescore = gr.Button("Add scores", size="sm")
        with gr.Row():
            with gr.Column(scale=2, min_width=280):
                show = gr.Dropdown([ALL], show_label=False, container=False, elem_id="episode-filter")
                listing = view(name="episodes")
            with gr.Column(scale=5, min_width=340):
                log = view(name="transcript")
                with gr.Column(visible=owner) as marking:
                    with gr.Row():
                        marks = {
                            verdict: gr.Button(label, size="sm")
                            for verdict, label in ((True, "Mark right"), (False, "Mark wrong"), (None, "Clear mark"))
                        }
                    view(tag("p.tb-caption", _ABOUT_MARKS))
    key, timer = gr.State(None), gr.Timer(2, active=False)

    def is_queued(run: Run) -> bool:
        return any(job.folder == run.folder and not job.done.is_set() for job in context.queue.jobs)

    def draw(request: gr.Request, wanted: str, shown: str, text: str | None, *of_episodes: Any) -> dict[Any, Any]:
        runs, problems = context.runs_for(visitor(request))
        names, words = badges(runs), (text or "").lower().split()
        listed = {run.id: run for run in runs if all(word in searched_text(run, names) for word in words)}
        run = listed.get(wanted) or listed.get(shown) or next(iter(listed.values()), None)
        rows = runs_table(list(listed.values()), names, run.id if run else None)
        if runs and not listed:
            rows = empty("No run matches", "Clear the search to see them all.")
        drawn = {
            table: join(notices(problems, "warning"), rows),
            deleted: deleted_runs(context.results.deleted() if owner else []),
            panel: gr.update(visible=run is not None),
            run_id: run.id if run else "",
        }
        if run is None:
            return drawn
        changeable = owner and not run.is_reference
        episodes = draw_episodes(run, run.id == shown, *of_episodes)
        return {
            **drawn,
            details: join(run_details(run, names[run.entrant_id]), under_run(context, run, visitor(request))),
            resume: gr.update(visible=changeable and run.status == "incomplete" and not is_queued(run)),
            delete: gr.update(visible=changeable),
            extending: gr.update(visible=changeable and not (run.info.is_rematch or run.info.held_out)),
            rescoring: gr.update(visible=changeable and run.info.began),
            marking: gr.update(visible=changeable and episodes[key] is not None),
            **episodes,
        }

    def draw_episodes(run: Run, was_shown: bool, asked: str, wanted: str, shown: object) -> dict[Any, Any]:
        """Another run starts with no filter."""
        try:
            cases, episodes = context.contents(run)
        except InputError as error:
            return {listing: "", log: context.shown(notices([str(error)], "warning")), key: None}
        counts = Counter(label for episode in episodes for label in _kinds(episode))
        kind = asked if was_shown and counts[asked] else ALL
        episodes = [episode for episode in episodes if kind in _kinds(episode)]
        chosen = [each for each in episodes if json.dumps([run.id, *each.key]) == wanted]
        chosen += [each for each in episodes if was_shown and each.key == shown]
        episode = next(iter(chosen or episodes), None)
        labels = {ALL: 0} | dict(counts.most_common())
        return {
            show: gr.update(
                choices=[(f"{each.replace('_', ' ').capitalize()} ({count})", each) for each, count in labels.items()],
                **({} if was_shown and kind == asked else {"value": kind}),
            ),
            listing: episode_list(episodes, episode),
            log: transcript(episode, cases[episode.case_id], run) if episode else "",
            key: episode and episode.key,
        }

    def news(request: gr.Request) -> str:
        return str(hash((context.marker(visitor(request)), *(job.done.is_set() for job in context.queue.jobs))))

    def pick_run(event: gr.EventData) -> str:
        return str(event.choice["run"])

    def pick_episode(event: gr.EventData, shown: str) -> str:
        return json.dumps([shown, event.choice["case"], event.choice["trial"]])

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
            if is_queued(context.results.find(wanted)):
                raise InputError("This run is in the queue; stop it on the Run tab first.")
            context.results.delete(wanted)
            context.scan(fresh=True)

    def restore(event: gr.EventData) -> tuple[str, str]:
        context.access.require_owner()
        context.results.restore(wanted := str(event.choice["run"]))
        context.scan(fresh=True)
        return wanted, ""

    def mark(verdict: bool | None, wanted: str, picked: tuple[str, int] | None) -> None:
        context.access.require_owner()
        if picked is None:
            raise InputError("Choose an episode first.")
        context.results.mark(wanted, *picked, verdict)
        context.scan(fresh=True)

    def pack(request: gr.Request, wanted: str) -> str:
        run = context.find(wanted, visitor(request))
        folder = Path(tempfile.mkdtemp(dir=context.scratch.name))
        copy_run(run, folder)
        return shutil.make_archive(str(folder / run.id), "zip", folder, run.id)

    drawing = {
        "fn": draw,
        "inputs": [wanted_run, run_id, search, show, wanted_episode, key],
        "outputs": [
            table,
            deleted,
            panel,
            run_id,
            details,
            resume,
            delete,
            extending,
            rescoring,
            marking,
            show,
            listing,
            log,
            key,
        ],
        **AS_SENT,
    }
    timer.tick(news, None, marker, **QUIET)
    causes = [*opened, *(each.change for each in (marker, search, show, wanted_run, wanted_episode))]
    gr.on(causes, **drawing, trigger_mode="always_last").then(None, js=REVEAL)
    table.select(pick_run, None, wanted_run, trigger_mode="multiple", **QUIET)
    listing.select(pick_episode, run_id, wanted_episode, trigger_mode="multiple", **QUIET)
    listing.select(None, js=wanting("#episode-filter"))
    changes = [
        deleted.select(friendly(restore), None, [wanted_run, search], api_visibility="private", show_progress="hidden"),
        delete.click(friendly(remove), run_id, None, js=_CONFIRM, api_name="delete"),
        *(
            button.click(friendly(mark), [gr.State(verdict), run_id, key], None, api_name=f"mark_{verdict}".lower())
            for verdict, button in marks.items()
        ),
    ]
    for change in changes:
        change.then(news, None, marker, **QUIET)
    download_on_click(download, pack, run_id, "download")
    queued = [
        resume.click(friendly(go_on), run_id, None, api_name="resume"),
        rescore.click(friendly(add_scores), [run_id, *graders.values(), grader], None, api_name="rescore"),
        extend.click(friendly(add_cases), [run_id, limit], None, api_name="extend"),
    ]
    return Handles(wanted_run, search, show, drawing, queued, timer)


def _kinds(episode: Episode) -> list[str]:
    others = [episode.failure, episode.close_call and "close_calls", episode.mark is not None and "marked_by_you"]
    return [ALL, result_of(episode)[0], *(kind for kind in others if isinstance(kind, str))]
