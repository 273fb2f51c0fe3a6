"""Plans that go on with a stored run: finishing it, giving it more cases, or scoring it again."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from toolboard.errors import InputError
from toolboard.planning.conversations import plan_user
from toolboard.planning.entrants import AgentPlan, pinned_preset, plan_entrant
from toolboard.planning.grading import Grading, Rescoring, plan_grading, with_judge_s_key
from toolboard.planning.plan import Plan
from toolboard.planning.settings import make_settings, options_of
from toolboard.planning.subjects import Subject, cases_of
from toolboard.records import Case, RunInfo, Settings
from toolboard.records.fields import names_in
from toolboard.records.identity import case_hashes, set_hash
from toolboard.store.folder import RunFolder
from toolboard.store.format_1 import saw_the_same
from toolboard.store.regrading import known_scorer
from toolboard.store.run import Run
from toolboard.tasks.registry import find_tasks
from toolboard.tasks.selection import CaseSet
from toolboard.tasks.task import Task
from toolboard.text import counted
from toolboard.usercode.references import Reference, in_code


@dataclass(frozen=True)
class InCode:
    """What a run was given as objects, and so cannot find again by itself."""

    task: Task | None = None
    agent: Callable[..., Any] | None = None
    evaluators: Sequence[Any] = ()
    target: Any = None


def plan_resume(run: Run, passed: InCode = InCode()) -> Plan | Rescoring:
    """The same entrant on the run's own copy of its cases; or only the second pass, where that is all that is left."""
    if run.played:
        cases = CaseSet(run.info.case_set, run.folder.cases())
        return Rescoring(run.info.settings, run.info.task, cases, _own_grading(run, passed), run.folder)
    plan = plan_again(run, passed)
    began_in_format_1 = run.info.material is None
    return replace(plan, no_examples_of={case.question for case in plan.cases.cases} if began_in_format_1 else None)


def plan_resuming_all(runs: Iterable[Run]) -> tuple[list[Plan | Rescoring], list[str]]:
    """For every unfinished run that nothing is at work on, oldest first; and why each of the others cannot go on."""
    plans, refusals = [], []
    for run in sorted(runs, key=lambda run: run.info.created):
        if run.status == "incomplete" and not run.is_reference:
            try:
                plans.append(plan_resume(run))
            except InputError as error:
                refusals.append(f"Run {run.id} cannot go on. {error}")
    return plans, refusals


def plan_extension(run: Run, limit: int) -> Plan:
    """The run with the cases that `limit` would have given it, of which only the new ones are played."""
    info = run.info
    if info.is_rematch:
        raise InputError(
            f"Run {run.id} is a rematch, whose cases are fixed; extend one of the two original runs instead."
        )
    if info.held_out:
        raise InputError(f"Run {run.id} is the held-out test of a tuning, whose cases were fixed; start a new run.")
    if in_code(info.settings.cases):
        raise InputError(
            f"Run {run.id} got its cases from a Python list, so it cannot be extended; call evaluate() with a longer "
            "list. The two runs can then be compared on the cases that they share."
        )
    plan = plan_again(run, InCode())
    if info.material is None and not saw_the_same(info, run.folder.stored_cases(), plan.describe()):
        raise InputError(
            f"Run {run.id} cannot be extended, as its worked examples depended on its cases; start a new run."
        )
    settings = make_settings(options_of(info.settings) | {"limit": limit})
    wanted = plan.subject.check(cases_of(plan.task, settings), bool(plan.grading)).cases
    hashes = zip(case_hashes(wanted, info.family), wanted, strict=True)
    if not (new := [case for shown, case in hashes if shown not in run.summary.cases]):
        advice = "there are no more" if len(wanted) < limit else "give a higher limit"
        raise InputError(
            f"Run {run.id} has {counted(run.case_count)} already, and a limit of {limit} adds none; {advice}."
        )
    cases = replace(plan.cases, cases=[*plan.cases.cases, *_with_free_ids(new, plan.cases.cases)])
    return replace(plan, settings=settings, cases=cases, extends=True)


def plan_rescoring(run: Run, task: Task | None = None, **options: Any) -> Rescoring:
    """`options` are those of the Grading group. With no evaluator or judge among them, the run's own scorers, as they
    are now."""
    info, folder = run.info, run.changeable()
    if not info.began:
        raise InputError(f"Run {run.id} has not begun; resume it first.")
    given = {name: value for name, value in options.items() if value}
    own = not given.keys() & {"evaluators", "judge", "criteria"}
    if own:
        kept = info.settings.model_dump(include={"judge", "judge_endpoint", "judge_key_env", "criteria"})
        given = {**kept, "evaluators": [each for each in info.settings.evaluators if not in_code(each)], **given}
    # Trust in the entrant's code does not extend to a judge that is chosen later.
    checked = make_settings({"task": info.task, "grader": info.settings.grader, **given})
    changes = checked.model_dump(include=set(names_in("Grading")))
    settings = info.settings.model_copy(update=changes | {"trust_remote_code": False})
    grading = plan_grading(given.get("evaluators"), settings.judge, settings.judge_endpoint, settings.criteria)
    grading = with_judge_s_key(grading, settings, info.entrant.endpoint)
    rescoring = Rescoring(settings, info.task, CaseSet(info.case_set, folder.cases()), grading, folder)
    if not (own or "grader" in given or task):
        return rescoring
    return _with_scorer(rescoring, folder, info.model_copy(update={"settings": settings}), task)


