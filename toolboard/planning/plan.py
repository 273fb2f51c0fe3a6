"""A plan: one run, with every name resolved and every file read, but no model loaded yet."""

from dataclasses import dataclass
from pathlib import Path

from toolboard.llm.chat import ModelInfo
from toolboard.llm.presets import Preset
from toolboard.planning.grading import Grading
from toolboard.rag.documents import Corpus
from toolboard.records import Entrant, Retrieval, Settings
from toolboard.store.folder import RunFolder
from toolboard.targets.briefing import PROMPT_REVISION
from toolboard.targets.strategies import Solver
from toolboard.tasks.selection import CaseSet
from toolboard.tasks.task import Task

TRIAL_TEMPERATURE = 0.7


@dataclass(frozen=True)
class Plan:
    settings: Settings
    preset: Preset
    task: Task
    task_version: str
    cases: CaseSet
    solve: Solver
    agent: str | None
    grading: Grading
    corpus: Corpus | None
    variant: Retrieval | None
    results: Path | None = None
    """Where to store it, if not with the others."""
    folder: RunFolder | None = None
    """The run to go on with."""
    scored: bool = True
    """A playground's question is neither scored nor stored."""

    @property
    def title(self) -> str:
        return self.task.name + (f" ({self.variant.label})" if self.variant and self.variant.given() else "")

    def entrant(self, model: ModelInfo) -> Entrant:
        settings = self.settings
        default_temperature = TRIAL_TEMPERATURE if settings.trials > 1 else 0
        return Entrant(
            model=model.name,
            revision=model.revision,
            endpoint=model.endpoint,
            precision=model.precision,
            agent=self.agent,
            temperature=default_temperature if settings.temperature is None else settings.temperature,
            prompt_revision=PROMPT_REVISION,
            **settings.model_dump(
                include={"strategy", "system_prompt", "shots", "constrained", "thinking", "max_tokens", "max_steps"}
            ),
        )
