"""Carries out one job: plays its episodes side by side, scores them, and stores each as it ends."""

import contextlib
import platform
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from importlib import metadata

from toolboard.errors import InputError, ModelError, describe
from toolboard.llm.chat import ChatModel
from toolboard.planning.plan import Plan
from toolboard.rag.retriever import open_retriever
from toolboard.records import Case, Episode, RunInfo
from toolboard.runs.jobs import Job, Key
from toolboard.runs.player import Player
from toolboard.scoring.episodes import score_episode
from toolboard.scoring.task_scorer import TaskScorer
from toolboard.store.folder import RunFolder
from toolboard.store.results import Results
from toolboard.store.summary import summarise
from toolboard.targets.briefing import brief
from toolboard.tasks.registry import registry
from toolboard.threads import side_by_side

MOST_MODEL_FAULTS = 8
"""In a row. By then the model is gone, and every further episode would only wait to find that out."""

_LIBRARIES = ("toolboard", "torch", "transformers", "bitsandbytes", "llguidance", "langchain")


def carry_out(job: Job, plan: Plan, model: ChatModel, results: Results) -> None:
    """Raises `Cancelled` on Stop, and `ToolboardError` if the run cannot go on."""
    player = prepare(job, plan, model)
    episodes = play_all(job, player)
    if plan.scored:
        store(job, plan, describe_run(job, plan, player), episodes, model.peak_memory, results)
    else:
        for episode in episodes:
            job.record(episode)


def prepare(job: Job, plan: Plan, model: ChatModel) -> Player:
    entrant, task, variant = plan.entrant(model.info), plan.task, plan.variant
    retriever = open_retriever(plan.corpus, variant, job.report) if plan.corpus and variant else None
    job.report("Preparing the prompt")
    briefing = brief(task, entrant, plan.cases.cases, variant, job.cancel)
    has_tools = task.family == "tool use" or (variant is not None and variant.mode == "agentic")
    job.notes = model.prepare(uses_tools=has_tools and entrant.strategy != "react") + (
        retriever.notes if retriever else []
    )
    if has_tools and len(briefing.examples) < entrant.shots:
        job.notes.append(f"{task.name} has {len(briefing.examples)} of the {entrant.shots} worked examples asked for.")
    if plan.settings.trials > 1 and not entrant.temperature:
        job.notes.append("At temperature 0 the trials of a case are all alike.")
    return Player(model, entrant, task, plan.solve, briefing, plan.settings.seed, job.cancel, retriever)


def store(
    job: Job,
    plan: Plan,
    described: RunInfo,
    episodes: Iterator[Episode],
    peak_memory: Callable[[], int | None],
    results: Results,
) -> None:
    """`episodes` must be lazy: it is to play only what the job's cells show as waiting, once those are up to date."""
    folder = job.folder = job.folder or RunFolder.create(plan.results or results.path, described, plan.cases.cases)
    with folder.locked():
        info = folder.info()
        if info.entrant != described.entrant:
            raise InputError(f"The model or agent has changed since run {folder.id} began; start a new run.")
        job.mark_played(summarise(folder))
        error = None
        try:
            for episode in episodes:
                folder.append(episode)
                job.record(episode)
        except Exception as fault:
            error = describe(fault)
            raise
        finally:
            peak = max(info.peak_memory or 0, peak_memory() or 0) or None
            folder.write_info(info.model_copy(update={"error": error, "peak_memory": peak}))


def play_all(job: Job, player: Player) -> Iterator[Episode]:
    """The episodes that the job still waits for, scored, as they end."""
    cases = {case.id: case for case in job.plan.cases.cases}
    task, settings = player.task, job.plan.settings
    grader = "rules" if settings.task in registry and not settings.cases else settings.grader
    scorer = TaskScorer(task.family, task.schema, task.grade, task.same_call, grader=grader)
    scorer.prepare(job.plan.cases.cases, job.report)

    def play(key: Key) -> tuple[Episode, BaseException | None]:
        case, trial = cases[key[0]], key[1]
        episode, fault = player.play(case, trial, job.watch(case, trial))
        return (_score(scorer, case, episode) if job.plan.scored else episode), fault

    job.report("", status="running")
    waiting = [key for key, cell in job.cells.items() if cell == "waiting"]
    faults = 0
    for episode, fault in side_by_side(
        play, waiting, job.plan.settings.concurrency or player.model.info.concurrency, job.cancel
    ):
        yield episode
        faults = faults + 1 if isinstance(fault, ModelError) else 0
        if fault and faults >= MOST_MODEL_FAULTS:
            raise fault


def _score(task: TaskScorer, case: Case, episode: Episode) -> Episode:
    if episode.outcome != "error":
        try:
            return score_episode(task, case, episode)
        except (Exception, SystemExit) as error:
            episode = episode.model_copy(update={"outcome": "error", "error": f"Grading failed: {describe(error)}"})
    return episode.model_copy(update={"scores": {"correct": None}})


def describe_run(job: Job, plan: Plan, player: Player) -> RunInfo:
    model = player.model.info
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
        family=plan.task.family,
        variant=plan.variant,
        awaits_grading=bool(plan.grading),
        case_set=plan.cases.label,
        cases_hash=plan.cases.hash,
        case_count=len(plan.cases.cases),
        parameters=model.parameters,
        engine=model.engine,
        concurrency=plan.settings.concurrency or model.concurrency,
        hardware=model.hardware,
        libraries=libraries,
        notes=job.notes,
    )
