"""From what the user asked for to plans. Everything that can be refused without loading a model is refused here."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from toolboard.errors import InputError, ToolboardError, describe
from toolboard.files import import_function, read_text, source_of
from toolboard.llm.holder import LOG
from toolboard.llm.presets import Preset, find_preset, remote_code_refusal
from toolboard.planning.grading import Grading, Rescoring, plan_grading
from toolboard.planning.plan import Plan
from toolboard.planning.settings import IN_CODE, RETRIEVAL, in_code, make_settings, several, variant_of
from toolboard.rag.documents import Corpus
from toolboard.records import Case, Entrant, Settings, fingerprint
from toolboard.scoring.episodes import is_gradable
from toolboard.store.results import Run
from toolboard.targets.strategies import SOLVERS, Solver, from_log
from toolboard.tasks.registry import find_tasks, registry
from toolboard.tasks.schemas import read_schema
from toolboard.tasks.selection import CaseSet, select_cases
from toolboard.tasks.task import Task
from toolboard.tasks.versions import task_version

SWEPT = ("model", "precision", "strategy", "shots", "system_prompt", *RETRIEVAL)
"""With `task`, the settings that take several values. Models come first, so that each is loaded once."""

Factory = Callable[..., Any]


@dataclass(frozen=True)
class Subject:
    """A task with any schema and documents that the user brought for it."""

    task: Task
    version: str
    corpus: Corpus | None

    @classmethod
    def of(cls, task: Task, settings: Settings) -> "Subject":
        try:
            version = task_version(task)
        except ToolboardError:
            raise
        except Exception as error:
            raise InputError(f"The tools of {task.name} could not be made ({describe(error)}).") from error
        if settings.task not in registry and task.name in registry and version != task_version(registry[task.name]):
            raise InputError(f"A built-in task is already called {task.name}; give yours another name.")
        if settings.output_schema or settings.documents:
            if task.family == "tool use" or task.grade or not settings.cases:
                raise InputError(
                    "Your own schema or documents need your own --cases, and a task with no tools, such as qa."
                )
            schema = read_schema(settings.output_schema) if settings.output_schema else None
            task = replace(
                task, output_schema=schema, documents=settings.documents, generate=None, examples=(), instructions=""
            )
        if task.documents and task.schema:
            raise InputError("A task takes documents or a schema, not both.")
        return cls(task, version, Corpus.find(task.documents) if task.documents else None)

    def bind(self, cases: CaseSet) -> CaseSet:
        return replace(cases, material=fingerprint([self.task.schema, self.corpus and self.corpus.hash]))


def plan_sweep(options: Mapping[str, Any]) -> list[Plan]:
    """A plan for every combination. The keys are those of `Settings`; None means the default."""
    given = {key: value for key, value in options.items() if value is not None and value not in ([], ())}
    if unknown := given.keys() - Settings.model_fields.keys():
        raise InputError(f"There is no setting called {unknown.pop()}; see docs/cli.md.")
    if "cases" in given:
        given = {"task": "qa", "model": f"{LOG}{Path(given['cases']).name}", **given}
    if "task" not in given or "model" not in given:
        raise InputError("Choose at least one model and one task.")
    tasks: dict[str, Task] = {}
    for task in several(given.pop("task")):
        tasks |= {f"{IN_CODE}{task.name}": task} if isinstance(task, Task) else find_tasks(str(task))
    factory = given["agent"] if callable(given.get("agent")) else None
    grading = plan_grading(*(given.get(key) for key in ("evaluators", "judge", "judge_endpoint", "criteria")))
    axes = {key: several(given[key]) for key in SWEPT if key in given}
    plans, prepared = {}, {}
    for *values, reference in itertools.product(*axes.values(), tasks):
        settings = make_settings({**given, **dict(zip(axes, values, strict=True)), "task": reference})
        if reference not in prepared:
            subject = Subject.of(tasks[reference], settings)
            prepared[reference] = subject, _cases(subject, settings, grading)
        plan = _plan(settings, *prepared[reference], grading, factory)
        # Settings that make no difference to a task would only repeat its run.
        plans[settings.model_copy(update=dict.fromkeys(RETRIEVAL)), plan.variant] = plan
    return list(plans.values())


def plan_question(model: str, task: Task, question: str, options: Mapping[str, Any]) -> Plan:
    if not question.strip():
        raise InputError("Type a question first.")
    settings = make_settings({**options, "model": model, "task": task.name})
    cases = CaseSet("playground", [Case(id="1", question=question)])
    return replace(_plan(settings, Subject.of(task, settings), cases, Grading()), scored=False)


def plan_resume(
    run: Run, task: Task | None = None, agent: Factory | None = None, evaluators: Sequence[Any] = ()
) -> Plan | Rescoring:
    """The same entrant on the run's own copy of its cases; or only the second pass, where that is all that is left."""
    info, settings = run.info, run.info.settings
    evaluators = evaluators or settings.evaluators
    cases = CaseSet(info.case_set, run.folder.cases())
    _needs_passing(run, "evaluators", any(map(in_code, evaluators)))
    grading = plan_grading(evaluators, settings.judge, settings.judge_endpoint, settings.criteria)
    if len(run.summary.case_ids) == run.total:
        return Rescoring(settings, info.task, cases, grading, run.folder)
    _needs_passing(run, "task", task is None and in_code(settings.task))
    _needs_passing(run, "agent", agent is None and in_code(settings.agent))
    plan = plan_again(settings, cases, preset_of(info.entrant), info.task_version, info.cases_hash, task, agent)
    return replace(plan, grading=grading, folder=run.folder)


