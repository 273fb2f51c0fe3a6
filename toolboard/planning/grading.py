"""Which evaluators and which judge look at a run's episodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from toolboard.errors import InputError
from toolboard.llm.presets import Preset, check_url, find_preset
from toolboard.planning.settings import in_code, several
from toolboard.records import Settings
from toolboard.scoring.evaluators import Evaluator
from toolboard.scoring.judge import Criterion, find_criterion
from toolboard.store.folder import RunFolder
from toolboard.store.results import Run
from toolboard.tasks.selection import CaseSet


@dataclass(frozen=True)
class Grading:
    evaluators: Sequence[Evaluator] = ()
    judge: Preset | None = None
    criteria: Sequence[Criterion] = ()

    def __bool__(self) -> bool:
        return bool(self.evaluators or self.judge)


@dataclass(frozen=True)
class Rescoring:
    """Work for the queue that is only a second pass."""

    settings: Settings
    title: str
    cases: CaseSet
    grading: Grading
    folder: RunFolder
    scored: bool = True


def plan_grading(evaluators: Any, judge: str | None, endpoint: str | None, criteria: Any) -> Grading:
    if (criteria or endpoint) and not judge:
        raise InputError("A criterion or a judge's endpoint needs a judge; add --judge MODEL.")
    loaded = [Evaluator.load(each) for each in several(evaluators)]
    names = [each.name for each in loaded]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"Two evaluators are called {twice}; rename one.")
    if not judge:
        return Grading(loaded)
    preset = find_preset(judge, endpoint and check_url(endpoint))
    return Grading(loaded, preset, [find_criterion(each) for each in several(criteria) or ["correctness"]])


def plan_rescoring(run: Run, evaluators: Any, judge: str | None, endpoint: str | None, criteria: Any) -> Rescoring:
    """With nothing given, the run's own evaluators and judge, which may have been mended since."""
    settings = run.info.settings
    if not (evaluators or judge or criteria):
        evaluators = [each for each in settings.evaluators if not in_code(each)]
        judge, endpoint, criteria = settings.judge, settings.judge_endpoint, settings.criteria
    if not (grading := plan_grading(evaluators, judge, endpoint, criteria)):
        raise InputError("There is nothing to rescore with; give an --evaluator or a --judge.")
    # Trust in the entrant's code does not extend to a judge that is chosen later.
    untrusted = settings.model_copy(update={"trust_remote_code": False})
    return Rescoring(
        untrusted, run.info.task, CaseSet(run.info.case_set, run.folder.cases()), grading, run.changeable()
    )
