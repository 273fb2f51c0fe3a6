"""Who speaks after an answer: the case's script, the task's function, or a model. A fault of theirs is not scored."""

import copy
import time
from collections.abc import Callable
from threading import Event

from toolboard.errors import Cancelled, ToolboardError, describe
from toolboard.llm.chat import Message
from toolboard.records import Case
from toolboard.records.images import with_images
from toolboard.runs.user_model import UserModel
from toolboard.tasks.task import Task
from toolboard.usercode.awaiting import settled

MOST_TURNS = 20
"""After so many replies a function or a model is no longer asked, and the episode is graded as it stands."""


class User:
    """One episode's. It hears what the agent says, and sees none of its calls."""

    def __init__(self, case: Case, speak: Callable[[list[Message], int], str | None], cancel: Event) -> None:
        self._said = [
            with_images({"role": turn["role"], "content": turn["content"]}, turn.get("images"))
            for turn in case.conversation
            if turn["role"] in ("user", "assistant") and "tool_calls" not in turn
        ]
        self._speak, self._cancel = speak, cancel
        self._replies, self._most = 0, max(MOST_TURNS, len(case.turns))
        self.seconds = 0.0
        """How long it took to speak, which is no part of the agent's time."""

    def reply_to(self, answer: str | None) -> str | None:
        if self._cancel.is_set():
            raise Cancelled
        if answer is None:
            raise ToolboardError("The target returned no key called `answer` or `output`, so the user cannot reply.")
        if self._replies >= self._most:
            return None
        self._said.append({"role": "assistant", "content": answer})
        started = time.perf_counter()
        said = self._speak(copy.deepcopy(self._said), self._replies)
        self.seconds += time.perf_counter() - started
        self._said.append({"role": "user", "content": said})
        self._replies += 1
        return said


def user_for(case: Case, task: Task, model: UserModel | None, seed: str, cancel: Event) -> User | None:
    if model and case.user_goal:
        return User(case, lambda said, _: model.speak(case, said, seed, cancel), cancel)
    if case.turns:
        return User(case, lambda _, replies: case.turns[replies] if replies < len(case.turns) else None, cancel)
    if task.user and case.tools is None:
        return User(case, lambda said, _: _ask_function(task, case, said), cancel)
    return None


def _ask_function(task: Task, case: Case, said: list[Message]) -> str | None:
    assert task.user
    try:
        reply = settled(task.user(case, said))
    except (Exception, SystemExit) as error:
        raise ToolboardError(f"The user of {task.name} raised {describe(error)}") from error
    if reply is not None and not isinstance(reply, str):
        raise ToolboardError(f"The user of {task.name} returned a {type(reply).__name__}; return text, or None to end.")
    return reply if reply and reply.strip() else None
