"""Carries out one job: plays its episodes side by side, scores them, and stores each as it ends."""

import contextlib
import platform
import time
from collections.abc import Callable, Iterator
from importlib import metadata

from toolboard.errors import InputError, ModelError, describe
from toolboard.llm.chat import Request, check_sight
from toolboard.llm.holder import ModelHolder
from toolboard.llm.vision.viewing import Viewing
from toolboard.planning.entrants import AgentPlan, entrant_of
from toolboard.planning.plan import Plan
from toolboard.planning.preview import case_warnings
from toolboard.planning.sampling import check_sampling
from toolboard.rag.page_retriever import open_pages
from toolboard.rag.retriever import Retriever, open_retriever
from toolboard.records import Case, Episode, RunInfo, Timing
from toolboard.records.images import images_in
from toolboard.records.runs import UNSEEN
from toolboard.runs import timing
from toolboard.runs.jobs import Job
from toolboard.runs.player import Player
from toolboard.runs.progress import Key
from toolboard.runs.user_model import UserModel
from toolboard.scoring.grading import graded
from toolboard.scoring.task_scorer import TaskScorer
from toolboard.store.summary import summarise
from toolboard.targets.agent import Agent
from toolboard.targets.briefing import brief
from toolboard.targets.session import Target
from toolboard.threads import abandonable, side_by_side

MOST_MODEL_FAULTS = 8
"""In a row. By then the model is gone, and every further episode would only wait to find that out."""

_LIBRARIES = ("toolboard", "torch", "transformers", "bitsandbytes", "llguidance", "langchain")
_GREEDY = (
    "This model reasons, and ran greedily, which can make it loop; try --recommended-sampling, or a --temperature."
)
_NO_ANSWER = (
    "The target returned a dict with no key called `answer` or `output`, so only evaluators can grade it; "
    "put the answer under one of those keys."
)

_NO_MEMORY = "Memory was not measured, as the user's model was loaded beside the entrant."


def carry_out(job: Job, plan: Plan, models: ModelHolder) -> None:
    """Raises `Cancelled` on Stop, and `ToolboardError` if the run cannot go on."""
    player = prepare(job, plan, models)
    episodes = play_all(job, plan, player)
    if plan.scored:
        store(job, describe_run(job, plan, player), episodes, player.target.peak_memory)
    else:
        for episode in episodes:
            assert isinstance(episode, Episode)
            job.progress.record(episode)


def prepare(job: Job, plan: Plan, models: ModelHolder) -> Player:
    settings, task, variant, planned = plan.settings, plan.task, plan.variant, plan.entrant
    seed = settings.seed if settings.sample_seed is None else settings.sample_seed
    if plan.scored:  # first, so that a grader which cannot be had costs no wait for a model
        plan.subject.scorer.prepare(plan.cases.cases, job.report)
        job.notes += abandonable(lambda report: case_warnings(plan), job.report, job.cancel)
        job.notes += abandonable(lambda report: plan.check_documents(), job.report, job.cancel)
    loading = (settings.trust_remote_code, job.report, job.cancel)
    model = (models.get_beside if plan.beside else models.get)(plan.preset, *loading) if plan.preset else None
    user = UserModel(models.get_beside(plan.user, *loading)) if plan.user else None
    if user and user.model is not model:
        job.notes += [f"The user's model: {note}" for note in user.model.prepare(uses_tools=False)]
    if model and plan.shows_images:
        check_sight(model, Viewing.of(settings))
    retriever = _retriever(job, plan, models)
    job.notes += retriever.notes if retriever else []
    if not isinstance(planned, AgentPlan):
        return Player(planned, task, seed, job.cancel, retriever, user)
    assert model
    job.report("Preparing the prompt")
    job.notes += check_sampling(settings, model.info)
    entrant = entrant_of(settings, planned, model.info)
    if check := getattr(model, "check", None):  # a server's
        check(entrant)
    briefing = brief(task, entrant, variant, job.cancel, plan.no_examples_of, plan.examples)
    has_tools = plan.has_tools
    job.notes += model.prepare(uses_tools=has_tools and entrant.strategy != "react")
    if any(images_in([vars(example) for example in briefing.examples])):
        check_sight(model, Viewing.of(entrant))
    if user and plan.shows_images:
        job.notes.append("The user's model is told where the chat has an image, and is not shown it.")
    if (has_tools or plan.examples) and len(briefing.examples) < entrant.shots:
        source = plan.examples.name if plan.examples else task.name
        job.notes.append(f"{source} has {len(briefing.examples)} of the {entrant.shots} worked examples asked for.")
    if settings.trials > 1 and not entrant.temperature:
        job.notes.append("At temperature 0 the trials of a case are all alike.")
    return Player(Agent(model, entrant, planned.strategy, briefing), task, seed, job.cancel, retriever, user, plan.chat)


