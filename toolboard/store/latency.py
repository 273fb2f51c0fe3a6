"""From the few episodes that were timed alone, works out what every episode of a run would take alone.

A few episodes rarely hit the median, and almost never the 95th percentile. But every step's work is known, so the few
need only say what each kind of work costs. docs/costs.md has the method.
"""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from toolboard.records import Episode, Step, Timing

Work = tuple[float, float, float, float]
"""Requests, passes through the model, drafted tokens, and prompt tokens read."""

USUAL_WEIGHTS: Work = (0.5, 1, 1 / 16, 1 / 16)
"""What each costs, in passes. The timed steps correct these; with very few, they mostly give the scale."""

_PULL = 0.1
"""How much a weight twice the usual counts against a fit, beside one step that is missed by its whole length."""
_CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True)
class Played:
    """All that matters here of an episode, so that a long run's transcripts need not be held."""

    key: tuple[str, int]
    seconds: float
    steps: list[tuple[Work, float]]
    """The work and the seconds of each request."""
    prompt: int
    """The tokens of its first prompt."""
    longest: int
    """The tokens of its whole conversation."""

    @classmethod
    def of(cls, episode: Episode, steps: Sequence[Step]) -> "Played":
        work: list[tuple[Work, float]] = []
        before = longest = 0
        for step in steps:
            if step.prompt_tokens is None:
                read = len(step.prompt_added) // _CHARACTERS_PER_TOKEN
            elif step.cached_tokens is None:
                read = max(0, step.prompt_tokens - before)
            else:  # what an earlier trial left in the cache would not be there for a user
                read = max(step.prompt_tokens - step.cached_tokens, step.prompt_tokens - before if work else 0)
            before = (step.prompt_tokens or 0) + (step.completion_tokens or 0)
            longest = max(longest, before)
            work.append((work_of(step, read), step.seconds))
        return cls(episode.key, episode.seconds, work, (steps[0].prompt_tokens or 0) if steps else 0, longest)


@dataclass(frozen=True)
class Alone:
    latencies: list[float]
    timed: int = 0
    first_token: float | None = None
    memory: int | None = None


def work_of(step: Step, read: int) -> Work:
    written = step.completion_tokens or len(step.reasoning + step.text) / _CHARACTERS_PER_TOKEN
    return 1, step.passes or written, step.drafted or 0, read


def estimate_alone(episodes: Sequence[Played], timings: Iterable[Timing]) -> Alone:
    """With no timing, the seconds are those that the episodes took."""
    by_key = {episode.key: episode for episode in episodes}
    timed = [each for each in timings if (each.case_id, each.trial) in by_key]
    pairs = [(each, by_key[each.case_id, each.trial]) for each in timed]
    typical = [(each, episode) for each, episode in pairs if not (episode.steps and (each.cold or each.trial))]
    if not timed or (not typical and len(timed) < len(episodes)):  # a cold start says too little of the rest
        return Alone(sorted(episode.seconds for episode in episodes))
    known = {episode.key: episode.seconds for each, episode in typical if not each.replayed}
    samples = [(each, _replayed(each) or episode.steps) for each, episode in typical or pairs]
    longest = max(episode.longest for episode in episodes)
    memory = max(each.memory + each.bytes_per_token * longest if each.memory else 0 for each in timed)
    first_token = None
    if steps := [step for _, steps in samples for step in steps if step[1] > 0]:
        # Episodes that start together may each find a server's cache empty. The timed ones show what a user finds.
        found = [
            episode.prompt - (_replayed(each) or episode.steps)[0][0][3] for each, episode in typical if episode.steps
        ]
        usually_warm = 0 if any(each.with_images for each in timed) else _warm_tokens(episodes)
        weights, warm = _fit(steps), max(usually_warm, statistics.median(found or [0]))
        work = {episode.key: _with_warm_start(episode, warm) for episode in episodes}
        guesses = {
            episode.key: max(0, episode.seconds - sum(seconds for _, seconds in episode.steps))
            + sum(_cost(each, weights) for each in work[episode.key])
            for episode in episodes
        }
        waits = [
            each.first_token / _wait(steps[0][0], weights) for each, steps in samples if each.first_token and steps
        ]
        if waits:
            usual = statistics.median(_wait(each[0], weights) for each in work.values() if each)
            first_token = round(min(statistics.median(waits) * usual, statistics.median((guesses | known).values())), 4)
    else:
        guesses = _rescaled(episodes, known)
    latencies = sorted(round(seconds, 4) for seconds in (guesses | known).values())
    return Alone(latencies, len({episode.key for _, episode in pairs}), first_token, memory or None)


def _replayed(timing: Timing) -> list[tuple[Work, float]]:
    return [
        (work_of(step, (step.prompt_tokens or 0) - (step.cached_tokens or 0)), step.seconds) for step in timing.replayed
    ]


def _fit(steps: Sequence[tuple[Work, float]]) -> Work:
    """Seconds for each kind of work: least squares on relative errors, pulled towards the usual weights."""
    work, seconds = np.array([each for each, _ in steps]) * USUAL_WEIGHTS, np.array([each for _, each in steps])
    usual = work.sum(axis=1)
    rows = np.vstack([work / usual[:, None], _PULL * np.eye(4)])
    wanted = np.concatenate([seconds / usual * usual.sum() / seconds.sum(), np.full(4, _PULL)])
    factors = np.linalg.lstsq(rows, wanted, rcond=None)[0].clip(min=0.01)
    request, step, draft, read = factors * USUAL_WEIGHTS * seconds.sum() / (work @ factors).sum()
    return float(request), float(step), float(draft), float(read)


def _cost(work: Work, weights: Work) -> float:
    return sum(amount * weight for amount, weight in zip(work, weights, strict=True))


def _wait(work: Work, weights: Work) -> float:
    """The part of a step that comes before its first token."""
    return _cost((1, 1, 0, work[3]), weights)


def _warm_tokens(episodes: Sequence[Played]) -> float:
    """How much of a first prompt is usually in the cache. Of a case's trials, one found nothing of its own there."""
    cached: dict[str, float] = {}
    for episode in episodes:
        if episode.steps and episode.prompt:
            found = episode.prompt - episode.steps[0][0][3]
            cached[episode.key[0]] = min(found, cached.get(episode.key[0], found))
    return statistics.median_high(cached.values() or [0])


def _with_warm_start(episode: Played, warm: float) -> list[Work]:
    work = [each for each, _ in episode.steps]
    if episode.prompt > warm:
        work[0] = (*work[0][:3], episode.prompt - warm)
    return work


def _rescaled(episodes: Sequence[Played], known: dict[tuple[str, int], float]) -> dict[tuple[str, int], float]:
    """A function's or a service's work is not known, so the rest keep their spread, around the timed ones' median."""
    rest = {episode.key: episode.seconds for episode in episodes if episode.key not in known}
    loaded = statistics.median(rest.values() or [0])
    scale = min(1, statistics.median(known.values()) / loaded) if known and loaded else 1
    return {key: seconds * scale for key, seconds in rest.items()}
