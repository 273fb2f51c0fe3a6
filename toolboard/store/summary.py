"""What a leaderboard needs of a run, without its transcripts. It is a cache: the episodes are the truth."""

import contextlib
import os
import statistics
from functools import cached_property

from toolboard.files import write_whole
from toolboard.records import Record
from toolboard.store.folder import FILES, DamagedRun, RunFolder

_SUMMARY_REVISION = 1
_SOURCES = tuple(FILES.values())

Stamp = list[int]


class Summary(Record):
    """The lists run in step, one entry for each episode that is scored."""

    stamp: Stamp
    case_ids: list[str]
    trials: list[int]
    difficulties: list[int | None]
    failures: list[str | None]
    scores: dict[str, list[float | None]]
    categories: dict[str, list[str | None]]
    marks: list[bool | None]
    unscored: int
    first_error: str | None
    seconds: float
    """While at least one episode was running: no loading, and no pause before a resume."""
    latency: float | None
    """The median seconds of an episode."""
    completion_tokens: int | None

    @cached_property
    def metrics(self) -> dict[str, float]:
        graded = {name: [value for value in values if value is not None] for name, values in self.scores.items()}
        return {name: statistics.fmean(values) for name, values in graded.items() if values}

    def agreement(self, score: str) -> tuple[int, int]:
        """On how many of the episodes that the user marked this score says the same, and out of how many."""
        pairs = [
            (mark, value)
            for mark, value in zip(self.marks, self.scores[score], strict=True)
            if None not in (mark, value)
        ]
        return sum(mark == ((value or 0) > 0.5) for mark, value in pairs), len(pairs)

    @property
    def tokens_per_second(self) -> float | None:
        return self.completion_tokens / self.seconds if self.completion_tokens and self.seconds else None


def stamp_of(folder: RunFolder, names: tuple[str, ...] = _SOURCES) -> Stamp:
    stamp = [_SUMMARY_REVISION]
    for name in names:
        with contextlib.suppress(FileNotFoundError):
            status = os.stat(f"{folder.path}/{name}")  # noqa: PTH116  (several times quicker, over thousands of runs)
            stamp += [status.st_size, status.st_mtime_ns]
    return stamp


def summarise(folder: RunFolder) -> Summary:
    stamp, cache = stamp_of(folder), folder.path / ".summary.json"
    with contextlib.suppress(OSError, ValueError):
        if (summary := Summary.model_validate_json(cache.read_bytes())).stamp == stamp:
            return summary
    summary = _compute(folder, stamp)
    with contextlib.suppress(OSError):  # a read-only folder is merely slower
        write_whole(cache, summary.model_dump_json())
    return summary


def _compute(folder: RunFolder, stamp: Stamp) -> Summary:
    cases = {case.id: (place, case.difficulty) for place, case in enumerate(folder.cases())}
    latest, tokens = {}, {}
    for episode in folder.episode_lines():
        if episode.case_id not in cases:
            raise DamagedRun(f"Run {folder.id} is damaged: case {episode.case_id!r} is missing from cases.jsonl.")
        tokens[episode.key] = sum(step.completion_tokens or 0 for step in episode.steps)
        latest[episode.key] = episode.model_copy(update={"steps": [], "context": [], "explanations": {}})
    episodes = sorted(latest.values(), key=lambda episode: (cases[episode.case_id][0], episode.trial))
    scored = [episode for episode in episodes if episode.outcome != "error"]
    seconds = covered_until = 0.0
    for episode in sorted(scored, key=lambda episode: episode.started):
        end = max(covered_until, episode.started + episode.seconds)
        seconds, covered_until = seconds + end - max(covered_until, episode.started), end
    names = dict.fromkeys(name for episode in scored for name in episode.scores)
    labels = dict.fromkeys(name for episode in scored for name in episode.categories)
    return Summary(
        stamp=stamp,
        case_ids=[episode.case_id for episode in scored],
        trials=[episode.trial for episode in scored],
        difficulties=[cases[episode.case_id][1] for episode in scored],
        failures=[episode.failure for episode in scored],
        scores={name: [episode.scores.get(name) for episode in scored] for name in names},
        categories={name: [episode.categories.get(name) for episode in scored] for name in labels},
        marks=[episode.mark for episode in scored],
        unscored=len(episodes) - len(scored),
        first_error=next((episode.error for episode in episodes if episode.outcome == "error"), None),
        seconds=round(seconds, 3),
        latency=statistics.median(episode.seconds for episode in scored) if scored else None,
        completion_tokens=sum(tokens[episode.key] for episode in scored) or None,
    )