def _retriever(job: Job, plan: Plan, models: ModelHolder) -> Retriever | None:
    corpus, variant = plan.corpus, plan.variant
    if not (corpus and variant and variant.shows_pages):
        return open_retriever(corpus, variant, job.report) if variant else None
    questions = [text for case in plan.cases.cases for text in (case.question, *case.turns)]
    if not (summariser := plan.summariser):
        return open_pages(corpus, variant, questions, None, job.report)
    with models.borrowed(summariser, plan.settings.trust_remote_code, job.report, job.cancel) as writer:
        version = ", ".join(filter(None, [writer.info.precision, (writer.info.revision or "")[:8]]))
        job.notes.append(f"The summaries are by {writer.info.name}{f' ({version})' if version else ''}.")
        return open_pages(corpus, variant, questions, writer, job.report)


def store(
    job: Job, described: RunInfo, episodes: Iterator[Episode | Timing], peak_memory: Callable[[], int | None]
) -> None:
    """`episodes` must be lazy: it is to play only what the job's cells show as waiting, once those are up to date."""
    folder = job.folder
    assert folder
    with folder.locked():
        info = folder.info()
        if not info.began:
            as_queued = {name: getattr(info, name) for name in ("created", "by_visitor", "is_rematch", "held_out")}
            folder.write_info(info := described.model_copy(update=as_queued))
        if info.entrant != described.entrant:
            raise InputError(f"The model or agent has changed since run {folder.id} began; start a new run.")
        if info.user != described.user:
            raise InputError(f"The user's model has changed since run {folder.id} began; start a new run.")
        if crowded := _shared_its_memory(info):
            job.notes.append(_NO_MEMORY)
        job.progress.mark_played(summarise(folder))
        error = None
        try:
            for episode in episodes:
                if isinstance(episode, Timing):
                    folder.append(episode.model_copy(update={"memory": None}) if crowded else episode)
                    continue
                folder.append(episode)
                job.progress.record(episode)
                if episode.has_no_known_answer and _NO_ANSWER not in job.notes:
                    job.notes.append(_NO_ANSWER)
                if any(call.is_unseen for call in episode.calls) and UNSEEN not in job.notes:
                    job.notes.append(UNSEEN)
                if _reasoned_greedily(info, episode) and _GREEDY not in job.notes:
                    job.notes.append(_GREEDY)
        except Exception as fault:
            error = describe(fault)
            raise
        finally:
            peak = None if crowded else max(info.peak_memory or 0, peak_memory() or 0) or None
            folder.update_info(error=error, peak_memory=peak, notes=list(dict.fromkeys([*info.notes, *job.notes])))


