"""What to try next: what each person is offered under a run, and the one way to start it."""

import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import gradio as gr

from toolboard.analysis.suggestions import Suggestion, suggestions_for
from toolboard.errors import InputError
from toolboard.planning.follow_ups import is_current, options_with, plan_follow_up
from toolboard.planning.quotas import MOST_EPISODES
from toolboard.runs.jobs import Job
from toolboard.sharing.redaction import has_own_files
from toolboard.store.run import Run
from toolboard.ui.context import Context
from toolboard.ui.widgets import PRESSING, friendly, visitor
from toolboard.views.markup import Html
from toolboard.views.suggestions import suggestion_list

_starting = threading.Lock()
# On the whole page, so that any tab can show the list.
_LISTEN = PRESSING + "onPress('[data-try]', (data) => trigger('select', { choice: JSON.parse(data.try) }), document);"


def build(context: Context) -> Any:
    """Returns the event by which a suggestion is queued."""

    def start(request: gr.Request, event: gr.EventData) -> None:
        start_suggestion(context, str(event.choice["run"]), str(event.choice["option"]), visitor(request))

    listener = gr.HTML(js_on_load=_LISTEN, visible="hidden", apply_default_css=False)
    return listener.select(friendly(start), None, None, show_progress="hidden", api_visibility="private")


def under_run(context: Context, run: Run, who: str) -> Html:
    return suggestion_list(run, offered(context, run, who))


def under_job(context: Context, job: Job) -> Html:
    """Every tab shares this drawing, so it is what the job's owner is offered."""
    run = _run_of(job) if job.status == "complete" else None
    return under_run(context, run, job.owner or "") if run else Html()


def offered(context: Context, run: Run, who: str) -> list[Suggestion]:
    def allows(change: Mapping[str, Any]) -> bool:
        try:
            context.access.check(_options(run, change), context.tasks)
        except InputError:
            return False
        return is_current(run)

    is_private = run.folder.path.is_relative_to(context.scratch.name)
    if not context.access.is_owner and (
        run.total > MOST_EPISODES or (has_own_files(run.info.settings) and not is_private)
    ):
        return []
    own = [each for each in context.runs_for(who)[0] if each.folder.path.is_relative_to(context.scratch.name)]
    return suggestions_for(run, own + context.board_runs(who), allows)


def start_suggestion(context: Context, run_id: str, option: str, who: str) -> list[Job]:
    """The page names only the option. Its value is worked out again here."""
    context.access.require_running()
    with _starting:
        context.scan(fresh=True)
        run = context.find(run_id, who)
        chosen = next((each for each in offered(context, run, who) if each.option == option), None)
        if chosen is None:
            raise InputError(f"That is no longer suggested for run {run.id}.")
        if chosen.tried:
            raise InputError(f"Run {chosen.tried.id} tries that already; see the Runs tab.")
        change = {chosen.option: chosen.value}
        if context.access.is_owner:
            jobs = context.submit([plan_follow_up(run, change)], who)
        else:
            jobs = context.start([_options(run, change)], who)
        context.scan(fresh=True)
        return jobs


def _options(run: Run, change: Mapping[str, Any]) -> dict[str, Any]:
    """From the disk, as a visitor's copy of a run has its paths taken out."""
    return options_with(replace(run, info=run.folder.info()), change)


@lru_cache(maxsize=16)
def _run_of(job: Job) -> Run | None:
    try:
        return Run.open(job.folder) if job.folder else None
    except InputError:  # it has been deleted
        return None
