"""A target holds a conversation: it opens a session on an episode's stage, and the session responds to messages."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import Event
from typing import Any, Protocol

from pydantic import JsonValue

from toolboard.llm.chat import Channel, Message, ModelInfo, Request
from toolboard.records import Case, Outcome, Passage, PlayedCall, Step
from toolboard.tasks.toolbox import Toolbox


class Ended(BaseException):
    """It will give no answer. Not an `Exception`, so that an agent's own error handling cannot swallow it."""

    def __init__(self, outcome: Outcome, error: str | None = None, traceback: str | None = None) -> None:
        self.outcome: Outcome = outcome
        self.error, self.traceback = error, traceback


@dataclass(frozen=True)
class Watcher:
    on_text: Callable[[Channel, str], None] = lambda channel, piece: None
    on_steps: Callable[[list[Step]], None] = lambda steps: None
    on_context: Callable[[list[Passage]], None] = lambda passages: None
    on_request: Callable[[Request], None] = lambda request: None


@dataclass(frozen=True)
class Stage:
    """What one episode gives its target: the case, the environment's tools, and its link to the run."""

    case: Case
    toolbox: Toolbox
    seed: str
    cancel: Event
    watcher: Watcher
    has_user: bool = False
    """Whether anyone may reply to an answer."""


class Session(ABC):
    """One episode while it runs. It keeps the record of what the target did."""

    def __init__(self, stage: Stage) -> None:
        self.case, self.toolbox, self.seed = stage.case, stage.toolbox, stage.seed
        self.cancel, self.watcher, self.has_user = stage.cancel, stage.watcher, stage.has_user
        self.steps: list[Step] = []
        self.context: list[Passage] = []
        """The passages that the target says it found by itself."""
        self.outputs: dict[str, JsonValue] = {}

    @abstractmethod
    def respond(self, messages: Sequence[Message]) -> str | None:
        """Its answer. Raises `Ended` for a failure of its own; anything else that it raises is not scored.

        In a conversation it is called again, with its answer and the user's reply added to `messages`.
        """

    @property
    def turn(self) -> list[Step]:
        """The steps since the user last spoke."""
        return self.steps[max((at for at, step in enumerate(self.steps, 1) if step.user is not None), default=0) :]

    @property
    def latest(self) -> Step:
        """The last step of this turn, or an empty one."""
        return self.turn[-1] if self.turn else Step(text="")

    def amend(self, **changes: Any) -> None:
        """Changes the latest step. With none in this turn, one is made."""
        self.steps[len(self.steps) - bool(self.turn) :] = [self.latest.model_copy(update=changes)]
        self.watcher.on_steps(list(self.steps))

    def record(self, call: PlayedCall) -> PlayedCall:
        self.amend(calls=[*self.latest.calls, call])
        return call


class Target(Protocol):
    @property
    def info(self) -> ModelInfo: ...

    def open(self, stage: Stage) -> Session: ...

    def peak_memory(self) -> int | None:
        """None where it cannot be told from Toolboard's own."""
