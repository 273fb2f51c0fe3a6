"""Which evaluators and which judge look at a run's episodes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from toolboard.errors import InputError
from toolboard.llm.keys import as_judge
from toolboard.llm.presets import Preset, check_url, find_preset
from toolboard.planning.settings import several
from toolboard.records import Case, Settings
from toolboard.scoring.evaluators import Evaluator
from toolboard.scoring.judge import Criterion, find_criterion
from toolboard.scoring.task_scorer import TaskScorer
from toolboard.store.folder import RunFolder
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
    """Work for the queue that plays nothing."""

    settings: Settings
    title: str
    cases: CaseSet
    grading: Grading
    folder: RunFolder
    scorer: TaskScorer | None = None
    """To grade the stored episodes again with."""
    keys: Sequence[Case] = ()
    """The task's cases as they are now."""
    scored: bool = True


def plan_grading(evaluators: Any, judge: str | None, endpoint: str | None, criteria: Any) -> Grading:
    if (criteria or endpoint) and not judge:
        raise InputError("A criterion or a judge's endpoint needs a judge; name one with --judge.")
    loaded: list[Evaluator] = []
    seen: Counter[str] = Counter()
    for source in several(evaluators):
        evaluator = Evaluator.load(source)
        seen[evaluator.name] += 1
        if seen[evaluator.name] > 1 and not isinstance(source, str):  # lambdas, or functions from one factory
            evaluator = replace(evaluator, name=f"{evaluator.name} {seen[evaluator.name]}")
        loaded.append(evaluator)
    names = [each.name for each in loaded]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"Two evaluators are called {twice}; rename one.")
    if not judge:
        return Grading(loaded)
    preset = find_preset(judge, endpoint and check_url(endpoint))
    return Grading(loaded, preset, [find_criterion(each) for each in several(criteria) or ["correctness"]])


def with_judge_s_key(grading: Grading, settings: Settings, entrant_endpoint: str | None) -> Grading:
    return replace(grading, judge=grading.judge and as_judge(grading.judge, settings.judge_key_env, entrant_endpoint))
