"""Which runs may be compared: those on the same version of a task and the same cases."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from toolboard.store.results import Run


@dataclass(frozen=True)
class CaseGroup:
    """The runs of one column on one set of cases, newest first."""

    key: str
    label: str
    runs: list[Run]

    def run_of(self, entrant_id: str) -> Run | None:
        """The newest complete run, never the best; failing that, the newest."""
        return self._counted.get(entrant_id)

    @cached_property
    def _counted(self) -> dict[str, Run]:
        last_counts = sorted(filter(is_default_variant, reversed(self.runs)), key=lambda run: run.complete)
        return {run.entrant_id: run for run in last_counts}


def group_key(run: Run) -> str:
    return f"{run.info.column}/{run.info.task_version}/{run.info.cases_hash}"


def is_default_variant(run: Run) -> bool:
    return run.info.variant is None or not run.info.variant.given()


def case_groups(runs: Sequence[Run]) -> dict[str, list[CaseGroup]]:
    """For each column, its sets of cases with the default first. `runs` come newest first."""
    found: dict[str, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        found[run.info.column][group_key(run)].append(run)
    return {column: _ordered(found[column]) for column in sorted(found)}


def _ordered(groups: dict[str, list[Run]]) -> list[CaseGroup]:
    """The newest version; then no quick look at cases that were run in full; then the most entrants and cases.

    Cases that only reference runs had come after the user's own, unless they cover all the user's entrants.
    """
    complete = {key: {run.entrant_id for run in runs if run.complete} for key, runs in groups.items()}
    first = {key: runs[0].info for key, runs in groups.items()}
    own = {
        key: {run.entrant_id for run in runs if run.complete and not run.is_reference} for key, runs in groups.items()
    }
    counts = {key: bool(own[key] or (complete[key] and complete[key] >= set().union(*own.values()))) for key in groups}
    newest = next((first[key] for key in groups if counts[key]), next(iter(first.values())))
    fullest: dict[tuple[str, str], int] = defaultdict(int)
    for key, info in first.items():
        if counts[key]:
            fullest[info.task_version, info.case_set] = max(fullest[info.task_version, info.case_set], info.case_count)

    def merit(key: str) -> tuple[object, ...]:
        info = first[key]
        full = info.case_count >= fullest[info.task_version, info.case_set]
        return counts[key], info.task_version == newest.task_version, full, len(complete[key]), info.case_count

    def label(key: str) -> str:
        info = first[key]
        twins = [
            other for other in first.values() if (other.case_set, other.case_count) == (info.case_set, info.case_count)
        ]
        return f"{info.case_set}, {info.case_count} cases" + f", as of {info.created:%d %b %H:%M}" * (len(twins) > 1)

    return [CaseGroup(key, label(key), groups[key]) for key in sorted(groups, key=merit, reverse=True)]
