"""A run: what was asked for, who the entrant turned out to be, and where it ran."""

import re
from datetime import datetime
from pathlib import PureWindowsPath
from typing import Any, Literal

from toolboard.records.base import Record, fingerprint
from toolboard.records.options import Mode, Precision, Sampling, Settings, Strategy, Tiles
from toolboard.records.prompts import NEW_EXAMPLES, NEW_EXAMPLES_REVISION

FORMAT_VERSION = 2
FORMAT_WITH_IMAGES = 3
"""Only a run that holds images has it, so that a release which cannot show them still opens every other run."""

LOG = "log: "
"""Starts the name of an entrant whose answers came in a file."""

UNSEEN = (
    "An MCP tool returned an image that the model could not see, so it was told only that there was one. If it is a "
    "vision model, set --image-size, so that its image encoder loads too."
)
"""A note of a run's."""


class Retrieval(Record):
    """A variant of a task that has documents, or the control of one that has images. Sizes are in characters."""

    mode: Mode = "chunks"
    chunk_size: int = 500
    chunk_overlap: int = 50
    k: int = 3
    embedder: str = "sentence-transformers/all-MiniLM-L6-v2"
    summariser: str = "smolvlm-256m"

    @property
    def searches(self) -> bool:
        return self.mode not in ("long-context", "closed-book", "right-page")

    @property
    def shows_pages(self) -> bool:
        return self.mode in ("page-images", "page-summaries", "right-page")

    @property
    def label(self) -> str:
        changed = [f"{key.replace('_', ' ')} {value}" for key, value in self.given().items() if key != "mode"]
        return ", ".join([self.mode, *changed])


class Entrant(Sampling):
    """Everything about a target that can change a reply. Equal entrants share a leaderboard row."""

    model: str
    """Or the name of a function, a service or a log. For a GGUF file, the name in its metadata."""
    revision: str | None = None
    """For a GGUF file, a hash of its content, `+`, and the build of llama-server."""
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
    sample_seed: int | None = None
    name: str | None = None
    target: Literal["function", "service"] | None = None
    quantisation: str | None = None
    """Of a GGUF file, such as Q4_K_M. It then has no `precision`."""
    disguise: str | None = None
    """In what is shared: a little of a hash of what redaction took out, so that two entrants never become one."""
    image_size: int | None = None
    image_tiles: Tiles = "auto"
    projector: str | None = None
    """Of a GGUF model that sees: that file's quantisation, `@`, and a hash of its content."""
    example_seed: int = 0
    examples: str | None = None
    """A hash of the worked examples that were given in a file."""

    @property
    def lineage(self) -> str:
        """The same for a checkpoint and for the GGUF files that were made from it and still bear its name."""
        return re.sub(r"[\W_]", "", re.split(r"[/\\]", self.model.rstrip("/\\"))[-1].casefold())

    @property
    def sampling(self) -> Sampling:
        return Sampling(**self.model_dump(include=set(Sampling.model_fields)))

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


class ScorerPass(Record):
    """One version of an evaluator, or one judge on one criterion, going over a run."""

    source: str
    version: str
    judge: JudgeReport | None = None
    finished: bool = False


class StoredScorer(Record):
    """What a run keeps of its task's scorer."""

    code: str = ""
    """The version of the task's own grading code. With none, the run can be graded again without its task."""
    output_schema: dict[str, Any] | None = None


class StrategyChoice(Record):
    """What `--strategy auto` chose, and why."""

    strategy: Strategy
    basis: Literal["probe", "template", "no tools", "failed probe"]
    why: str
    kept: bool = False
    """It was made for an earlier run of the entrant."""
    episodes: int = 0
    """How many its probe took."""

    @property
    def note(self) -> str:
        did = f"kept {self.strategy}, as in this entrant's earlier runs" if self.kept else f"chose {self.strategy}"
        return f"Strategy auto {did}: {self.why}."


class RunInfo(Record):
    """The contents of `run.json`."""

    format_version: int = FORMAT_VERSION
    created: datetime
    settings: Settings
    entrant: Entrant
    task: str
    task_version: str
    """Of what the model is shown and can do. In a run that began in format 1, it covers the scoring too."""
    family: str = "tool use"
    variant: Retrieval | None = None
    default_mode: Mode = "chunks"
    """For its task and its documents."""
    case_set: str
    """Where the cases came from, in words."""
    cases_hash: str
    case_count: int
    parameters: int | None = None
    file_size: int | None = None
    """Bytes of a GGUF file, with all its parts."""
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
    began: bool = True
    """False while it has only been queued. Until then its entrant is only what was asked for."""
    material: str | None = None
    """A hash of its documents and schema. None in a run that began in format 1."""
    former_version: str = ""
    """What format 1 would have called this version of the task, by which older runs find their peers."""
    examples: list[str] = []
    """Hashes of the questions of the task's first worked examples."""
    scorer: StoredScorer | None = None
    reading_revision: int = 1
    passes: list[ScorerPass] = []
    """In the order in which they were last asked for."""
    unfinished: list[str] = []
    """Grading that was asked for and is not done, in words."""
    summary_scores: dict[str, float] = {}
    """Scores of the run as a whole."""
    by_visitor: bool = False
    """A visitor to a public app started it."""
    is_rematch: bool = False
    """It settles a close call, on cases that its settings alone would not give."""
    user: Entrant | None = None
    """The model that played the user. Only runs that met the same one are compared."""
    held_out: bool = False
    """Its cases are those that a tuning kept back to test its winner, so they must never be trained on."""
    choice: StrategyChoice | None = None
    """Where the strategy was left to `auto`. Its settings then hold the one that was chosen."""

    @property
    def is_log(self) -> bool:
        return self.entrant.model.startswith(LOG)

    @property
    def default_variant(self) -> Retrieval | None:
        return Retrieval(mode=self.default_mode) if self.family == "RAG" else None

    @property
    def has_other_variant(self) -> bool:
        return self.variant not in (None, self.default_variant)

    @property
    def variant_label(self) -> str:
        return self.variant.label if self.variant else "its own retrieval" if self.family == "RAG" else "with images"

    @property
    def is_built_in(self) -> bool:
        """One of our tasks, on its own cases. A user's task is referred to by more than its name."""
        return self.settings.task == self.task and not self.settings.cases

    @property
    def depends_on_prompt_revision(self) -> bool:
        """Whether the first two revisions would show it different prompts."""
        is_ours = not (self.entrant.target or self.is_log)
        return self.task in NEW_EXAMPLES and bool(self.entrant.shots and not self.entrant.examples) and is_ours

    @property
    def newest_prompt_revision(self) -> int:
        """The last that would show it what it was shown."""
        revision = self.entrant.prompt_revision
        return revision if self.depends_on_prompt_revision else max(revision, NEW_EXAMPLES_REVISION)

    @property
    def column(self) -> str:
        """Its task on the leaderboard. A file of cases is a column of its own, and so is a user's model."""
        task = f"{self.task} with {PureWindowsPath(self.user.model).name} as user" if self.user else self.task
        return f"{task}: {self.case_set}" if self.settings.cases else task