def play_all(job: Job, plan: Plan, player: Player) -> Iterator[Episode | Timing]:
    """The episodes that the job still waits for, scored, as they end; and a timing of each that ran alone."""
    cases, target = {case.id: case for case in plan.cases.cases}, player.target
    if job.folder and job.folder.images.is_dir():  # its own copies, which stay as they are if the user's files change
        cases |= {case.id: case for case in job.folder.cases() if case.all_images}
    waiting = [key for key, cell in job.progress.cells.items() if cell == "waiting"]
    concurrency = min(plan.side_by_side(target.info.concurrency), len(waiting))
    times = plan.scored and not plan.is_trial and target.info.engine != "log"
    recorded: dict[Key, tuple[Episode, list[Request]]] = {}
    to_record: list[Key] = []
    alone: list[Key] = []
    if times and concurrency == 1:
        alone = waiting
    elif times and timing.replayable(target):
        to_record = timing.to_record(waiting)
    elif times:
        alone = timing.to_hold_back(waiting, concurrency)

    def play(key: Key) -> tuple[Episode, BaseException | None, timing.Stopwatch]:
        case, trial, stopwatch = cases[key[0]], key[1], timing.Stopwatch()
        episode, fault = player.play(case, trial, stopwatch.around(job.progress.watch(case, trial)))
        return (scored(plan.subject.scorer, case, episode) if plan.scored else episode), fault, stopwatch

    job.report("", status="running")
    started, faults = time.perf_counter(), 0
    # The other trials of a case that is played alone come after it, so that it finds nothing of theirs in a cache.
    held, lone = {case_id for case_id, _ in alone}, set(alone)
    first = [key for key in waiting if key[0] not in held]
    last = [key for key in waiting if key[0] in held and key not in lone]
    for keys, threads in ((first, concurrency), (alone, 1), (last, concurrency)):
        for episode, fault, stopwatch in side_by_side(play, keys, threads, job.cancel):
            if stopwatch.requests and episode.outcome != "error" and _is_usual(target, cases[episode.case_id]):
                job.sample = episode, stopwatch.requests[0]
            yield episode
            if episode.key in lone and timing.met_cached_images(target, stopwatch):
                if episode.outcome != "error" and len(recorded) < timing.MOST_RECORDED:
                    recorded[episode.key] = episode, stopwatch.requests
            elif episode.key in lone and episode.outcome != "error":
                cold = not first and episode.key == alone[0]
                yield timing.timing_of(target, episode.key, stopwatch).model_copy(update={"cold": cold})
            elif episode.key in to_record and episode.outcome != "error" and episode.steps:
                recorded[episode.key] = episode, stopwatch.requests
            faults = faults + 1 if isinstance(fault, ModelError) else 0
            if fault and faults >= MOST_MODEL_FAULTS:
                raise fault
    if recorded:
        job.report("Timing a few episodes alone", status="grading")
        with contextlib.suppress(ModelError):  # the run is whole without it
            yield from list(
                timing.replay(target, list(recorded.values()), timing.SHARE * (time.perf_counter() - started))
            )


def _is_usual(target: Target, case: Case) -> bool:
    """Whether it is shown the same examples as the others are."""
    return isinstance(target, Agent) and not any(example.solves(case) for example in target.briefing.examples)


def _shared_its_memory(info: RunInfo) -> bool:
    """Two models in one process. Only those that run in it have a precision."""
    user, entrant = info.user, info.entrant
    if not (user and user.precision and entrant.precision):
        return False
    return (user.model, user.precision) != (entrant.model, entrant.precision)


def _reasoned_greedily(info: RunInfo, episode: Episode) -> bool:
    is_greedy_model = not (info.entrant.temperature or info.entrant.target or info.is_log)
    return is_greedy_model and any(step.reasoning or step.reasoning_tokens for step in episode.steps)


def scored(scorer: TaskScorer, case: Case, episode: Episode) -> Episode:
    if episode.outcome != "error":
        try:
            return graded(scorer, case, episode)
        except (Exception, SystemExit) as error:
            episode = episode.model_copy(update={"outcome": "error", "error": f"Grading failed: {describe(error)}"})
    return episode.model_copy(update={"scores": {"correct": None}})


def describe_run(job: Job, plan: Plan, player: Player) -> RunInfo:
    libraries = {"python": platform.python_version()}
    for name in _LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            libraries[name] = metadata.version(name)
    user = player.user_model and player.user_model.identity
    found = {"libraries": libraries, "notes": list(job.notes), "user": user}
    return plan.describe(player.target.info).model_copy(update=found)