def subject_again(settings: Settings, task: Task | None, version: str) -> Subject:
    """Provided that the model would be shown the same."""
    [task] = [task] if task else find_tasks(settings.task).values()
    subject = Subject.of(task, settings)
    if not subject.had_version(version):
        raise _changed(task.name)
    return subject


def _with_scorer(rescoring: Rescoring, folder: RunFolder, info: RunInfo, task: Task | None) -> Rescoring:
    """A user's task is loaded again if it can be, for its grader and its answer keys."""
    settings, known = info.settings, known_scorer(folder, info)
    needs_its_task = known is None or bool(known.code and not (known.grade or known.same_call))
    can_be_found = not in_code(settings.task) and Reference.parse(settings.task).path.exists()
    if not (task or can_be_found or (needs_its_task and not in_code(settings.task))):
        if needs_its_task and not rescoring.grading:
            raise InputError(f"Run {folder.id} had its task made in code; use toolboard.rescore(..., task=...).")
        return replace(rescoring, scorer=None if needs_its_task else known)
    [task] = [task] if task else find_tasks(settings.task).values()
    subject = Subject.of(task, settings)
    # In format 1 an edit to the grader changed the version too, so there it proves nothing.
    if info.material is not None and (subject.version, subject.material) != (info.task_version, info.material):
        if not rescoring.grading:
            raise _changed(task.name)
        return rescoring
    return replace(rescoring, scorer=subject.scorer, keys=() if settings.cases else task.cases)


def plan_again(run: Run, passed: InCode) -> Plan:
    info, settings = run.info, run.info.settings
    for what in ("task", "agent", "target"):
        _needs_passing(run, what, getattr(passed, what) is None and in_code(getattr(settings, what)))
    subject = subject_again(settings, passed.task, info.task_version)
    same_material = set_hash(subject.material, run.folder.stored_cases()) == info.cases_hash
    if not (subject.material == info.material or same_material):
        raise _changed(info.task)
    preset = pinned_preset(settings, info.entrant) if info.began else None
    entrant = plan_entrant(settings, passed.agent, passed.target, preset, subject.task.schema)
    if isinstance(entrant, AgentPlan) and entrant.formerly == info.entrant.agent:  # it began in format 1
        entrant = replace(entrant, own_agent=entrant.formerly)
    if isinstance(entrant, AgentPlan) and info.began:  # as stored: on the board it may have joined its twin
        entrant = replace(entrant, began_with=run.folder.info().entrant.prompt_revision)
    cases = CaseSet(info.case_set, run.folder.cases(), subject.material)
    user = plan_user(settings, cases.cases, entrant.info.endpoint, info.user if info.began else None)
    plan = Plan(settings, subject, cases, entrant, _own_grading(run, passed), folder=run.folder, user=user)
    plan = replace(plan, choice=info.choice)
    if info.began and settings.target and info.entrant != plan.describe().entrant:
        raise InputError(f"The target has changed since run {run.id} began; start a new run.")
    if info.began and info.entrant.examples != plan.describe().entrant.examples:
        raise InputError(f"The file of examples has changed since run {run.id} began; start a new run.")
    return plan


def _own_grading(run: Run, passed: InCode) -> Grading:
    settings = run.info.settings
    evaluators = passed.evaluators or settings.evaluators
    _needs_passing(run, "evaluators", any(map(in_code, evaluators)))
    grading = plan_grading(evaluators, settings.judge, settings.judge_endpoint, settings.criteria)
    return with_judge_s_key(grading, settings, run.info.entrant.endpoint)


def _with_free_ids(new: Sequence[Case], old: Sequence[Case]) -> list[Case]:
    """Rows that are numbered by their place may have moved since."""
    taken, named = {case.id for case in old}, []
    for case in new:
        name = case.id
        while name in taken:
            name += "+"
        taken.add(name)
        named.append(case.model_copy(update={"id": name}))
    return named


def _changed(task: str) -> InputError:
    return InputError(
        f"{task} has changed since this run began, so new episodes would not match its old ones; start a new run."
    )


def _needs_passing(run: Run, what: str, missing: bool) -> None:
    if missing:
        raise InputError(f"Run {run.id} had its {what} made in code; use toolboard.resume(..., {what}=...).")
