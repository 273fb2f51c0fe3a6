"""What a leaderboard needs of a run, without its transcripts. It is a cache: the episodes are the truth."""

import contextlib
import os
import statistics
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any
from zlib import crc32

from toolboard.files import builtin_folder, write_whole
from toolboard.records import JudgeReport, Record, RunInfo
from toolboard.store.folder import FILES, REGRADED, RunFolder

_SOURCES = (*FILES.values(), "run.json")
_PER_EPISODE = ("case_ids", "trials", "difficulties", "failures", "marks")

Stamp = list[int]


class Summary(Record):
    """The lists run in step, one entry for each episode that is scored.

    Hashes are joined by spaces: one text is far quicker to load than hundreds, and runs on the same cases share it.
    """

    stamp: Stamp
    version: str
    """Only runs that share it are compared."""
    case_list: str
    """The hash of each of the run's cases, played or not."""
    key_list: str
    """In step with that, the hash of each one's answer key."""
    sourced: str = ""
    """The hashes of the cases that quote their sources."""
    keys_as_of: float
    deleted: list[str] = []
    """The hashes of the cases that have since left its file."""
    hash_list: str
    """For each episode, the hash of its case."""
    case_ids: list[str]
    trials: list[int]
    difficulties: list[int | None]
    failures: list[str | None]
    scores: dict[str, list[float | None]]
    categories: dict[str, list[str | None]]
    marks: list[bool | None]
    close_calls: list[str]
    """The hashes of the cases on which the grader was unsure."""
    graded_by: dict[str, str]
    """For each version of the task's scorer, the hashes of the cases that it graded."""
    scorers: dict[str, str]
    """For each score from an evaluator or a judge, that scorer's name and version. A file's evaluators share one."""
    better: dict[str, str | float]
    judges: dict[str, JudgeReport]
    notes: list[str]
    unfinished: list[str]
    outdated: str
    """Why its task's scores are not what they would be today, if they are not."""
    unscored: int
    first_error: str | None
    seconds: float
    """While at least one episode was running: no loading, and no pause before a resume."""
    latency: float | None
    """The median seconds of an episode, as it was played."""
    completion_tokens: int | None
    latencies: list[float] = []
    """The seconds that each episode would take alone, in rising order. With none timed alone, those that it took."""
    timed_alone: int = 0
    first_token: float | None = None
    memory: int | None = None
    """Bytes, for the model and one conversation."""

    @property
    def cases(self) -> frozenset[str]:
        return _as_set(self.case_list)

    @property
    def hashes(self) -> list[str]:
        return _as_list(self.hash_list)

    @property
    def keys(self) -> dict[str, str]:
        """From the hash of each case to that of its answer key."""
        return dict(zip(_as_list(self.case_list), _as_list(self.key_list), strict=True))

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

    def scorer_of(self, metric: str) -> frozenset[str]:
        """Scores are comparable only where this is the same."""
        if version := self.scorers.get("correct" if metric in ("pass@k", "pass^k") else metric.partition(" = ")[0]):
            return frozenset([version])
        if len(self.graded_by) == 1:
            return frozenset(self.graded_by)
        return frozenset(version for version, cases in self.graded_by.items() if _as_set(cases) & self.cases)

    def on(self, cases: frozenset[str]) -> "Summary":
        """Cut down to those cases. Speed stays that of the whole run."""
        kept = [place for place, case in enumerate(self.hashes) if case in cases]
        keys = self.keys

        def cut(values: list[Any]) -> list[Any]:
            return [values[place] for place in kept]

        changes: dict[str, Any] = {
            **{name: getattr(self, name) for name in Summary.model_fields},
            **{name: cut(getattr(self, name)) for name in _PER_EPISODE},
            "scores": {name: cut(values) for name, values in self.scores.items()},
            "categories": {name: cut(values) for name, values in self.categories.items()},
            "hash_list": " ".join(cut(self.hashes)),
            "case_list": " ".join(case for case in keys if case in cases),
            "key_list": " ".join(key for case, key in keys.items() if case in cases),
        }
        return Summary.model_construct(**changes)


def stamp_of(folder: RunFolder, info: RunInfo) -> Stamp:
    """Changes when the summary might: with the run's files, its file of cases, or the code that grades."""
    paths = [f"{folder.path}/{name}" for name in _SOURCES]
    return [_code_stamp(), *_sizes_and_times(*paths, info.settings.cases or "", f"{folder.path}/{REGRADED}")]


def summarise(folder: RunFolder, info: RunInfo | None = None) -> Summary:
    info = info or folder.info()
    stamp, file = stamp_of(folder, info), folder.path / ".summary.json"
    with contextlib.suppress(OSError, ValueError):
        if (summary := Summary.model_validate_json(file.read_bytes())).stamp == stamp:
            return summary
    from toolboard.store.summarising import compute  # which loads the tasks and the graders

    summary = compute(folder)
    # The rest is from before the files were read, so that an episode which came meanwhile is not missed.
    summary = summary.model_copy(update={"stamp": [*stamp[:-2], *stamp_of(folder, info)[-2:]]})
    with contextlib.suppress(OSError):  # a read-only folder is merely slower
        write_whole(file, summary.model_dump_json())
    return summary


def _sizes_and_times(*paths: str) -> Stamp:
    stamp = []
    for path in paths:
        try:
            status = os.stat(path)  # noqa: PTH116  (several times quicker, over thousands of runs)
            stamp += [status.st_size, status.st_mtime_ns]
        except (OSError, ValueError):
            stamp += [0, 0]
    return stamp


@cache
def _code_stamp() -> int:
    package = Path(__file__).parent.parent
    folders = [package / "store", package / "scoring", package / "targets", builtin_folder("benchmarks")]
    files = sorted(file for folder in folders for file in folder.rglob("*") if file.suffix in (".py", ".jsonl"))
    return crc32(b"".join(file.read_bytes() for file in files))


@lru_cache(maxsize=1024)
def _as_list(hashes: str) -> list[str]:
    return hashes.split()


@lru_cache(maxsize=1024)
def _as_set(hashes: str) -> frozenset[str]:
    return frozenset(hashes.split())
