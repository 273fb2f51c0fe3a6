"""Answers that were given elsewhere, and came with the cases, as a target."""

from collections.abc import Sequence

from toolboard.llm.chat import Message, ModelInfo
from toolboard.targets.outputs import take_text
from toolboard.targets.session import Session, Stage


class Log:
    def __init__(self, name: str) -> None:
        self.info = ModelInfo(name=name, engine="log", hardware="none", concurrency=1)

    def open(self, stage: Stage) -> Session:
        return _Replay(stage)

    def peak_memory(self) -> None:
        return None


class _Replay(Session):
    def respond(self, messages: Sequence[Message]) -> str:
        return take_text(self, self.case.output or "")
