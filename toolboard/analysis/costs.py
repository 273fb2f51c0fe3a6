"""What one user of an entrant would meet, pooled over its runs. docs/costs.md has the method."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from toolboard.store.run import Run
from toolboard.text import counted, gigabytes


@dataclass(frozen=True)
class Cost:
    """Seconds and bytes. A figure is None where it is not known."""

    latency: float | None = None
    """The median episode."""
    latency_p95: float | None = None
    first_token: float | None = None
    memory: int | None = None
    tokens_per_second: float | None = None
    """Throughput: of all the episodes that ran side by side."""
    measured: int = 0
    """How many episodes were timed alone."""
    under_load: bool = False
    """One of the runs has no episode that was timed alone, so its latency and memory are those of its batch."""


def cost_of(runs: Sequence[Run]) -> Cost:
    runs = [run for run in runs if run.summary.latencies and not run.info.is_log]
    if not runs:
        return Cost()
    summaries = [run.summary for run in runs]
    latencies = sorted(chain.from_iterable(each.latencies for each in summaries))
    waits = [seconds for each in summaries if each.first_token for seconds in [each.first_token] * len(each.latencies)]
    timed = [each for each in summaries if each.tokens_per_second]
    tokens, seconds = sum(each.completion_tokens or 0 for each in timed), sum(each.seconds for each in timed)
    return Cost(
        latency=_quantile(latencies, 0.5),
        latency_p95=_quantile(latencies, 0.95),
        first_token=statistics.median(waits) if waits else None,
        memory=max(run.summary.memory or run.info.peak_memory or 0 for run in runs) or None,
        tokens_per_second=tokens / seconds if timed else None,
        measured=sum(each.timed_alone for each in summaries),
        under_load=not all(each.timed_alone for each in summaries),
    )


def describe_cost(cost: Cost) -> str:
    if not cost.latency:
        return ""
    figures = [
        f"median {_seconds(cost.latency)}",
        cost.latency_p95 and f"95th percentile {_seconds(cost.latency_p95)}",
        cost.first_token and f"first token {_seconds(cost.first_token)}",
        cost.memory and f"memory {gigabytes(cost.memory)}",
    ]
    listed = ", ".join(str(figure) for figure in figures if figure)
    if cost.under_load:
        return f"Under load, as no episode was timed alone: {listed}."
    episodes = counted(cost.measured, "episode")
    return f"For one user, from {episodes} timed alone: {listed}."


def _seconds(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"


def _quantile(ordered: list[float], share: float) -> float:
    place = share * (len(ordered) - 1)
    below, above = ordered[int(place)], ordered[min(int(place) + 1, len(ordered) - 1)]
    return round(below + (above - below) * (place % 1), 4)
