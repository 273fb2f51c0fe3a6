"""From what the user asked for to a plan. Everything that can be refused without loading the model is refused here."""

import inspect
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from toolboard.agents.briefing import PROMPT_REVISION
from toolboard.agents.player import SOLVERS, Solver
from toolboard.errors import InputError, ToolboardError, describe
from toolboard.files import import_function, read_text
from toolboard.llm.chat import ModelInfo
from toolboard.llm.presets import Preset, check_url, find_preset, remote_code_refusal
from toolboard.records import Case, Entrant, Settings, fingerprint
from toolboard.runs.folder import RunFolder
from toolboard.runs.results import Run
from toolboard.scoring.metrics import check_gradable
from toolboard.tasks.registry import find_tasks, registry
from toolboard.tasks.selection import CaseSet, select_cases
from toolboard.tasks.task import Task
from toolboard.tasks.versions import task_version

TRIAL_TEMPERATURE = 0.7
SWEPT = ("model", "precision", "strategy", "shots", "system_prompt")
"""With `task`, the settings that take several values. Models come first, so each is loaded once."""

IN_CODE = "<in code>"


@dataclass(frozen=True)
class Plan:
    settings: Settings
    preset: Preset
    task: Task
    task_version: str
    cases: CaseSet
    solve: Solver
    agent: str | None = None
    folder: RunFolder | None = None
    """The run to go on with."""
    scored: bool = True
    """A playground's question is neither scored nor stored."""

    def entrant(self, model: ModelInfo) -> Entrant:
        settings = self.settings
        default_temperature = TRIAL_TEMPERATURE if settings.trials > 1 else 0
        return Entrant(
            model=model.name,
            revision=model.revision,
            endpoint=model.endpoint,
            precision=model.precision,
            agent=self.agent,
            temperature=default_temperature if settings.temperature is None else settings.temperature,
            prompt_revision=PROMPT_REVISION,
            **settings.model_dump(
                include={"strategy", "system_prompt", "shots", "constrained", "thinking", "max_tokens", "max_steps"}
            ),
        )


def plan_sweep(options: Mapping[str, Any]) -> list[Plan]:
    """A plan for every combination. The keys are those of `Settings`; None means the default."""
    given = {key: value for key, value in options.items() if value is not None and value != []}
    if unknown := given.keys() - Settings.model_fields.keys():
        raise InputError(f"There is no setting called {unknown.pop()}; see docs/cli.md.")
    tasks: dict[str, Task] = {}
    for task in _several(given.pop("task", [])):
        tasks |= {f"{IN_CODE}{task.name}": task} if isinstance(task, Task) else find_tasks(str(task))
    if not tasks or "model" not in given:
        raise InputError("Choose at least one model and one task.")
    factory = given.pop("agent") if callable(given.get("agent")) else None
    axes = {key: _several(given[key]) for key in SWEPT if key in given}
    plans, case_sets = {}, dict[str, CaseSet]()
    for *values, reference in itertools.product(*axes.values(), tasks):
        chosen = {**given, **dict(zip(axes, values, strict=True)), "task": reference}
        settings = _settings({**chosen, "agent": f"{IN_CODE}{factory.__name__}"} if factory else chosen)
        if reference not in case_sets:
            case_sets[reference] = _cases(tasks[reference], settings)
        plans[settings] = _plan(settings, tasks[reference], case_sets[reference], factory)
    return list(plans.values())


def plan_question(model: str, task: Task, question: str, options: Mapping[str, Any]) -> Plan:
    if not question.strip():
        raise InputError("Type a question first.")
    settings = _settings({**options, "model": model, "task": task.name})
    return replace(_plan(settings, task, CaseSet("playground", [Case(id="1", question=question)])), scored=False)


def plan_resume(run: Run, task: Task | None = None, agent: Callable[..., Any] | None = None) -> Plan:
    """The same entrant on the run's own copy of its cases."""
    info, entrant = run.info, run.info.entrant
    if task is None and info.settings.task.startswith(IN_CODE):
        raise InputError(f"The task of run {run.id} was made in code; pass it to toolboard.resume(..., task=...).")
    if agent is None and (info.settings.agent or "").startswith(IN_CODE):
        raise InputError(f"The agent of run {run.id} was made in code; pass it to toolboard.resume(..., agent=...).")
    [task] = [task] if task else find_tasks(info.settings.task).values()
    preset = Preset(
        model=entrant.model, revision=entrant.revision, endpoint=entrant.endpoint, precision=entrant.precision or "auto"
    )
    plan = _plan(info.settings, task, CaseSet(info.case_set, run.folder.cases()), agent, preset)
    if plan.task_version != info.task_version or len(plan.cases.cases) != info.case_count:
        raise InputError(f"{info.task} has changed since run {run.id} began, so its scores would mix; start a new run.")
    return replace(plan, folder=run.folder)


def _several(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _settings(values: dict[str, Any]) -> Settings:
    values = {key: str(value) if isinstance(value, Path) else value for key, value in values.items()}
    if agent := values.get("agent"):
        if values.setdefault("strategy", "langchain") != "langchain":
            raise InputError("An agent of your own runs under the langchain strategy; leave --strategy out.")
        file, _, name = agent.rpartition(":")
        values["agent"] = f"{Path(file).expanduser().resolve()}:{name}" if file.endswith(".py") else agent
        values.setdefault("shots", 0)
    if values.get("endpoint"):
        values["endpoint"] = check_url(values["endpoint"])
    if isinstance(values.get("system_prompt"), str):
        values["system_prompt"] = values["system_prompt"].strip() or None
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise InputError(f"A setting is out of range ({describe(error)}).") from error


def _cases(task: Task, settings: Settings) -> CaseSet:
    cases = select_cases(task, settings.split, settings.cases, settings.limit, settings.seed)
    for case in cases.cases:
        check_gradable(task, case)
    return cases


def _plan(
    settings: Settings,
    task: Task,
    cases: CaseSet,
    factory: Callable[..., Any] | None = None,
    preset: Preset | None = None,
) -> Plan:
    if preset is None:
        preset = find_preset(settings.model, settings.endpoint)
        if settings.precision != "auto":
            preset = preset.model_copy(update={"precision": settings.precision})
    if preset.needs_remote_code and not settings.trust_remote_code:
        raise remote_code_refusal(preset.model)
    if preset.endpoint and (settings.constrained or settings.thinking or preset.precision != "auto"):
        raise InputError("A server decides its own precision, grammar and thinking budget; leave those settings out.")
    try:
        version = task_version(task)
    except ToolboardError:
        raise
    except Exception as error:
        raise InputError(f"The tools of {task.name} could not be made ({describe(error)}).") from error
    if settings.task not in registry and task.name in registry and version != task_version(registry[task.name]):
        raise InputError(f"A built-in task is already called {task.name}; give yours another name.")
    return Plan(settings, preset, task, version, cases, *_solver(settings, factory))


def _solver(settings: Settings, factory: Callable[..., Any] | None) -> tuple[Solver, str | None]:
    """How to play an episode, and the name and hash of a user's agent."""
    if settings.strategy != "langchain":
        return SOLVERS[settings.strategy], None
    from toolboard.agents import langchain

    if factory:
        try:
            source = inspect.getsource(factory)
        except (OSError, TypeError):
            source = repr(factory)
    elif settings.agent:
        factory, source = import_function(settings.agent), read_text(Path(settings.agent.rpartition(":")[0]))
    else:
        return partial(langchain.solve, trace=settings.trace), None
    return partial(langchain.solve, factory=factory, trace=settings.trace), f"{factory.__name__}@{fingerprint(source)[:8]}"
