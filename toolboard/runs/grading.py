"""The second pass: evaluators and a judge look at saved episodes.

Each opinion is on disk as soon as it is given, and one that is there already is not asked for again. So the pass can
be interrupted and repeated.
"""

from collections.abc import Callable, Iterator
from threading import Event

from toolboard.llm.chat import ChatModel
from toolboard.planning.grading import Grading
from toolboard.records import Case, Episode, JudgeReport, ScoreSheet, fingerprint
from toolboard.scoring.calibration import calibrate
from toolboard.scoring.judge import Criterion, Judge, material_of
from toolboard.store.folder import RunFolder
from toolboard.threads import side_by_side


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

    def opinion_of(episode: Episode) -> ScoreSheet:
        scores = judge(criterion, material_of(cases[episode.case_id], episode))
        return ScoreSheet(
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
