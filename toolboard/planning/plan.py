"""A plan: one run, with every name resolved and every file read, but no model loaded yet."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from toolboard.llm.chat import ModelInfo
from toolboard.llm.presets import Preset
from toolboard.planning.chats import Chat
from toolboard.planning.conversations import conversation_notes
from toolboard.planning.documents import check_documents, summariser_of, variant_of
from toolboard.planning.entrants import AgentPlan, entrant_of
from toolboard.planning.grading import Grading
from toolboard.planning.mcp import notes_on_servers
from toolboard.planning.subjects import Subject
from toolboard.rag.documents import Corpus
from toolboard.records import Case, Entrant, Retrieval, RunInfo, Settings
from toolboard.records.runs import StrategyChoice
from toolboard.scoring.grading import as_stored
from toolboard.store.folder import RunFolder
from toolboard.targets.replies import READING_REVISION
from toolboard.targets.session import Target
from toolboard.tasks.examples import ExampleFile
from toolboard.tasks.mcp.servers import servers_of
from toolboard.tasks.selection import CaseSet
from toolboard.tasks.task import Task


@dataclass(frozen=True)
class Plan:
    settings: Settings
    subject: Subject
    cases: CaseSet
    entrant: AgentPlan | Target
    grading: Grading = field(default_factory=Grading)
    results: Path | None = None
    """Where to store it, if not with the others."""
    folder: RunFolder | None = None
    """The run to go on with."""
    extends: bool = False
    """That run has only some of the cases so far."""
    scored: bool = True
    """A playground's question is neither scored nor stored."""
    no_examples_of: Collection[str] | None = None
    """The questions that worked examples avoid, in a run that began in format 1."""
    by_visitor: bool = False
    is_rematch: bool = False
    held_out: bool = False
    reserved: Collection[Case] = ()
    """What its tuning holds out, which a probe must not ask."""
    is_trial: bool = False
    """A step of a tuning, which is not worth timing."""
    beside: bool = False
    """Its model is loaded without unloading the one that is there."""
    user: Preset | None = None
    """The model that plays the user."""
    chat: Chat | None = None
    """The playground's conversation, of which this is one turn."""
    choice: StrategyChoice | None = None
    """How its strategy was chosen, if that was left to `auto`."""

    @property
    def task(self) -> Task:
        return self.subject.task

    @property
    def corpus(self) -> Corpus | None:
        return self.subject.corpus

    @property
    def preset(self) -> Preset | None:
        if not isinstance(self.entrant, AgentPlan):
            return None
        preset, is_asked_for = self.entrant.preset, self.settings.image_size or self.settings.image_tiles != "auto"
        return preset.model_copy(update={"with_images": True}) if self.shows_images or is_asked_for else preset

    @property
    def shows_images(self) -> bool:
        """As far as is known before it is played: a tool may yet return one."""
        if (variant := self.variant) and (variant.shows_pages or variant.mode == "closed-book"):
            return variant.shows_pages
        return self._asks_with_images

    @property
    def _asks_with_images(self) -> bool:
        return any(turn.get("images") for case in self.cases.cases for turn in case.conversation)

    @property
    def examples(self) -> ExampleFile | None:
        return self.entrant.examples if isinstance(self.entrant, AgentPlan) else None

    @property
    def variant(self) -> Retrieval | None:
        """A user's own target does its own retrieval. With no documents, the only variant is the one with no images."""
        is_control = self.settings.retrieval == "closed-book" and self._asks_with_images
        has_one = (self.corpus or is_control) and not self.settings.target
        return variant_of(self.settings, self.subject.default_mode) if has_one else None

    @property
    def summariser(self) -> Preset | None:
        return summariser_of(self.variant, self.settings)

    def check_documents(self) -> list[str]:
        """Raises `InputError` if its variant cannot be played on them. Returns what the user should know."""
        return check_documents(self.corpus, self.variant, self.cases.cases) if self.corpus and self.variant else []

    @property
    def has_tools(self) -> bool:
        searches = self.variant is not None and self.variant.mode == "agentic"
        return self.task.family == "tool use" or searches or any(case.tools for case in self.cases.cases)

    @property
    def title(self) -> str:
        is_default = self.variant in (None, Retrieval(mode=self.subject.default_mode))
        title = self.task.name + (f" ({self.variant.label})" if self.variant and not is_default else "")
        return title + (" · trial" if self.is_trial else " · held out" if self.held_out else "")

    @property
    def notes(self) -> list[str]:
        """What the user should know before it starts."""
        notes = list(self.cases.reading.warnings) if self.cases.reading else []
        if self.preset and self.preset.needs_remote_code:
            notes.append(f"{self.preset.model} will run its authors' own code.")
        if self.settings.target and self.task.family == "tool use":
            notes.append(f"Your target gets the questions of {self.task.name}, but not its tools or its instructions.")
        notes += conversation_notes(self.task, self.settings, self.cases.cases, self.user)
        return notes + notes_on_servers(self.task, self.cases.cases, self.settings.concurrency)

    def side_by_side(self, usual: int) -> int:
        """How many episodes are played at once. `usual` is what suits the target."""
        servers, asked = servers_of(self.task), self.settings.concurrency
        return servers.side_by_side(asked, usual) if servers else asked or usual

    def describe(self, loaded: ModelInfo | None = None) -> RunInfo:
        """Its `run.json`: for a run that is only queued, or once its target is `loaded`."""
        info, subject = loaded or self.entrant.info, self.subject
        return RunInfo(
            created=datetime.now(UTC),
            began=loaded is not None,
            by_visitor=self.by_visitor,
            is_rematch=self.is_rematch,
            held_out=self.held_out,
            choice=self.choice,
            settings=self.settings,
            user=self.user and Entrant(model=self.user.model),
            entrant=entrant_of(self.settings, self.entrant, info),
            task=self.task.name,
            task_version=subject.version,
            former_version=subject.former_version,
            material=subject.material,
            examples=subject.examples,
            scorer=as_stored(subject.scorer),
            reading_revision=READING_REVISION,
            family=self.task.family,
            variant=self.variant,
            default_mode=subject.default_mode,
            awaits_grading=bool(self.grading),
            case_set=self.cases.label,
            cases_hash=self.cases.hash,
            case_count=len(self.cases.cases),
            parameters=info.parameters,
            file_size=info.file_size,
            engine=info.engine,
            concurrency=self.side_by_side(info.concurrency),
            hardware=info.hardware,
        )
