"""From what the user asked for to plans: one for every combination."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from toolboard.errors import InputError
from toolboard.llm.presets import find_preset
from toolboard.planning.chats import Chat
from toolboard.planning.conversations import check_conversations, plan_user
from toolboard.planning.documents import summariser_of
from toolboard.planning.entrants import AgentPlan, plan_entrant
from toolboard.planning.grading import plan_grading, with_judge_s_key
from toolboard.planning.plan import Plan
from toolboard.planning.sampling import without_idle_values
from toolboard.planning.settings import RETRIEVAL, make_settings, several
from toolboard.planning.subjects import Subject, cases_of, unread_state
from toolboard.records import LOG, Case, Image
from toolboard.records.fields import SETTINGS
from toolboard.records.images import images_in
from toolboard.targets.function import Function
from toolboard.targets.session import Target
from toolboard.tasks.registry import find_tasks
from toolboard.tasks.selection import CaseSet
from toolboard.tasks.task import Task
from toolboard.usercode.references import IN_CODE

MOST_PLANS = 500


def plan_sweep(options: Mapping[str, Any]) -> list[Plan]:
    """The keys are those of `Settings`; None means the default. Models vary slowest, so that each is loaded once."""
    given = _with_defaults(options)
    tasks: dict[str, Task] = {}
    for task in several(given.pop("task")):
        tasks |= {f"{IN_CODE}{task.name}": task} if isinstance(task, Task) else find_tasks(str(task))
    rows = given["cases"] if isinstance(given.get("cases"), list) else None
    axes = {name: several(given[name]) for name, each in SETTINGS.items() if each.option.repeats and name in given}
    plans: dict[object, Plan] = {}
    prepared: dict[object, tuple[Subject, CaseSet]] = {}
    entrants: dict[object, AgentPlan | Target] = {}
    grading = None
    for *values, reference in itertools.product(*axes.values(), tasks):
        chosen = {**given, **dict(zip(axes, values, strict=True)), "task": reference}
        settings = make_settings(chosen)
        if settings.precision != "auto" and settings.model and find_preset(settings.model, settings.endpoint).is_gguf:
            settings = make_settings({**chosen, "precision": None})  # which is for the checkpoints beside it
        if not settings.shots:  # so which examples makes no difference
            settings = settings.model_copy(update={"examples": None, "example_seed": 0})
        if grading is None:
            grading = plan_grading(given.get("evaluators"), settings.judge, settings.judge_endpoint, settings.criteria)
        about = reference, settings.retrieval  # which decides whether image files are among the documents
        if is_new := about not in prepared:
            subject = Subject.of(tasks[reference], settings)
            prepared[about] = subject, subject.check(cases_of(subject.task, settings, rows), bool(grading))
            check_conversations(subject.task, settings, prepared[about][1].cases)
            if not grading and (problem := unread_state(subject.task, settings, prepared[about][1].cases)):
                raise InputError(problem)
        # Without what only a task sees, so that a user's file is run once for all tasks.
        key = settings.model_copy(update={"task": "", **dict.fromkeys(() if settings.target else RETRIEVAL)})
        if (who := (key, settings.examples and reference)) not in entrants:  # examples are read by the task's schema
            agent, target = (_object(chosen.get(name)) for name in ("agent", "target"))
            entrants[who] = plan_entrant(settings, agent, target, schema=prepared[about][0].task.schema)
        entrant = entrants[who]
        plan = Plan(settings, *prepared[about], entrant, with_judge_s_key(grading, settings, entrant.info.endpoint))
        plan = replace(plan, user=plan_user(settings, plan.cases.cases, entrant.info.endpoint))
        if is_new:
            plan.check_documents()
        summariser_of(plan.variant, settings)  # which refuses a name that is no model's
        if isinstance(entrant, Function) and entrant.takes_text and any(images_in(plan.cases.cases)):
            raise InputError(
                f"{entrant.info.name} takes only text, and the cases have images; make it take a dict of inputs, "
                "which holds them."
            )
        # Settings that make no difference to a task would only repeat its run.
        plans[without_idle_values(key), reference, plan.variant] = plan
        if len(plans) > MOST_PLANS:
            raise InputError(f"The queue holds at most {MOST_PLANS} runs; choose fewer.")
    if "user" in given and not any(plan.user for plan in plans.values()):
        raise InputError(f"{SETTINGS['user'].title} has nobody to play: none of these cases has a user_goal.")
    return list(plans.values())


def plan_question(
    model: str,
    task: Task,
    question: str,
    options: Mapping[str, Any],
    chat: Chat | None = None,
    images: Sequence[Image] = (),
) -> Plan:
    if not question.strip():
        raise InputError("Type a question first.")
    settings = make_settings({**options, "model": model, "task": task.name})
    world = task.first_case.metadata if task.has_world_per_case and task.first_case else {}
    asked = {"role": "user", "content": question, "images": images}
    cases = CaseSet("playground", [Case(id="1", messages=[*(chat.messages if chat else ()), asked], metadata=world)])
    return Plan(settings, Subject.of(task, settings), cases, plan_entrant(settings), scored=False, chat=chat)


def _with_defaults(options: Mapping[str, Any]) -> dict[str, Any]:
    if unknown := options.keys() - SETTINGS.keys():
        raise InputError(f"There is no setting called {unknown.pop()}; help(toolboard.run) lists them all.")
    given = {name: value for name, value in options.items() if several(value) and not (name == "model" and value == "")}
    if "model" in given and "target" in given:
        raise InputError("A target of your own takes the place of a model; give one or the other.")
    if "name" in given and len(several(given.get("model") or given.get("target"))) > 1:
        raise InputError("A name is for one model or target; run them one at a time, each with its own.")
    if "cases" in given:
        given.setdefault("task", "qa")
        if "model" not in given and "target" not in given and not isinstance(given["cases"], list):
            given["model"] = f"{LOG}{Path(given['cases']).name}"
    if "task" not in given or not ("model" in given or "target" in given):
        raise InputError("Choose at least one model, or a target of your own, and one task or a file of cases.")
    return given


def _object(value: object) -> Any:
    """What was passed in code, and not named."""
    return None if isinstance(value, str | Path) else value
