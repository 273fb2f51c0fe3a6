"""A run as it stood when it was opened."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from toolboard.errors import InputError
from toolboard.records import Episode, RunInfo
from toolboard.store.folder import RunFolder
from toolboard.store.summary import Summary, summarise

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, repr=False, eq=False)
class Run:
    """Public: `id`, `status`, `metrics`, `episodes()` and `to_pandas()`."""

    folder: RunFolder
    info: RunInfo
    summary: Summary
    version: str
    """Only runs that share it are compared."""
    column: str
    """Its place on the leaderboard."""
    is_reference: bool = False
    whole: "Run | None" = None
    """The run itself, where this is a part of it."""

    @classmethod
    def open(cls, folder: RunFolder, is_reference: bool = False) -> "Run":
        info = folder.info()
        summary = summarise(folder, info)
        if summary.judges != info.judges or summary.notes or summary.unfinished:
            notes, unfinished = [*info.notes, *summary.notes], [*info.unfinished, *summary.unfinished]
            info = info.model_copy(update={"judges": summary.judges, "notes": notes, "unfinished": unfinished})
        return cls(folder, info, summary, summary.version, info.column, is_reference)

    @property
    def id(self) -> str:
        return self.folder.id

    @cached_property
    def entrant_id(self) -> str:
        return self.info.entrant.id

    def on(self, cases: frozenset[str]) -> "Run":
        """The part of it that is on the cases with these hashes."""
        return self if self.summary.cases is cases or self.summary.cases <= cases else _part(self, cases)

    def changeable(self) -> RunFolder:
        if self.is_reference:
            raise InputError(f"A reference run cannot be changed; hide it, or copy {self.id} in among your own runs.")
        return self.folder

    @property
    def hardware(self) -> str:
        """Runs are compared for speed and memory only where this is the same."""
        return self.info.entrant.endpoint or self.info.hardware

    @property
    def case_count(self) -> int:
        return len(self.summary.cases) if self.whole else max(len(self.summary.cases), self.info.case_count)

    @cached_property
    def total(self) -> int:
        return self.case_count * self.info.settings.trials

    @property
    def played(self) -> bool:
        """Every episode is there, and has its task's scores."""
        return len(self.summary.case_ids) == self.total

    @property
    def complete(self) -> bool:
        return self.played and not self.info.awaits_grading

    @property
    def status(self) -> str:
        """complete, running or incomplete."""
        return "complete" if self.complete else "running" if self.folder.is_locked() else "incomplete"

    @property
    def error(self) -> str | None:
        return None if self.complete else self.info.error or self.summary.first_error

    @property
    def warnings(self) -> list[str]:
        """What is unfinished or outdated about its scores."""
        return [*self.info.unfinished, *filter(None, [self.summary.outdated])]

    @property
    def metrics(self) -> dict[str, float]:
        """The mean of each score, over the episodes that have it."""
        return self.summary.metrics

    def episodes(self) -> list[Episode]:
        return self.folder.episodes()

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each episode, with the columns that LangSmith gives an experiment."""
        from toolboard.store.tables import data_frame

        return data_frame(self.folder.cases(), self.episodes())

    def report(self) -> dict[str, Any]:
        """The line that `--json` prints."""
        return {
            "run_id": self.id,
            "model": self.info.entrant.model,
            "task": self.info.task,
            "status": self.status,
            "episodes": len(self.summary.case_ids),
            "seconds": self.summary.seconds,
            "metrics": self.metrics,
            "tokens_per_second": self.summary.tokens_per_second,
            "latency": self.summary.latency,
            "peak_memory": self.info.peak_memory,
            "notes": self.info.notes,
            "variant": self.info.variant and self.info.variant.model_dump(),
            "judges": {name: report.model_dump() for name, report in self.info.judges.items()},
            "error": self.error,
            "name": self.info.entrant.name,
            "warnings": self.warnings,
            "summary_scores": self.info.summary_scores,
        }

    def __repr__(self) -> str:
        return f"<Run {self.id}: {self.info.entrant.model} on {self.info.task}, {self.status}, {self.metrics}>"


@lru_cache(maxsize=2048)
def _part(run: Run, cases: frozenset[str]) -> Run:
    return replace(run, summary=run.summary.on(cases), whole=run.whole or run)
