"""Carries out one job: plays its episodes side by side, scores them, and stores each as it ends."""

import contextlib
import platform
import threading
from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib import metadata
from queue import Empty, SimpleQueue

from toolboard.agents.briefing import brief
from toolboard.agents.player import Player
from toolboard.errors import Cancelled, InputError, ModelError, describe
from toolboard.llm.chat import ChatModel
from toolboard.records import Case, Episode, RunInfo
from toolboard.runs.folder import RunFolder
from toolboard.runs.jobs import Job, cell_of
from toolboard.runs.results import Results
from toolboard.runs.summary import summarise
from toolboard.scoring.metrics import score_episode

MOST_MODEL_FAULTS = 8
"""In a row. By then the model is gone, and every further episode would only wait to find that out."""

_LIBRARIES = ("toolboard", "torch", "transformers", "bitsandbytes", "llguidance", "langchain")


def carry_out(job: Job, model: ChatModel, results: Results) -> None:
    """Raises `Cancelled` on Stop, and `ToolboardError` if the run cannot go on."""
    plan, settings = job.plan, job.plan.settings
    entrant = plan.entrant(model.info)
    job.report("Preparing the prompt")
    briefing = brief(plan.task, entrant, plan.cases.cases, job.cancel)
    job.notes = model.prepare(uses_tools=entrant.strategy != "react")
    if len(briefing.examples) < entrant.shots:
        job.notes.append(f"{plan.task.name} has {len(briefing.examples)} worked examples, not {entrant.shots}.")
    if settings.trials > 1 and not entrant.temperature:
        job.notes.append("At temperature 0 the trials of a case are all alike.")
    player = Player(model, entrant, plan.task, plan.solve, briefing, settings.seed, job.cancel)
    concurrency = settings.concurrency or model.info.concurrency
    if not plan.scored:
        for episode in _play_all(job, player, concurrency):
            job.record(episode)
        return

    folder = job.folder = plan.folder or RunFolder.create(results.path, _describe_run(job, player, concurrency), plan.cases.cases)
    with folder.locked():
        info = folder.info()
        if info.entrant != entrant:
            raise InputError(f"The model or agent has changed since run {folder.id} began; start a new run.")
        done = summarise(folder)
        for case_id, trial, correct in zip(done.case_ids, done.trials, done.scores.get("correct", ()), strict=True):
            job.cells[case_id, trial] = cell_of(correct)
        error = None
        try:
            for episode in _play_all(job, player, concurrency):
                folder.append(episode)
                job.record(episode)
        except Exception as fault:
            error = describe(fault)
            raise
        finally:
            peak = max(info.peak_memory or 0, model.peak_memory() or 0) or None
            folder.write_info(info.model_copy(update={"error": error, "peak_memory": peak}))


def _play_all(job: Job, player: Player, concurrency: int) -> Iterator[Episode]:
    """The threads are daemons that nobody waits for, so an agent that hangs cannot hold up Stop or exit."""
    cases = {case.id: case for case in job.plan.cases.cases}
    waiting = deque(key for key, cell in job.cells.items() if cell == "waiting")
    finished: SimpleQueue[tuple[Episode, Exception | None]] = SimpleQueue()

    def work() -> None:
        with contextlib.suppress(Cancelled, IndexError):
            while not job.cancel.is_set():
                case_id, trial = waiting.popleft()
                episode, fault = player.play(cases[case_id], trial, job.watch(cases[case_id], trial))
                finished.put((_score(job, cases[case_id], episode), fault))

    job.report("", status="running")
    left, faults = len(waiting), 0
    for _ in range(min(concurrency, left)):
        threading.Thread(target=work, name="episode", daemon=True).start()
    while left:
        try:
            episode, fault = finished.get(timeout=0.1)
        except Empty:
            if job.cancel.is_set():
                raise Cancelled from None
            continue
        yield episode
        left -= 1
        faults = faults + 1 if isinstance(fault, ModelError) else 0
        if fault and left and faults >= MOST_MODEL_FAULTS:
            raise fault


def _score(job: Job, case: Case, episode: Episode) -> Episode:
    if episode.outcome != "error" and job.plan.scored:
        try:
            return score_episode(job.plan.task, case, episode)
        except (Exception, SystemExit) as error:
            episode = episode.model_copy(update={"outcome": "error", "error": f"Grading failed: {describe(error)}"})
    return episode.model_copy(update={"scores": {"correct": None}})


def _describe_run(job: Job, player: Player, concurrency: int) -> RunInfo:
    plan, model = job.plan, player.model.info
    libraries = {"python": platform.python_version()}
    for name in _LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            libraries[name] = metadata.version(name)
    return RunInfo(
        created=datetime.now(UTC),
        settings=plan.settings,
        entrant=player.entrant,
        task=plan.task.name,
        task_version=plan.task_version,
        case_set=plan.cases.label,
        cases_hash=plan.cases.hash,
        case_count=len(plan.cases.cases),
        parameters=model.parameters,
        engine=model.engine,
        concurrency=concurrency,
        hardware=model.hardware,
        libraries=libraries,
        notes=job.notes,
    )
