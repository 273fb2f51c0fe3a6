"""Plays one case with one target, and returns the episode, not yet scored."""

import sys
import time
from dataclasses import dataclass, replace
from threading import Event
from typing import Any

from toolboard.errors import describe
from toolboard.llm.chat import turn_messages
from toolboard.planning.chats import Chat
from toolboard.rag.retriever import Retriever
from toolboard.records import Case, Episode
from toolboard.runs.user_model import UserModel
from toolboard.runs.users import User, user_for
from toolboard.targets.passages import Reading, opening, with_found
from toolboard.targets.session import Ended, Session, Stage, Target, Watcher
from toolboard.tasks.task import Task
from toolboard.tasks.toolbox import Toolbox


@dataclass(frozen=True)
class Player:
    target: Target
    task: Task
    seed: int
    cancel: Event
    retriever: Retriever | None = None
    user_model: UserModel | None = None
    chat: Chat | None = None

    def play(self, case: Case, trial: int, watcher: Watcher) -> tuple[Episode, BaseException | None]:
        """The episode, and the fault that left it unscored, if any. Raises only `Cancelled`."""
        started, session, fault = time.time(), None, None
        ending: dict[str, Any] = {}
        reading = Reading(self.retriever, case, watcher.on_context) if self.retriever else None
        seed = f"{self.seed}/{case.id}/{trial}"
        user = None if self.chat else user_for(case, self.task, self.user_model, seed, self.cancel)
        fresh = Toolbox(self._with_search(reading), case, self.cancel)
        try:
            with self.chat.keeping(fresh, self.task, self.cancel) if self.chat else fresh as toolbox:
                session = self.target.open(Stage(case, toolbox, seed, self.cancel, watcher, user is not None))
                try:
                    ending = {"outcome": "answered", "output": self._converse(session, user, reading)}
                except Ended as ended:
                    ending = {"outcome": ended.outcome, "error": ended.error, "traceback": ended.traceback}
                ending["state"] = session.outputs["state"] if "state" in session.outputs else toolbox.read_state()
        except (Exception, SystemExit) as error:
            ending, fault = ending | {"outcome": "error", "error": describe(error)}, error
        episode = Episode(
            case_id=case.id,
            trial=trial,
            question=case.question,
            images=[] if self.retriever and self.retriever.settings.mode == "closed-book" else case.images,
            context=reading.passages if reading else session.context if session else [],
            steps=session.steps if session else [],
            outputs=session.outputs if session else {},
            started=round(started, 3),
            seconds=round(time.time() - started - fresh.server_seconds - (user.seconds if user else 0), 3),
            has_user=user is not None,
            **ending,
        )
        if self.chat:
            self.chat.episodes.append(episode)
        return episode, fault

    def _converse(self, session: Session, user: User | None, reading: Reading | None) -> str | None:
        """The target and the user take turns until the user is silent. Returns the last answer."""
        messages = opening(session.case, self.retriever.settings if self.retriever else None)
        while True:
            if reading and not self._searches:  # passages come before the user's last words
                last = max(place for place, turn in enumerate(messages) if turn["role"] == "user")
                messages[last] = with_found(messages[last], reading.retrieve(messages[last]["content"]))
            answer = session.respond(messages)
            if user is None or (said := user.reply_to(answer)) is None:
                return answer
            messages += [*turn_messages(session.turn, answer, len(messages)), {"role": "user", "content": said}]
            session.amend(user=said)
            session.toolbox.next_turn()

    @property
    def _searches(self) -> bool:
        return self.retriever is not None and self.retriever.settings.mode == "agentic"

    def _with_search(self, reading: Reading | None) -> Task:
        if reading and self._searches:
            return replace(self.task, tools=[reading.search], environment=None, max_observation=sys.maxsize)
        return self.task
