"""Scoring stored episodes: by the task's scorer again, by evaluators, and by a judge.

Each score sheet is on disk as soon as it is given, and one that is there already is not asked for again. So a pass can
be interrupted and repeated.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from threading import Event

from toolboard.errors import ToolboardError
from toolboard.llm.chat import ChatModel
from toolboard.planning.grading import Rescoring
from toolboard.planning.plan import Plan
from toolboard.records import Case, Episode, ScorerPass, ScoreSheet, fingerprint
from toolboard.records.identity import key_hash
from toolboard.records.images import images_in
from toolboard.scoring.calibration import calibrate
from toolboard.scoring.evaluators import Evaluator
from toolboard.scoring.judge import Criterion, Judge, images_of, material_of
from toolboard.store.folder import RunFolder
from toolboard.store.regrading import correct_keys, regrade
from toolboard.store.results import Results
from toolboard.text import counted
from toolboard.threads import side_by_side

Report = Callable[[str], None]
Pair = tuple[Case, Episode]

_NO_JUDGE = {"judge": None, "judge_endpoint": None, "judge_key_env": None, "criteria": ()}


def regrade_with_peers(folder: RunFolder, plan: Plan | Rescoring, results: Results, report: Report) -> list[str]:
    """While a user's grader is loaded, it grades every run that shares a column with this one. Returns warnings."""
    scorer = plan.subject.scorer if isinstance(plan, Plan) else plan.scorer
    if scorer is None:
        return []
    if isinstance(plan, Rescoring):
        with folder.locked():
            info = folder.info()
            folder.update_info(settings=info.settings.model_copy(update={"grader": plan.settings.grader}))
        correct_keys(folder, plan.keys, time.time())
    if plan.folder:
        regrade(folder, scorer, report)
    if folder.info().is_built_in or folder.path.parent != results.path:
        return []
    warnings, run = [], results.find(folder.id)
    for peer in results.scan()[0]:
        in_column = (peer.column, peer.version) == (run.column, run.version)
        if in_column and (peer.summary.outdated or peer.summary.graded_by.keys() != run.summary.graded_by.keys()):
            try:
                regrade(peer.folder, replace(scorer, grader=peer.info.settings.grader), report)
            except ToolboardError as error:
                warnings.append(f"Run {peer.id} keeps its earlier scores. {error}")
    return warnings


def apply_evaluators(folder: RunFolder, evaluators: Sequence[Evaluator], report: Report, cancel: Event) -> list[str]:
    """Returns warnings."""
    warnings = []
    for evaluator in evaluators:
        with folder.locked():
            scorer = ScorerPass(source=evaluator.name, version=evaluator.version)
            failed = _go_over(folder, scorer, evaluator, 1, report, cancel)
        if failed:
            cause = failed[0].explanations[evaluator.name]
            warnings.append(f"{evaluator.name} left {counted(len(failed), 'episode')} ungraded. {cause}")
    return warnings


def apply_judge(
    folder: RunFolder, model: ChatModel, plan: Plan | Rescoring, report: Report, cancel: Event
) -> list[str]:
    """Returns warnings."""
    notes = [f"The judge: {note}" for note in model.prepare(uses_tools=False)]
    if (on_words := [each.name for each in plan.grading.criteria if not each.needs_images]) and has_images(folder):
        notes.append(f"The judge is not shown the images for {', '.join(on_words)}, where it goes by the words.")
    with folder.locked():
        folder.update_info(notes=list(dict.fromkeys([*folder.info().notes, *notes])))
        for criterion in plan.grading.criteria:
            _judge(folder, Judge(model, cancel), criterion, report)
        info = folder.info()
        own, used = info.settings, plan.settings
        if info.unfinished and (own.judge, own.judge_endpoint) != (used.judge, used.judge_endpoint):
            own = own.model_copy(update=_NO_JUDGE)  # its own could not be used, and must not be tried for ever
        folder.update_info(unfinished=[], settings=own)
    return notes


def has_images(folder: RunFolder) -> bool:
    return any(images_in([folder.cases(), list(folder.read(Episode))]))


def conclude(folder: RunFolder, left_undone: str | None = None) -> None:
    """The run no longer waits for its own evaluators and judge."""
    with folder.locked():
        if folder.info().awaits_grading:
            folder.update_info(awaits_grading=False, unfinished=[left_undone] if left_undone else [])


def _judge(folder: RunFolder, judge: Judge, criterion: Criterion, report: Report) -> None:
    who = judge.model.info
    version = fingerprint([who.name, who.revision, who.endpoint, who.precision, criterion.question])
    earlier = (each.judge for each in folder.sheets().passes if (each.source, each.version) == (criterion.key, version))
    if (measured := next(earlier, None)) is None:
        report(f"Trying the judge on known answers: {criterion.name}")
        judged_itself = who.name == folder.info().entrant.model
        measured = calibrate(judge, criterion, folder.cases())
        measured = measured.model_copy(update={"version": version, "judged_itself": judged_itself})

    def sheet_of(pair: Pair) -> ScoreSheet:
        scores = judge(criterion, material_of(*pair), images_of(*pair))
        return ScoreSheet(
            case_id=pair[1].case_id,
            trial=pair[1].trial,
            source=criterion.key,
            version=version,
            scores={name: score.value for name, score in scores.items()},
            explanations={name: score.explanation for name, score in scores.items()},
        )

    scorer = ScorerPass(source=criterion.key, version=version, judge=measured)
    _go_over(folder, scorer, sheet_of, who.concurrency, report, judge.cancel)
    folder.update_info(judges=folder.sheets().judges)


def _go_over(
    folder: RunFolder,
    scorer: ScorerPass,
    score: Callable[[Pair], ScoreSheet],
    threads: int,
    report: Report,
    cancel: Event,
) -> list[ScoreSheet]:
    """One scorer's pass over the episodes that it has not seen, on record as unfinished until its end.

    Returns the sheets that it failed to fill in.
    """
    sheets, cases = folder.sheets(), {case.id: case for case in folder.cases()}
    seen = sheets.of(scorer.source, scorer.version)
    others = [each for each in sheets.passes if (each.source, each.version) != (scorer.source, scorer.version)]
    folder.update_info(passes=[*others, scorer])
    pairs = [
        (cases[episode.case_id], episode)
        for episode in folder.read(Episode)
        if episode.outcome != "error" and (episode.key not in seen or seen[episode.key].failed)
    ]
    failed = []
    for count, sheet in enumerate(side_by_side(score, pairs, threads, cancel), 1):
        folder.append(sheet.model_copy(update={"key": key_hash(cases[sheet.case_id])}))
        failed += [sheet] if sheet.failed else []
        report(f"Scoring {scorer.source}: {count} of {len(pairs)}")
    folder.update_info(passes=[*others, scorer.model_copy(update={"finished": True})])
    return failed
