"""How far a job has got, with its live log. Any number of watchers read it, and consume nothing."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from toolboard.llm.chat import Channel
from toolboard.records import Case, Episode, Image, Passage, Step
from toolboard.store.summary import Summary
from toolboard.targets.session import Watcher

Key = tuple[str, int]
"""A case's id and a trial."""

Cell = Literal["waiting", "running", "right", "wrong", "ungraded", "unscored"]

_numbers = itertools.count(1)
_RECENT_EPISODES = 64


@dataclass(frozen=True)
class Live:
    """An episode so far. `reasoning` and `text` are the reply that is being written."""

    question: str
    steps: tuple[Step, ...] = ()
    context: tuple[Passage, ...] = ()
    reasoning: str = ""
    text: str = ""
    images: Sequence[Image] = ()


@dataclass(frozen=True)
class Event:
    """A step that is over, or a whole episode."""

    number: int
    key: Key
    item: Step | Episode


class Progress:
    def __init__(self, cases: Sequence[Case], trials: int) -> None:
        self.cells: dict[Key, Cell] = {(case.id, trial): "waiting" for case in cases for trial in range(trials)}
        self.live: dict[Key, Live] = {}
        self.recent: dict[Key, Episode] = {}
        """The latest episodes only, so that memory stays flat. The rest are on disk."""
        self.version = 0
        """Grows with every change."""
        self._cases = cases
        self._events: deque[Event] = deque(maxlen=256)
        self._lock = threading.Lock()
        self._playing = self._closed = False
        self._started = self._ended = 0.0
        self.tokens = self._played = self._steps_played = 0

    def mark_played(self, summary: Summary) -> None:
        scores = summary.scores.get("correct") or [None] * len(summary.case_ids)
        self.cells.update(zip(zip(summary.case_ids, summary.trials, strict=True), map(cell_of, scores), strict=True))

    def set_playing(self, playing: bool) -> None:
        self._playing = playing
        if playing:
            self._started = time.monotonic()
        self.version += 1

    def close(self) -> None:
        """An episode that was cut short is waiting again, and what it still reports is ignored."""
        with self._lock:
            self._playing, self._closed = False, True
            self.cells.update(dict.fromkeys(self.live, "waiting"))
            self.live = {}
            self.version += 1

    def watch(self, case: Case, trial: int) -> Watcher:
        key = (case.id, trial)

        def on_text(channel: Channel, piece: str) -> None:
            with self._lock:
                if live := self.live.get(key):
                    self.live[key] = replace(live, **{channel: getattr(live, channel) + piece})
                    self.tokens += 1
                    self.version += 1

        def on_steps(steps: list[Step]) -> None:
            with self._lock:
                if live := self.live.get(key):
                    if len(steps) > len(live.steps) > 0:
                        self._announce(key, live.steps[-1])
                    self.live[key] = Live(live.question, tuple(steps), live.context, images=live.images)
                    self.version += 1

        def on_context(passages: list[Passage]) -> None:
            with self._lock:
                if live := self.live.get(key):
                    self.live[key] = replace(live, context=tuple(passages))
                    self.version += 1

        with self._lock:
            if not self._closed:
                self.cells[key], self.live[key] = "running", Live(case.question, images=case.images)
                self.version += 1
        return Watcher(on_text, on_steps, on_context)

    def record(self, episode: Episode) -> None:
        with self._lock:
            self.recent[episode.key] = episode
            if len(self.recent) > _RECENT_EPISODES:
                del self.recent[next(iter(self.recent))]
            self.cells[episode.key] = (
                "unscored" if episode.outcome == "error" else cell_of(episode.scores.get("correct"))
            )
            self.live.pop(episode.key, None)
            self._played, self._ended = self._played + 1, time.monotonic()
            self._steps_played += len(episode.steps)
            if episode.steps:
                self._announce(episode.key, episode.steps[-1])
            self._announce(episode.key, episode)
            self.version += 1

    def show(self, live: dict[Key, Live], tokens: int) -> None:
        """Takes over the running episodes of a worker elsewhere."""
        with self._lock:
            self.cells.update(dict.fromkeys(self.live, "waiting"))
            live = {key: each for key, each in live.items() if self.cells[key] in ("waiting", "unscored")}
            for key, each in live.items():
                for step in each.steps[max(0, len(self.live.get(key, Live("")).steps) - 1) : -1]:
                    self._announce(key, step)
            self.cells.update(dict.fromkeys(live, "running"))
            self.live, self.tokens = live, tokens
            self.version += 1

    def events_after(self, cursor: int) -> list[Event]:
        with self._lock:
            return [event for event in self._events if event.number > cursor]

    def count(self, *cells: Cell) -> int:
        return sum(cell in cells for cell in list(self.cells.values()))

    @property
    def finished(self) -> int:
        return len(self.cells) - self.count("waiting", "running")

    @property
    def tokens_per_second(self) -> float | None:
        return self.tokens / max(self._elapsed, 0.1) if self.tokens and self._elapsed > 0 else None

    @property
    def seconds_left(self) -> float | None:
        """By steps rather than episodes, because episodes that run side by side tend to end together."""
        with self._lock:
            running = [len(live.steps) for live in self.live.values()]
            played, steps = self._played, self._steps_played
        if not self._playing or not steps + sum(running):
            return None
        cases = self._cases
        expected = sum(len(case.expected_steps or ()) + 1 for case in cases[:200]) / len(cases[:200])
        typical = (steps + 5 * expected) / (played + 5)
        left = self.count("waiting") * typical + sum(max(typical - made, 1) for made in running)
        return left * self._elapsed / (steps + sum(running) + len(running) / 2)

    @property
    def _elapsed(self) -> float:
        return (time.monotonic() if self._playing else self._ended) - self._started

    def _announce(self, key: Key, item: Step | Episode) -> None:
        self._events.append(Event(next(_numbers), key, item))


def cell_of(correct: float | None) -> Cell:
    return "ungraded" if correct is None else "right" if correct else "wrong"
