"""The queue, the grid and the live log, which every open Run tab asks for several times a second.

Whatever this costs is taken from the model. So it bypasses Gradio's events, tabs that follow the same episode
share one drawing, and a crowd takes turns.
"""

import asyncio
import contextlib
import time
from functools import lru_cache
from typing import Any

import gradio as gr
from pydantic import BaseModel, ValidationError

from toolboard.planning.plan import Plan
from toolboard.planning.resuming import plan_resume
from toolboard.records import Episode
from toolboard.runs.jobs import Job
from toolboard.runs.progress import Key
from toolboard.ui.context import Context, is_trial
from toolboard.ui.suggestions import under_job
from toolboard.ui.widgets import PRESSING, QUIET, friendly, visitor
from toolboard.views.markup import Html, empty, join, notices, tag
from toolboard.views.progress import progress, queue_list
from toolboard.views.transcript import live_log, transcript

PAUSE_SECONDS = 0.3
ANSWERS_A_SECOND = 20
"""For all tabs together. Up to six hardly notice."""
FOLLOW_THE_NEWEST = "() => { dispatchEvent(new Event('toolboard-started')); }"

_IDLE = empty(
    "Nothing is running", "Pick models and tasks, then press Start. The agent's work appears here as it happens."
)
_ASK = """
let picked = {}, seen = null;
onPress('[data-pick]', (data) => { picked = JSON.parse(data.pick); });
onPress('[data-stop]', (data) => server.stop({ job: Number(data.stop), visitor: window.toolboardVisitor }));
onPress('[data-resume]', (data) => trigger('select', { job: Number(data.resume) }));
addEventListener('toolboard-started', () => { picked = {}; });
(async function ask() {
  if (element.offsetParent && !document.hidden) {
    const news = await server.news({ ...picked, seen, visitor: window.toolboardVisitor }).catch(() => null);
    if (news?.html) [seen, props.value] = [news.marker, news.html];
  }
  setTimeout(() => element.isConnected && ask(), props.pause * 1000);
})();
"""

Jobs = tuple[Job, ...]


class Asking(BaseModel):
    """What one tab has picked and has last seen. With nothing picked, every tab follows the same episode."""

    job: int | None = None
    case: str | None = None
    trial: int = 0
    seen: str | None = None
    visitor: str = ""


def build(context: Context, page: Any) -> None:
    turn = asyncio.Lock()

    @lru_cache(maxsize=16)
    def drawing(jobs: Jobs, own: Jobs, job: int | None, key: Key | None, tick: float) -> asyncio.Future[Any]:
        marker = _marker(jobs, job, key)  # taken first, so that a change during the drawing is not missed
        return asyncio.ensure_future(
            asyncio.to_thread(lambda: {"marker": marker, "html": context.shown(_draw(context, jobs, own, job, key))})
        )

    async def news(data: Any) -> Any:
        async with turn:
            await asyncio.sleep(1 / ANSWERS_A_SECOND)
        try:
            asked = Asking.model_validate(data)
        except ValidationError:
            return None
        jobs, key = tuple(context.jobs(asked.visitor)), None if asked.case is None else (asked.case, asked.trial)
        if not (jobs or asked.seen) or asked.seen == _marker(jobs, asked.job, key):
            return None
        own = tuple(context.stoppable(asked.visitor))
        return await asyncio.shield(drawing(jobs, own, asked.job, key, time.monotonic() // PAUSE_SECONDS))

    def stop(data: Any) -> None:
        with contextlib.suppress(ValidationError):
            asked = Asking.model_validate(data)
            context.queue.stop(job for job in context.stoppable(asked.visitor) if job.id == asked.job)

    def resume_job(request: gr.Request, event: gr.EventData) -> None:
        context.access.require_owner()
        for job in context.queue.jobs:
            if job.id == event.job and job.folder:
                context.submit([plan_resume(context.results.find(job.folder.id))], visitor(request))

    shown: Any = gr.HTML(
        tag("div", _IDLE, id="status"),
        elem_id="live",
        elem_classes="tb",
        js_on_load=PRESSING + _ASK,
        server_functions=[news, stop],
        apply_default_css=False,
        pause=PAUSE_SECONDS,
    )
    shown.select(friendly(resume_job), api_visibility="private").success(None, js=FOLLOW_THE_NEWEST)
    who = gr.Textbox(visible=False)
    page.load(visitor, None, who, **QUIET).then(None, who, js="(who) => { window.toolboardVisitor = who; }")


def episode_log(job: Job, key: Key | None) -> Html:
    if key is None:
        return Html()
    if live := job.progress.live.get(key):
        return tag("div.tb-follow", live_log(live))
    episode = job.progress.recent.get(key) or (
        _stored(job, key) if job.progress.cells.get(key) not in (None, "waiting", "running") else None
    )
    return tag("div.tb-follow", transcript(episode)) if episode else notices(["This case has not run yet."])


def _marker(jobs: Jobs, picked: int | None, key: Key | None) -> str:
    return str(hash((picked, key, *((job.id, job.progress.version, job.done.is_set()) for job in jobs))))


def _can_go_on(job: Job) -> bool:
    """A trial goes on only with its tuning."""
    is_run = bool(job.folder) and isinstance(job.plan, Plan) and not is_trial(job)
    return is_run and job.done.is_set() and job.status != "complete"


def _draw(context: Context, jobs: Jobs, own: Jobs, picked: int | None, key: Key | None) -> Html:
    if not jobs:
        return tag("div", _IDLE, id="status")
    resumable = [job for job in jobs if context.access.is_owner and _can_go_on(job)]
    waiting, over = ([job for job in jobs if job.done.is_set() == done] for done in (False, True))
    active = [job for job in waiting if job.status != "queued"]
    job = next((job for job in jobs if job.id == picked), active[0] if active else jobs[-1])
    if job.id != picked or key is None:
        key = next(iter(list(job.progress.live) or list(job.progress.recent)[::-1]), None)
    return join(
        tag(
            "div",
            queue_list(waiting + over[::-1], job, own, resumable),
            progress(job, key),
            under_job(context, job),
            id="status",
        ),
        tag("div", episode_log(job, key), id="log"),
    )


@lru_cache(maxsize=32)
def _stored(job: Job, key: Key) -> Episode | None:
    return next((each for each in job.folder.episodes() if each.key == key), None) if job.folder else None
