"""What runs on a user's own cases or task learn from each other: their column, their version, and the newest keys."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from toolboard.records import fingerprint
from toolboard.records.identity import NO_KEY, label_name
from toolboard.store.format_1 import saw_the_same
from toolboard.store.run import Run
from toolboard.store.twins import with_twins_joined
from toolboard.usercode.references import in_code


def reconcile(runs: Sequence[Run]) -> list[Run]:
    """The same runs in the same order, some with another version, column or entrant."""
    by_task: dict[str, list[Run]] = defaultdict(list)
    for run in sorted((run for run in runs if not run.info.is_built_in), key=lambda run: run.info.created):
        by_task[run.info.task].append(run)
    changed: dict[Run, Run] = {}
    for peers in by_task.values():
        vouching = {(run.info.former_version, run.version): run for run in peers if run.info.material is not None}
        versions = {run: _version(run, list(vouching.values())) for run in peers}
        columns = _columns(peers, versions)
        changed |= {run: _relabelled(run, versions[run], columns[run]) for run in peers}
    return with_twins_joined(_with_logs_apart([changed.get(run, run) for run in runs]))


def share_keys(runs: Sequence[Run]) -> bool:
    """Within a column, a case is graded by its newest answer key. Returns whether any run's changed.

    Logs share a column whatever their files, and each file has its own keys: Tuesday's facts do not correct Monday's.
    """
    newest: dict[tuple[str, str, object], dict[str, tuple[str, Run]]] = defaultdict(dict)
    seen, changed = set(), False
    own = (run for run in runs if not run.info.is_built_in and not run.is_reference)
    for run in sorted(own, key=lambda run: -run.summary.keys_as_of):
        log = (run.info.settings.cases, run.entrant_id) if run.info.is_log else None
        column, summary = (run.column, run.version, log), run.summary
        if (column, summary.case_list, summary.key_list) in seen:
            continue
        keys, known = summary.keys, newest[column]
        sources = {known[case][1] for case, key in keys.items() if case in known and known[case][0] != key}
        for source in sorted(sources, key=lambda source: source.summary.keys_as_of):
            from toolboard.store.regrading import correct_keys  # which loads the tasks and the graders

            changed |= correct_keys(run.folder, source.folder.cases(), source.summary.keys_as_of)
        if not sources:
            seen.add((column, summary.case_list, summary.key_list))
        known |= {case: (key, run) for case, key in keys.items() if case not in known and key != NO_KEY}
    return changed


def _with_logs_apart(runs: list[Run]) -> list[Run]:
    """A log goes by its file's name. `a/answers.csv` and `b/answers.csv` are two, unless they were given one name."""
    logs = {run for run in runs if run.info.is_log and not run.info.entrant.name}
    files = Counter(entrant for entrant, _ in {(run.entrant_id, run.info.settings.cases) for run in logs})
    return [_with_its_path(run) if run in logs and files[run.entrant_id] > 1 else run for run in runs]


@lru_cache(maxsize=4096)
def _with_its_path(run: Run) -> Run:
    entrant = run.info.entrant.model_copy(update={"revision": fingerprint(run.info.settings.cases)})
    return replace(run, info=run.info.model_copy(update={"entrant": entrant}))


def _version(run: Run, newer: Sequence[Run]) -> str:
    if run.info.material is not None:
        return run.version
    return next(
        (each.version for each in newer if saw_the_same(run.info, run.folder.stored_cases(), each.info)), run.version
    )


def _columns(runs: Sequence[Run], versions: dict[Run, str]) -> dict[Run, str]:
    """A file of cases is a column. But a log is named after its answers, and a list that was made in code has no name,
    so each of those joins the column of the first such run that shares most of its questions."""
    columns, known = {run: run.column for run in runs}, dict[tuple[object, frozenset[str]], str]()
    for run in (run for run in runs if run.info.is_log or in_code(run.info.settings.cases)):
        kind, cases = (versions[run], _asked_for(run)), run.summary.cases
        alike = (column for (other, theirs), column in known.items() if other == kind and share_most(cases, theirs))
        columns[run] = known.setdefault((kind, cases), next(alike, run.column))
    return columns


@lru_cache(maxsize=4096)
def _asked_for(run: Run) -> str | None:
    """One list of texts may be labelled by `topic` and by `sentiment`, and those are two tests."""
    return None if run.info.is_log else label_name(run.folder.stored_cases())


def share_most(first: frozenset[str], second: frozenset[str]) -> bool:
    """Of the smaller set of cases."""
    return 2 * len(first & second) > min(len(first), len(second))


@lru_cache(maxsize=4096)
def _relabelled(run: Run, version: str, column: str) -> Run:
    return run if (version, column) == (run.version, run.column) else replace(run, version=version, column=column)