def plan_again(
    settings: Settings,
    cases: CaseSet,
    preset: Preset,
    version: str,
    cases_hash: str,
    task: Task | None = None,
    agent: Factory | None = None,
) -> Plan:
    """A plan that was made before, or elsewhere, provided that its task and documents are still the same."""
    [task] = [task] if task else find_tasks(settings.task).values()
    subject = Subject.of(task, settings)
    if (subject.version, subject.bind(cases).hash) != (version, cases_hash):
        raise InputError(f"{task.name} is not as it was when this run began, so its scores would mix; start a new run.")
    return _plan(settings, subject, subject.bind(cases), Grading(), agent, preset)


def preset_of(entrant: Entrant) -> Preset:
    return Preset(
        model=entrant.model, revision=entrant.revision, endpoint=entrant.endpoint, precision=entrant.precision or "auto"
    )


def _needs_passing(run: Run, what: str, missing: bool) -> None:
    if missing:
        raise InputError(f"Run {run.id} had its {what} made in code; use toolboard.resume(..., {what}=...).")


def cases_of(task: Task, settings: Settings) -> CaseSet:
    chosen = settings.model_dump(include={"split", "limit", "seed", "columns", "lists"})
    return select_cases(task, file=settings.cases, logged=settings.model.startswith(LOG), **chosen)


def _cases(subject: Subject, settings: Settings, grading: Grading) -> CaseSet:
    task = subject.task
    cases = cases_of(task, settings)
    if not grading and (case := next((case for case in cases.cases if not is_gradable(task, case)), None)):
        raise InputError(
            f"Case {case.id} of {cases.label if settings.cases else task.name} ({case.question[:40]!r}) cannot be "
            "graded; "
            "give it a reference or a rule, or add an evaluator or a judge."
        )
    return subject.bind(cases)


def _plan(
    settings: Settings,
    subject: Subject,
    cases: CaseSet,
    grading: Grading,
    factory: Factory | None = None,
    preset: Preset | None = None,
) -> Plan:
    if preset is None:
        preset = (
            Preset(model=settings.model)
            if settings.model.startswith(LOG)
            else find_preset(settings.model, settings.endpoint)
        )
        if settings.precision != "auto":
            preset = preset.model_copy(update={"precision": settings.precision})
    if preset.needs_remote_code and not settings.trust_remote_code:
        raise remote_code_refusal(preset.model)
    if preset.endpoint and (settings.constrained or settings.thinking or preset.precision != "auto"):
        raise InputError("A server decides its own precision, grammar and thinking budget; leave those settings out.")
    solve, agent = _solver(settings, factory)
    variant = variant_of(settings) if subject.corpus else None
    return Plan(settings, preset, subject.task, subject.version, cases, solve, agent, grading, subject.corpus, variant)


def _solver(settings: Settings, factory: Factory | None) -> tuple[Solver, str | None]:
    """How to play an episode, and the name and hash of a user's agent."""
    if settings.model.startswith(LOG):
        return from_log, None
    if settings.strategy != "langchain":
        return SOLVERS[settings.strategy], None
    from toolboard.targets import langchain

    if not settings.agent:
        return partial(langchain.solve, trace=settings.trace), None
    file, _, name = settings.agent.removeprefix(IN_CODE).rpartition(":")
    source = source_of(factory) if factory else None
    factory = factory or import_function(settings.agent)
    version = fingerprint(read_text(Path(file)) if source is None else source)[:8]
    return partial(langchain.solve, factory=factory, trace=settings.trace), f"{name}@{version}"
