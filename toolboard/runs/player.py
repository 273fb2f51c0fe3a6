"""Plays one case with one target, and returns the episode, not yet scored."""

import sys
import time
from dataclasses import dataclass, replace
from threading import Event
from typing import Any

from toolboard.errors import describe
from toolboard.llm.chat import Message
from toolboard.rag.retriever import Retriever
from toolboard.records import Case, Episode
from toolboard.targets.passages import Reading, with_passages
from toolboard.targets.session import Ended, Stage, Target, Watcher
from toolboard.tasks.task import Task
from toolboard.tasks.toolbox import Toolbox


@dataclass(frozen=True)
class Player:
    target: Target
    task: Task
    seed: int
    cancel: Event
    retriever: Retriever | None = None

    def play(self, case: Case, trial: int, watcher: Watcher) -> tuple[Episode, BaseException | None]:
        """The episode, and the fault that left it unscored, if any. Raises only `Cancelled`."""
        started, session, fault = time.time(), None, None
        ending: dict[str, Any] = {}
        reading = Reading(self.retriever, case, watcher.on_context) if self.retriever else None
        try:
            task, messages = self._with_documents(case, reading)
            with Toolbox(task, case, self.cancel) as toolbox:
                session = self.target.open(Stage(case, toolbox, f"{self.seed}/{case.id}/{trial}", self.cancel, watcher))
                try:
                    ending = {"outcome": "answered", "output": session.respond(messages)}
                except Ended as ended:
                    ending = {"outcome": ended.outcome, "error": ended.error, "traceback": ended.traceback}
                ending["state"] = session.outputs["state"] if "state" in session.outputs else toolbox.read_state()
        except (Exception, SystemExit) as error:
            ending, fault = ending | {"outcome": "error", "error": describe(error)}, error
        episode = Episode(
            case_id=case.id,
            trial=trial,
            question=case.question,
            context=reading.passages if reading else session.context if session else [],
            steps=session.steps if session else [],
            outputs=session.outputs if session else {},
            started=round(started, 3),
            seconds=round(time.time() - started, 3),
            **ending,
        )
        return episode, fault

    def _with_documents(self, case: Case, reading: Reading | None) -> tuple[Task, list[Message]]:
        """They come as a search tool, or as passages before the user's last words."""
        messages = list(case.conversation)
        if reading and self.retriever and self.retriever.settings.mode == "agentic":
            return replace(self.task, tools=[reading.search], environment=None, max_observation=sys.maxsize), messages
        if reading:
            last = max(place for place, turn in enumerate(messages) if turn["role"] == "user")
            messages[last] = {"role": "user", "content": with_passages(case.question, reading.retrieve(case.question))}
        return self.task, messages
