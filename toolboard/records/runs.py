"""A run: what was asked for, who the entrant turned out to be, and where it ran."""

from datetime import datetime
from typing import Literal

from pydantic import ConfigDict, Field

from toolboard.records.base import Record, fingerprint

FORMAT_VERSION = 1

Precision = Literal["auto", "fp32", "bf16", "fp16", "int8", "nf4"]
Strategy = Literal["react", "native", "langchain"]
Split = Literal["classic", "generated"]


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


class RunInfo(Record):
    """The contents of `run.json`."""

    format_version: int = FORMAT_VERSION
    created: datetime
    settings: Settings
    entrant: Entrant
    task: str
    task_version: str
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
    error: str | None = None
    """Why the run last ended early."""
