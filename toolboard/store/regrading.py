"""Grades stored episodes again, when their task's scorer or an answer key has changed. No model is asked anything.

Our own rules do so by themselves, as a run is opened. A user's grading code waits until they ask for a run.
"""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from toolboard.errors import ToolboardError, describe
from toolboard.records import Case, Episode, Grader, RunInfo, Settings, StoredScorer, ToolSpec
from toolboard.records.identity import NO_KEY, case_hashes, key_hash, with_key_of
from toolboard.scoring.grading import as_stored, graded, graded_by, scorer_of
from toolboard.scoring.task_scorer import TaskScorer
from toolboard.store.folder import GRADE, RunFolder
from toolboard.store.format_1 import BUILT_IN
from toolboard.targets.replies import READING_REVISION, answer_in, parse_reply
from toolboard.tasks.registry import registry
from toolboard.tasks.selection import player_of, select_cases
from toolboard.tasks.task import Task


def grader_of(settings: Settings) -> Grader:
    """The cases of the built-in tasks are made to be graded by rule."""
    return "rules" if settings.task in registry and not settings.cases else settings.grader


def built_in_task(info: RunInfo) -> Task | None:
    """Unless the user brought a schema, documents or MCP servers, which make another task of it."""
    settings = info.settings
    return None if settings.output_schema or settings.documents or settings.mcp else registry.get(settings.task)


def known_scorer(folder: RunFolder, info: RunInfo) -> TaskScorer | None:
    """The scorer that the run should have, as far as that is known without loading a user's code."""
    if task := built_in_task(info):
        return scorer_of(task, grader_of(info.settings))
    stored = folder.regraded().scorer or info.scorer
    if stored is None and info.task_version in BUILT_IN and info.settings.documents:
        stored = StoredScorer()
    if stored is None:
        return None
    return TaskScorer(info.family, stored.output_schema, code=stored.code, grader=info.settings.grader)


def regrade_if_free(folder: RunFolder, scorer: TaskScorer) -> None:
    lacks_its_code = scorer.code and not (scorer.grade or scorer.same_call)
    if not lacks_its_code:
        with contextlib.suppress(ToolboardError):  # the summary then says that its scores are outdated
            regrade(folder, scorer, download=False)


def regrade(
    folder: RunFolder, scorer: TaskScorer, report: Callable[[str], None] = lambda message: None, download: bool = True
) -> None:
    """All the episodes that need it, or none. Raises `ToolboardError`."""
    cases = {case.id: case for case in folder.cases()}
    stamps = {name: graded_by(scorer, case) for name, case in cases.items()}

    def is_outdated(episode: Episode) -> bool:
        return episode.outcome != "error" and episode.graded_by != stamps[episode.case_id]

    if not (outdated := {each.case_id for each in folder.graded_lines() if is_outdated(each)}):
        return
    scorer.prepare([cases[name] for name in outdated], report, download)
    grades = {}
    for episode in filter(is_outdated, folder.graded_lines()):
        report(f"Grading run {folder.id} again")
        try:
            again = graded(scorer, cases[episode.case_id], episode)
        except (Exception, SystemExit) as error:
            raise ToolboardError(f"Case {episode.case_id} could not be graded again: {describe(error)}") from error
        grades[f"{episode.trial}/{episode.case_id}"] = again.model_dump(include=GRADE)
    before = folder.regraded()
    folder.write_regraded(before.model_copy(update={"grades": before.grades | grades, "scorer": as_stored(scorer)}))


def correct_keys(folder: RunFolder, newer: Sequence[Case], as_of: float = 0) -> bool:
    """Gives each case the answer key of the newer case that asks the same. Returns whether any changed."""
    family, cases = folder.info().family, folder.cases()
    before, after = _by_question(cases, family), _by_question(newer, family)
    corrected = {}
    for shown in before.keys() & after.keys():
        # Rows that ask the same may have keys of their own, and deleting or moving one corrects no other.
        old, new = [], list(after[shown])
        for case in before[shown]:
            same = next((each for each in new if with_key_of(case, each) == case), None)
            if same:
                new.remove(same)
            else:
                old.append(case)
        for case, source in zip(old, new, strict=False):
            if key_hash(source) != NO_KEY:
                corrected[case.id] = with_key_of(case, source)
    if corrected:
        stored = folder.regraded()
        changes = {"cases": stored.cases | corrected, "keys_as_of": max(as_of, stored.keys_as_of)}
        folder.write_regraded(stored.model_copy(update=changes))
    return bool(corrected)


def _by_question(cases: Sequence[Case], family: str) -> dict[str, list[Case]]:
    alike = defaultdict(list)
    for case in cases:
        alike[case_hashes([case], family)[0]].append(case)
    return alike


def follow_source(folder: RunFolder, info: RunInfo) -> set[str]:
    """Takes up the keys of a built-in task's classic cases, or of the run's file if that was saved since.

    Returns the hashes of the run's cases that its file no longer has.
    """
    settings, task = info.settings, built_in_task(info)
    if task and info.is_built_in and info.case_set == "classic":
        correct_keys(folder, task.cases)
    elif settings.cases and Path(settings.cases).is_absolute() and (scorer := known_scorer(folder, info)):
        with contextlib.suppress(ToolboardError, OSError):  # it is gone, or half edited
            saved = Path(settings.cases).stat().st_mtime
            if saved > info.created.timestamp() and (task or not scorer.code):
                reader = task or Task(name=info.task, output_schema=scorer.schema)
                newer = select_cases(
                    reader,
                    file=settings.cases,
                    player=player_of(settings, info.family),
                    columns=settings.columns,
                    lists=settings.lists,
                )
                if saved > folder.regraded().keys_as_of:
                    correct_keys(folder, newer.cases, saved)
                return set(case_hashes(folder.stored_cases(), info.family)) - set(case_hashes(newer.cases, info.family))
    return set()


def is_read_differently(info: RunInfo, case: Case, episode: Episode) -> bool:
    """Whether today's reader would take a stored answer for something else. Only playing again can mend that."""
    if info.reading_revision == READING_REVISION or episode.output is None or not episode.steps:
        return False
    text = episode.steps[-1].text
    if info.is_log:
        return answer_in(text)[1] != episode.output.strip()
    if info.family != "tool use" or info.entrant.agent:
        return False
    names = {*(case.expected_steps or ()), *(call.name for call in episode.calls if call.ok)}
    tools = case.tools or [ToolSpec(name=name) for name in names]
    return parse_reply(text, tools, info.entrant.strategy).final is None
