"""Works a run's summary out from its files, after bringing its scores up to date where that is free."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from toolboard.records import Case, Episode, RunInfo, Timing
from toolboard.records.identity import case_hashes, key_hash
from toolboard.scoring.task_scorer import TaskScorer
from toolboard.store.folder import DamagedRun, RunFolder
from toolboard.store.format_1 import version_of
from toolboard.store.latency import Played, estimate_alone
from toolboard.store.regrading import follow_source, is_read_differently, known_scorer, regrade_if_free
from toolboard.store.summary import Summary


@dataclass(frozen=True, eq=False)
class _Index:
    """A run's cases with their hashes, by id. The latest is kept, as one run after another has the same cases."""

    cases: dict[str, Case]
    hashes: dict[str, str]
    keys: dict[str, str]
    family: str
    _stamps: list[tuple[TaskScorer, dict[str, str]]] = field(default_factory=list)

    def stamps(self, scorer: TaskScorer) -> dict[str, str]:
        """What each case's episodes have as their `graded_by`, if they are up to date."""
        if found := next((stamps for each, stamps in self._stamps if each == scorer), None):
            return found
        stamps = {name: f"{scorer.version(case)}/{self.keys[name]}" for name, case in self.cases.items()}
        self._stamps[:] = [(scorer, stamps)]
        return stamps


_latest: list[_Index] = []


def compute(folder: RunFolder) -> Summary:
    info = folder.info()
    deleted = follow_source(folder, info)
    scorer, index = known_scorer(folder, info), _index(folder.cases(), info.family)
    summary, outdated = _read(folder, info, index, scorer)
    if scorer and outdated:
        regrade_if_free(folder, scorer)
        summary, _ = _read(folder, info, index, scorer)
    return summary.model_copy(update={"deleted": sorted(deleted)})


def _index(cases: Sequence[Case], family: str) -> _Index:
    for index in list(_latest):
        if index.family == family and list(index.cases.values()) == cases:
            return index
    by_id = {case.id: case for case in cases}
    hashes = dict(zip(by_id, case_hashes(by_id.values(), family), strict=True))
    _latest[:] = [index := _Index(by_id, hashes, {name: key_hash(case) for name, case in by_id.items()}, family)]
    return index


def _read(folder: RunFolder, info: RunInfo, index: _Index, scorer: TaskScorer | None) -> tuple[Summary, int]:
    """Also how many episodes have outdated scores."""
    sheets, regraded = folder.sheets(), folder.regraded()
    latest, tokens, played, misread = {}, {}, {}, 0
    for episode in folder.episode_lines(sheets):
        if episode.case_id not in index.cases:
            raise DamagedRun(f"Run {folder.id} is damaged: case {episode.case_id!r} is missing from cases.jsonl.")
        tokens[episode.key] = sum(step.completion_tokens or 0 for step in episode.steps)
        played[episode.key] = Played.of(episode, [] if info.entrant.target else episode.steps)
        misread += is_read_differently(info, index.cases[episode.case_id], episode)
        latest[episode.key] = episode.model_copy(update={"steps": [], "context": [], "explanations": {}, "outputs": {}})
    places = {name: place for place, name in enumerate(index.cases)}
    episodes = sorted(latest.values(), key=lambda episode: (places[episode.case_id], episode.trial))
    scored = [episode for episode in episodes if episode.outcome != "error"]

    if scorer:
        stamps = index.stamps(scorer)
        outdated = sum(episode.graded_by != stamps[episode.case_id] for episode in scored)
    else:
        outdated = sum(episode.case_id in regraded.cases for episode in scored)
    graded_by = defaultdict(list)
    for episode in scored:
        graded_by[episode.graded_by.partition("/")[0] or info.task_version].append(index.hashes[episode.case_id])
    doubts = [
        outdated and f"{outdated} of its episodes were graded by an earlier grader or answer key; rescore the run.",
        misread and (f"{misread} of its answers would now be read differently from the same replies; run it again."),
    ]
    alone = estimate_alone([played[episode.key] for episode in scored], folder.read(Timing))
    summary = Summary(
        stamp=[],
        version=version_of(info, folder.stored_cases()),
        case_list=" ".join(index.hashes.values()),
        key_list=" ".join(index.keys.values()),
        sourced=" ".join(index.hashes[name] for name, case in index.cases.items() if case.evidence or case.pages),
        keys_as_of=max(regraded.keys_as_of, info.created.timestamp()),
        hash_list=" ".join(index.hashes[episode.case_id] for episode in scored),
        case_ids=[episode.case_id for episode in scored],
        trials=[episode.trial for episode in scored],
        difficulties=[index.cases[episode.case_id].difficulty for episode in scored],
        failures=[episode.failure for episode in scored],
        scores={name: [episode.scores.get(name) for episode in scored] for name in _names(scored, "scores")},
        categories={name: [each.categories.get(name) for each in scored] for name in _names(scored, "categories")},
        marks=[episode.mark for episode in scored],
        close_calls=[index.hashes[episode.case_id] for episode in scored if episode.close_call],
        graded_by={version: " ".join(cases) for version, cases in graded_by.items()},
        scorers={name: f"{each.source}@{each.version}" for name, each in sheets.owners.items()},
        better=sheets.better,
        judges=sheets.judges,
        notes=_changes(folder) if regraded.grades else [],
        unfinished=sheets.unfinished(len(scored)),
        outdated=" ".join(str(doubt) for doubt in doubts if doubt),
        unscored=len(episodes) - len(scored),
        first_error=next((episode.error for episode in episodes if episode.outcome == "error"), None),
        seconds=round(_busy_seconds(scored), 3),
        latency=statistics.median(episode.seconds for episode in scored) if scored else None,
        completion_tokens=sum(tokens[episode.key] for episode in scored) or None,
        latencies=alone.latencies,
        timed_alone=alone.timed,
        first_token=alone.first_token,
        memory=alone.memory,
    )
    return summary, outdated


def _names(episodes: list[Episode], kind: str) -> list[str]:
    return list(dict.fromkeys(name for episode in episodes for name in getattr(episode, kind)))


def _busy_seconds(episodes: list[Episode]) -> float:
    seconds = covered_until = 0.0
    for episode in sorted(episodes, key=lambda episode: episode.started):
        end = max(covered_until, episode.started + episode.seconds)
        seconds, covered_until = seconds + end - max(covered_until, episode.started), end
    return seconds


def _changes(folder: RunFolder) -> list[str]:
    """So that no score changes without a word."""
    pairs = zip(folder.read(Episode), folder.graded_lines(), strict=False)
    changed = sum(stored.scores.get("correct") != now.scores.get("correct") for stored, now in pairs)
    why = "corrected answer keys" if folder.regraded().cases else "a newer grader"
    return [f"Graded again with {why}, which changed `correct` in {changed} of its episodes."] if changed else []
