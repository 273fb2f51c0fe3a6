"""A conversation in the playground. Each turn is a job, and the environment lasts from one to the next."""

import contextlib
from collections.abc import Iterator
from threading import Event

from toolboard.errors import Cancelled, ToolboardError
from toolboard.llm.chat import Message, turn_messages
from toolboard.records import Episode
from toolboard.records.images import with_images
from toolboard.tasks.task import Task
from toolboard.tasks.toolbox import Toolbox


class Chat:
    def __init__(self) -> None:
        self.episodes: list[Episode] = []
        """One for each turn that is over."""
        self.is_closed = False
        self._toolbox: Toolbox | None = None
        self._is_playing = False

    @property
    def messages(self) -> list[Message]:
        messages: list[Message] = []
        for each in self.episodes:
            asked = with_images({"role": "user", "content": each.question}, each.images)
            messages += [asked, *turn_messages(each.steps, each.output, 0)]
        return messages

    @contextlib.contextmanager
    def keeping(self, fresh: Toolbox, task: Task, cancel: Event) -> Iterator[Toolbox]:
        """The first turn's toolbox, in place of a fresh one."""
        self._is_playing = True
        try:
            if self._toolbox and task.environment:
                self._toolbox.hand_to(cancel)
                self._toolbox.next_turn()
            else:  # plain tools have no world to keep
                self._close_toolbox()
                self._toolbox = fresh.__enter__()
            yield self._toolbox
        finally:
            self._is_playing = False
            if self.is_closed:
                self._close_toolbox()

    def close(self) -> None:
        """A turn that is being played closes the environment when it ends."""
        self.is_closed = True
        if not self._is_playing:
            self._close_toolbox()

    def _close_toolbox(self) -> None:
        toolbox, self._toolbox = self._toolbox, None
        if toolbox:
            toolbox.hand_to(Event())
            with contextlib.suppress(ToolboardError, Cancelled):
                toolbox.__exit__(None)
