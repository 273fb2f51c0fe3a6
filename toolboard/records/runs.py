"""A run: what was asked for, who the entrant turned out to be, and where it ran."""

from datetime import datetime
from typing import Literal

from pydantic import ConfigDict, Field

from toolboard.records.base import Record, fingerprint

FORMAT_VERSION = 1

Precision = Literal["auto", "fp32", "bf16", "fp16", "int8", "nf4"]
Strategy = Literal["react", "native", "langchain"]
Grader = Literal["auto", "rules"]
Split = Literal["classic", "generated"]
Mode = Literal["chunks", "multi-vector", "long-context", "agentic", "closed-book"]


class Retrieval(Record):
    """A variant of a task that has documents. Sizes are in characters."""

    mode: Mode = "chunks"
    chunk_size: int = 500
    chunk_overlap: int = 50
    k: int = 3
    embedder: str = "sentence-transformers/all-MiniLM-L6-v2"

    @property
    def searches(self) -> bool:
        return self.mode not in ("long-context", "closed-book")

    @property
    def label(self) -> str:
        changed = [f"{key.replace('_', ' ')} {value}" for key, value in self.given().items() if key != "mode"]
        return ", ".join([self.mode, *changed])


class Settings(Record):
    """What the user asked for. The fields are the arguments of `toolboard.run` and the flags of `toolboard run`."""

    model_config = ConfigDict(allow_inf_nan=False)

    model: str = Field(min_length=1)
    task: str = Field(min_length=1)
    endpoint: str | None = None
    precision: Precision = "auto"
    trust_remote_code: bool = False
    strategy: Strategy = "react"
    agent: str | None = None
    trace: bool = False
    system_prompt: str | None = Field(default=None, max_length=100_000)
    shots: int = Field(default=3, ge=0, le=50)
    constrained: bool = False
    thinking: int | None = Field(default=None, ge=0)
    temperature: float | None = Field(default=None, ge=0, le=2)
    max_tokens: int = Field(default=512, ge=1)
    max_steps: int | None = Field(default=None, ge=1, le=1000)
    split: Split | None = None
    cases: str | None = None
    limit: int | None = Field(default=None, ge=1, le=100_000)
    seed: int = Field(default=0, ge=0)
    trials: int = Field(default=1, ge=1, le=100)
    concurrency: int | None = Field(default=None, ge=1, le=256)
    evaluators: tuple[str, ...] = ()
    judge: str | None = None
    judge_endpoint: str | None = None
    criteria: tuple[str, ...] = ()
    output_schema: str | None = None
    documents: tuple[str, ...] = ()
    retrieval: Mode | None = None
    chunk_size: int | None = Field(default=None, ge=50, le=20_000)
    chunk_overlap: int | None = Field(default=None, ge=0)
    k: int | None = Field(default=None, ge=1, le=100)
    embedder: str | None = None
    lists: Literal["any", "all"] | None = None
    columns: tuple[str, ...] = ()
    """Each as ROLE=HEADER."""
    grader: Grader = "auto"


class Entrant(Record):
    """Everything about a contestant that can change a reply. Equal entrants share a leaderboard row."""

    model: str
    revision: str | None = None
    endpoint: str | None = None
    precision: Precision | None = None
    strategy: Strategy = "react"
    agent: str | None = None
    """The factory's name and a hash of its file."""
    system_prompt: str | None = None
    shots: int = 3
    constrained: bool = False
    thinking: int | None = None
    temperature: float = 0
    max_tokens: int = 512
    max_steps: int | None = None
    prompt_revision: int = 1

    @property
    def id(self) -> str:
        return fingerprint(self.given())


class JudgeReport(Record):
    """How a judge did on answers that are known to be right, and on ones known to be wrong."""

    model: str
    tried_on: str
    passed_right: int
    right: int
    failed_wrong: int
    wrong: int
    beats_chance: bool
    judged_itself: bool = False
    version: str = ""


class RunInfo(Record):
    """The contents of `run.json`."""

    format_version: int = FORMAT_VERSION
    created: datetime
    settings: Settings
    entrant: Entrant
    task: str
    task_version: str
    family: str = "tool use"
    variant: Retrieval | None = None
    case_set: str
    """Where the cases came from, in words."""
    cases_hash: str
    case_count: int
    parameters: int | None = None
    engine: str
    concurrency: int
    hardware: str
    libraries: dict[str, str] = {}
    notes: list[str] = []
    """Adaptations and warnings."""
    peak_memory: int | None = None
    """Bytes."""
    judges: dict[str, JudgeReport] = {}
    """By the name of the score."""
    awaits_grading: bool = False
    """Its own evaluators and judge have yet to see every episode."""
    error: str | None = None
    """Why the run last ended early."""

    @property
    def column(self) -> str:
        """Its task on the leaderboard. A file of cases is a column of its own."""
        return f"{self.task}: {self.case_set}" if self.settings.cases else self.task
