"""Which cases a column of the board ranks on. A run takes part if it has them all, and counts with those alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from toolboard.records import Retrieval, fingerprint
from toolboard.store.peers import share_most
from toolboard.store.run import Run
from toolboard.text import counted

Cases = frozenset[str]


@dataclass(frozen=True)
class CaseGroup:
    key: str
    label: str
    cases: Cases
    holders: list[Run]
    """The runs of the column that have all those cases, newest first."""

    @cached_property
    def runs(self) -> list[Run]:
        """The same, each cut down to those cases."""
        return [run.on(self.cases) for run in self.holders]

    def run_of(self, entrant_id: str) -> Run | None:
        """The newest that is played to the end, never the best; failing that, the newest."""
        return self._counted.get(entrant_id)

    @cached_property
    def variant(self) -> Retrieval | None:
        """The retrieval settings that it ranks on: the default, unless others have all its entrants of the user's and
        more. Then those that the most entrants have, and of equals the first that was run, never the best.

        It is never the ceiling, nor the control of a task whose answers are in pictures."""
        if not (default := self._default):
            return None
        played = [run for run in reversed(self.holders) if run.info.variant and run.played]
        own = [run for run in played if not run.is_reference] or played
        entrants = {
            run.info.variant: {each.entrant_id for each in own if each.info.variant == run.info.variant} for run in own
        }
        usual = {run.entrant_id for run in played if run.info.variant == default}
        if usual >= {run.entrant_id for run in own}:
            return default
        fuller = [
            variant
            for variant, them in entrants.items()
            if variant and variant.mode != "right-page" and (variant.shows_pages or not default.shows_pages)
            if them > entrants.get(default, set())
        ]
        return max(fuller, key=lambda variant: len(entrants[variant]), default=None) or default

    @property
    def _default(self) -> Retrieval | None:
        return self.holders[0].info.default_variant

    @property
    def description(self) -> str:
        return f"{self.label} ({self.variant.label})" if self.variant and self.variant != self._default else self.label

    def has_its_variant(self, run: Run) -> bool:
        return run.info.variant is None or run.info.variant == self.variant

    @cached_property
    def _counted(self) -> dict[str, Run]:
        last_counts = sorted(filter(self.has_its_variant, reversed(self.runs)), key=lambda run: run.played)
        return {run.entrant_id: run for run in last_counts}


@dataclass(frozen=True)
class _Candidate:
    cases: Cases
    source: Run
    """The run whose cases they are, or are a part of."""
    is_current: bool
    """False where the same file or task has given other cases since."""
    size: int
    """How many cases its source has, not counting those that have left its file."""


def group_key(run: Run, cases: Cases | None = None) -> str:
    return f"{run.column}/{run.version}/{_name_of(cases or run.summary.cases)}"


def case_groups(runs: Sequence[Run]) -> dict[str, list[CaseGroup]]:
    """For each column, its sets of cases with the default first. `runs` come newest first."""
    columns: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        if run.info.began:
            columns[run.column].append(run)
    return {column: _groups(columns[column]) for column in sorted(columns)}


def _groups(runs: list[Run]) -> list[CaseGroup]:
    """First those of the newest version; then the file as it is now; then no quick look at cases that were run in
    full; then the most of the user's entrants, and the most cases. Where the user has none, the most entrants.

    Cases that only reference runs have come after the user's own, unless the user has only had a quick look at those
    same cases, with entrants that the reference runs have too.
    """
    by_cases: dict[tuple[str, Cases], list[Run]] = defaultdict(list)
    for run in runs:
        by_cases[run.version, run.summary.cases].append(run)
    places = {run: place for place, run in enumerate(runs)}
    own = {(run.entrant_id, _origin(run)) for run in runs if run.played and not run.is_reference}
    own_entrants = {entrant for entrant, _ in own}
    found: list[tuple[_Candidate, list[Run], int, bool]] = []
    for each in _candidates(runs):
        parts = [
            them
            for (version, cases), them in by_cases.items()
            if version == each.source.version and each.cases <= cases
        ]
        holders = (
            parts[0] if len(parts) == 1 else sorted((run for part in parts for run in part), key=places.__getitem__)
        )
        done = [run for run in holders if run.played]
        entrants = {run.entrant_id for run in done}
        covers_own = own <= {(entrant, _origin(each.source)) for entrant in entrants}
        counts = bool(entrants) and (covers_own or not all(run.is_reference for run in done))
        found.append((each, holders, len(entrants), counts))
    newest = next((each.source for each, *_, counts in found if counts), runs[0])
    fullest: dict[tuple[str, str], int] = defaultdict(int)
    for each, *_, counts in found:
        if counts and each.is_current:
            fullest[_origin(each.source)] = max(fullest[_origin(each.source)], each.size)

    def merit(entry: tuple[_Candidate, list[Run], int, bool]) -> tuple[object, ...]:
        each, holders, entrants, counts = entry
        mine = {run.entrant_id for run in holders if run.played} & own_entrants
        is_full = each.size >= fullest[_origin(each.source)]
        reach = len(mine) if own else entrants, len(each.cases), entrants
        return counts, each.source.version == newest.version, each.is_current, is_full, reach

    best: dict[str, tuple[_Candidate, list[Run]]] = {}
    for each, holders, *_ in sorted(found, key=merit, reverse=True):
        best.setdefault(group_key(each.source, each.cases), (each, holders))
    labels = [_label(each) for each, _ in best.values()]
    return [
        CaseGroup(
            key,
            label if labels.count(label) == 1 else f"{label}, as of {each.source.info.created:%d %b %H:%M}",
            each.cases,
            holders,
        )
        for label, (key, (each, holders)) in zip(labels, best.items(), strict=True)
    ]


def _candidates(runs: list[Run]) -> Iterator[_Candidate]:
    """Each run's cases. Where the same choice gave different cases, as a file does when it is edited, also what the
    newest share with the earlier ones, if that is most of them. A rematch or a held-out run is no edition, and
    never comes first."""
    apart = [run for run in runs if run.info.is_rematch or run.info.held_out]
    runs = [run for run in runs if not (run.info.is_rematch or run.info.held_out)]
    editions: dict[object, dict[Cases, Run]] = defaultdict(dict)
    for run in runs:
        editions[_origin(run), run.info.settings.limit].setdefault(run.summary.cases, run)
    latest = {run.info.settings.cases: run for run in reversed(runs)}
    for sets in editions.values():
        current = next((run for run in sets.values() if run.played), next(iter(sets.values())))
        now, size = current.summary.cases, current.case_count
        if current.summary.deleted and current is not latest[current.info.settings.cases]:  # run again since
            now = now.difference(current.summary.deleted)
            size = len(now)
            if 2 * size > current.case_count:
                yield _Candidate(now, current, True, size)
        yield from (_Candidate(cases, run, cases == now, run.case_count) for cases, run in sets.items())
        shared = [now & cases for cases in sets if cases is not now and share_most(now, cases)]
        for cases in dict.fromkeys([*shared, now.intersection(*shared)]):
            if cases and cases != now:
                yield _Candidate(cases, current, True, size)
    yield from (_Candidate(run.summary.cases, run, False, 0) for run in apart)


def _origin(run: Run) -> tuple[str, str]:
    """All the files in one column count as one."""
    return run.version, "" if run.info.settings.cases else run.info.case_set


def _label(candidate: _Candidate) -> str:
    run, count = candidate.source, len(candidate.cases)
    name = run.column.partition(": ")[2] or run.info.case_set
    if run.info.is_rematch and run.info.settings.cases:
        name += ", rematch"
    if run.info.held_out:
        name += ", held out"
    return f"{name}, {counted(count, 'case' if count == run.case_count else 'shared case')}"


@lru_cache(maxsize=1024)
def _name_of(cases: Cases) -> str:
    return fingerprint(sorted(cases))
