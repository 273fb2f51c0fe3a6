"""Times episodes with nothing else running, as one user would meet them. docs/costs.md has the method.

Only a model that Toolboard runs is asked twice. A user's server, function, service and tools see each episode once.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, runtime_checkable

from toolboard.errors import Cancelled
from toolboard.llm.chat import Channel, ChatModel, Request
from toolboard.llm.vision.parts import images_in
from toolboard.records import Episode, Step, Timing
from toolboard.runs.progress import Key
from toolboard.store.latency import USUAL_WEIGHTS, work_of
from toolboard.targets.agent import Agent, counts_of
from toolboard.targets.session import Target, Watcher

SHARE = 0.15
"""Of the time that the episodes took, how much more may go on timing a few alone."""
_FEWEST_TO_REPLAY = 3
"""In a smaller run, one episode more or less is much of the wait."""
_MOST_HELD_BACK = 20
MOST_RECORDED = 48
_REPLAY_ORDER = (0.5, 0.9, 0.25, 0.75, 0.1, 0.6, 0.97, 0.4, 0.82, 0.18, 0.68, 0.32)
"""Places among the recorded episodes, from least work to most."""


@runtime_checkable
class Replayable(ChatModel, Protocol):
    """It costs nothing to ask again, and can be made to forget that it was asked."""

    def forget_all_but_start_of(self, requests: Sequence[Request]) -> None: ...


@runtime_checkable
class _KnowsItsCache(Protocol):
    def memory_alone(self) -> tuple[int, int]:
        """The most bytes in use apart from the cache, and the bytes that each token adds to that."""


@dataclass
class Stopwatch:
    """Notes one episode's requests, and how long the first one waited for a token."""

    requests: list[Request] = field(default_factory=list)
    first_token: float | None = None
    _asked: float = 0

    def around(self, watcher: Watcher) -> Watcher:
        def on_request(request: Request) -> None:
            self.requests.append(request)
            self._asked = time.perf_counter()

        def on_text(channel: Channel, piece: str) -> None:
            if self.first_token is None and len(self.requests) == 1:
                self.first_token = round(time.perf_counter() - self._asked, 4)
            watcher.on_text(channel, piece)

        return replace(watcher, on_request=on_request, on_text=on_text)


def replayable(target: Target) -> Replayable | None:
    return target.model if isinstance(target, Agent) and isinstance(target.model, Replayable) else None


def met_cached_images(target: Target, stopwatch: Stopwatch) -> bool:
    """Whether an earlier episode may have encoded its images. It is then timed by a replay, even if it ran alone."""
    return bool(replayable(target)) and target.info.engine != "generate" and _has_images(stopwatch.requests)


def to_hold_back(waiting: Sequence[Key], concurrency: int) -> list[Key]:
    """Those to play alone. Each takes the time in which a whole batch could have been played."""
    affordable = max(2, round(SHARE * len(waiting) / (concurrency - 1)))
    # A run that fits in one batch would take twice as long.
    return _spread(waiting, min(affordable, (len(waiting) - 1) // concurrency, _MOST_HELD_BACK))


def to_record(waiting: Sequence[Key]) -> list[Key]:
    """Those from which the ones to replay are chosen."""
    return _spread(waiting, MOST_RECORDED) if len(waiting) >= _FEWEST_TO_REPLAY else []


def timing_of(target: Target, key: Key, stopwatch: Stopwatch) -> Timing:
    model = target.model if isinstance(target, Agent) else None
    memory, per_token = model.memory_alone() if isinstance(model, _KnowsItsCache) else (target.peak_memory(), 0)
    return Timing(
        case_id=key[0], trial=key[1], first_token=stopwatch.first_token, memory=memory, bytes_per_token=per_token
    )


def replay(target: Target, recorded: Sequence[tuple[Episode, list[Request]]], seconds: float) -> Iterator[Timing]:
    """Sends some episodes' requests again, one at a time, for about so many seconds. At least one request is sent."""
    model, started = replayable(target), time.perf_counter()
    assert model
    ranked = sorted(recorded, key=lambda each: sum(map(_effort, each[0].steps)))
    chosen = [ranked[place] for place in dict.fromkeys(int(share * len(ranked)) for share in _REPLAY_ORDER)]
    firsts = [requests[0] for _, requests in chosen]
    model.forget_all_but_start_of(firsts)
    spent = effort = 0.0
    for episode, requests in chosen:
        if (with_images := _has_images(requests)) and effort:  # each user brings an image of their own
            if time.perf_counter() - started + _effort(episode.steps[0]) * spent / effort > seconds:
                continue
            model.forget_all_but_start_of(firsts)
        stopwatch, steps = Stopwatch(), []
        watcher = stopwatch.around(Watcher())
        for step, request in zip(episode.steps, requests, strict=False):
            asked = time.perf_counter()
            if request.cancel.is_set():
                raise Cancelled
            if effort and asked - started + _effort(step) * spent / effort > seconds:
                break
            watcher.on_request(request)
            completion = model.chat(replace(request, on_text=watcher.on_text))
            steps.append(Step(text="", seconds=round(time.perf_counter() - asked, 4), **counts_of(completion)))
            spent, effort = spent + steps[-1].seconds, effort + _effort(steps[-1])
        if steps:
            found = {"replayed": steps, "with_images": with_images}
            yield timing_of(target, episode.key, stopwatch).model_copy(update=found)


def _has_images(requests: Sequence[Request]) -> bool:
    return any(images_in(request.messages) for request in requests)


def _effort(step: Step) -> float:
    read = (step.prompt_tokens or 0) - (step.cached_tokens or 0)
    return sum(amount * weight for amount, weight in zip(work_of(step, read), USUAL_WEIGHTS, strict=True))


def _spread(keys: Sequence[Key], count: int) -> list[Key]:
    """Evenly, as cases often come in order of difficulty. First trials only: a cache may hold a later one."""
    firsts = [key for key in keys if key[1] == 0]
    count = min(count, len(firsts))
    return [firsts[int((place + 0.5) * len(firsts) / count)] for place in range(count)]
