"""The second pass: evaluators and a judge look at saved episodes.

Each opinion is on disk as soon as it is given, and one that is there already is not asked for again. So the pass can
be interrupted and repeated.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from threading import Event
from typing import Any

from toolboard.errors import InputError
from toolboard.llm.chat import ChatModel
from toolboard.llm.presets import Preset, check_url, find_preset
from toolboard.records import Case, Episode, JudgeReport, Opinion, Settings, fingerprint
from toolboard.runs.folder import RunFolder
from toolboard.runs.results import Run
from toolboard.runs.settings import in_code, several
from toolboard.scoring.calibration import calibrate
from toolboard.scoring.evaluators import Evaluator
from toolboard.scoring.judge import Criterion, Judge, find_criterion, material_of
from toolboard.tasks.selection import CaseSet
from toolboard.threads import side_by_side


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


def grade(
    folder: RunFolder, grading: Grading, model: ChatModel | None, report: Callable[[str], None], cancel: Event
) -> list[str]:
    """Returns warnings."""
    warnings = []
    with folder.locked():
        cases = {case.id: case for case in folder.cases()}
        for evaluator in grading.evaluators:
            faults: list[str] = []
            pairs = [(cases[each.case_id], each) for each in _unseen(folder, evaluator.name, evaluator.version)]
            for count, opinion in enumerate(side_by_side(evaluator, pairs, 1, cancel), 1):
                folder.append(opinion)
                report(f"Evaluator {evaluator.name}: {count} of {len(pairs)}")
                faults += opinion.explanations.values() if opinion.failed else ()
            warnings += [f"{evaluator.name} left {len(faults)} episodes ungraded. {faults[0]}"] if faults else []
        if model:
            model.prepare(uses_tools=False)
            for criterion in grading.criteria:
                _judge(folder, cases, Judge(model, cancel), criterion, report)
        folder.write_info(folder.info().model_copy(update={"awaits_grading": False}))
    return warnings


def _unseen(folder: RunFolder, source: str, version: str) -> Iterator[Episode]:
    seen = folder.opinions()
    for episode in folder.episode_lines():
        opinion = seen.get(episode.key, {}).get(source)
        if episode.outcome != "error" and (opinion is None or opinion.failed or opinion.version != version):
            yield episode


def _judge(
    folder: RunFolder, cases: dict[str, Case], judge: Judge, criterion: Criterion, report: Callable[[str], None]
) -> None:
    who, info = judge.model.info, folder.info()
    version = fingerprint([who.name, who.revision, who.endpoint, who.precision, criterion.question])
    measured: JudgeReport | None = info.judges.get(criterion.key)
    if measured is None or measured.version != version:
        report(f"Trying the judge on known answers: {criterion.name}")
        measured = calibrate(judge, criterion, list(cases.values()))
        measured = measured.model_copy(update={"version": version, "judged_itself": who.name == info.entrant.model})
        folder.write_info(info.model_copy(update={"judges": {**info.judges, criterion.key: measured}}))

    def opinion_of(episode: Episode) -> Opinion:
        scores = judge(criterion, material_of(cases[episode.case_id], episode))
        return Opinion(
            case_id=episode.case_id,
            trial=episode.trial,
            source=criterion.key,
            version=version,
            scores={name: score.value for name, score in scores.items()},
            explanations={name: score.explanation for name, score in scores.items()},
        )

    episodes = list(_unseen(folder, criterion.key, version))
    for count, opinion in enumerate(side_by_side(opinion_of, episodes, who.concurrency, judge.cancel), 1):
        folder.append(opinion)
        report(f"Judging {criterion.name}: {count} of {len(episodes)}")
