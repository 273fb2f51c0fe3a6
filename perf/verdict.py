"""How often the verdict and the comparisons are wrong, and how often they decide: `python -m perf.verdict`.

Everything is seeded, and no model runs. It takes about two minutes; name parts to run only those:
`python -m perf.verdict pairs false power intervals speed`.
"""

import itertools
import sys
import timeit
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import gammaln, ndtri, xlogy

from toolboard.analysis.bounds import case_weights, p_above, p_from_sums
from toolboard.analysis.choice import choose
from toolboard.analysis.paired import ALPHA, beats, difference

JUST = 1e-4
"""How far outside the margin or under the minimum a bad entrant is: the nearer, the harder to catch."""


@dataclass(frozen=True)
class Setting:
    rates: Sequence[float]
    """The true scores, cheapest entrant first."""
    cases: Sequence[int]
    """For each task."""
    margin: float = 0.1
    min_score: float | None = None
    correlation: float = 0
    """Of how hard a case is for two entrants. At 1, a case that one solves is solved by every better one."""
    trials: int = 1
    ungraded: float = 0
    """The chance that a wrong answer of any entrant but the dearest is not graded."""

    def shipped(self, boards: int, seed: int = 0) -> Any:
        """For each entrant, the share of boards that ship it."""
        rng, counts = np.random.default_rng(seed), np.zeros(len(self.rates))
        shape, cuts = (len(self.rates), sum(self.cases), self.trials), np.cumsum(self.cases)[:-1]
        skill = ndtri(self.rates)[:, None, None]
        for _ in range(boards):
            shared, own = rng.standard_normal((shape[1], 1)), rng.standard_normal(shape)
            worst = best = np.sqrt(self.correlation) * shared + np.sqrt(1 - self.correlation) * own < skill
            if self.ungraded:
                best = worst.copy()
                best[:-1] |= rng.random(shape)[:-1] < self.ungraded
            tables = [np.split(each.mean(axis=2), cuts, axis=1) for each in (worst, best)]
            ship = choose(tables[0], tables[1], range(len(self.rates)), self.margin, self.min_score).ship
            if ship is not None:
                counts[ship] += 1
        return counts / boards

    def false_ships(self, boards: int, seed: int = 0) -> float:
        is_bad = np.array(self.rates) < max(max(self.rates) - self.margin, self.min_score or 0)
        return float(self.shipped(boards, seed)[is_bad].sum())


def just_outside(entrants: int, top: float, cases: Sequence[int], margin: float = 0.1, **rest: Any) -> Setting:
    """The dearest is the best, and all others are just too far below it."""
    return Setting([top - margin - JUST] * (entrants - 1) + [top], cases, margin, **rest)


def just_under(entrants: int, minimum: float, cases: Sequence[int], **rest: Any) -> Setting:
    """All are just under the minimum score, and the margin stops nobody."""
    return Setting([minimum - JUST] * entrants, cases, 1, minimum, **rest)


def exact_errors(cases: int, gap: float, noise: float) -> tuple[float, float]:
    """For two entrants on right and wrong, summed over every outcome: how often a bound and an interval miss the gap.

    `noise` is the chance that the weaker one alone solves a case.
    """
    wins, differing = np.triu_indices(cases + 1)
    counts = np.stack([wins, cases - differing, differing - wins], axis=1)
    chances = [noise + max(gap, 0), max(1 - abs(gap) - 2 * noise, 0), noise + max(-gap, 0)]
    chance = np.exp(gammaln(cases + 1) + (xlogy(counts, chances) - gammaln(counts + 1)).sum(axis=1))

    def p_values(sign: int) -> Any:
        excess = sign * (np.array([1, 0, -1]) - gap)
        up, down = np.maximum(excess, 0), np.maximum(-excess, 0)
        return p_from_sums(counts @ up, counts @ up**2, counts @ down, counts @ down**2, 1 + sign * gap)

    above, below = p_values(1), p_values(-1)
    return float(chance[above < ALPHA].sum()), float(chance[np.minimum(above, below) < ALPHA / 2].sum())


def pairs() -> None:
    print("Two entrants, right and wrong, exactly: the worst over margins of 0 to 50 points and all agreements")
    grid = list(itertools.product((0, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5), (0, 0.01, 0.05, 0.1, 0.25, 0.45)))
    for cases in (10, 20, 50, 100, 200, 500):
        errors = [exact_errors(cases, -margin, noise) for margin, noise in grid if margin + 2 * noise <= 1]
        ship, missed = np.max(errors, axis=0)
        print(f"  {cases} cases: false Ship {ship:.2%}; the 95% interval covers {1 - missed:.2%}", flush=True)


def false() -> None:
    print("False Ships: the worst setting of each kind by 300 boards each, measured again on 5,000 fresh boards")
    sizes, tops = ([20], [100], [500]), (0.5, 0.8, 0.99)
    kinds = {
        f"{entrants} entrants, just outside the margin": [
            just_outside(entrants, top, cases, margin, correlation=correlation)
            for top, cases, margin, correlation in itertools.product(tops, sizes, (0, 0.1), (0, 0.7, 1))
        ]
        for entrants in (3, 5, 10)
    }
    grid = list(itertools.product((2, 10), tops, sizes))
    kinds["always right, against 9 just outside"] = [
        just_outside(10, 1, cases, margin) for cases in sizes for margin in (0.05, 0.1, 0.3)
    ]
    kinds["just under the minimum"] = [just_under(*each) for each in grid]
    kinds["1 or 3 just outside, and the rest of 10 further"] = [
        Setting([top - 0.1 - JUST] * near + [top - 0.1 - further] * (9 - near) + [top], [cases])
        for near, top, further, cases in itertools.product((1, 3), (0.6, 1), (0.03, 0.1, 0.3), (100, 500))
    ]
    kinds["1 just outside, and 4 equally good"] = [
        Setting([top - 0.1 - JUST] + [top] * 4, cases, correlation=correlation)
        for top, cases, correlation in itertools.product((0.6, 1), sizes, (0, 1))
    ]
    kinds["unequal tasks"] = [
        just_outside(entrants, top, cases)
        for entrants, top, cases in itertools.product((2, 10), tops, ([8, 44], [20, 80, 400]))
    ]
    kinds["3 trials"] = [just_outside(*each, trials=3, correlation=0.5) for each in grid]
    kinds["a third of wrong answers ungraded"] = [just_outside(*each, ungraded=1 / 3) for each in grid]
    for kind, settings in kinds.items():
        worst = max(settings, key=lambda setting: setting.false_ships(300))
        where = f"best {max(worst.rates):.0%}, {len(worst.rates)} entrants, {worst.cases} cases, margin {worst.margin}"
        print(f"  {kind}: {worst.false_ships(5000, seed=1):.1%} ({where})", flush=True)
    print(f"  80% and nine at 69.5%, 200 cases: {Setting([0.695] * 9 + [0.8], [200]).false_ships(5000):.1%}")


def power() -> None:
    print("Power at a margin of 10 points, correlation 0.7, 1,000 boards: any Ship / the cheapest good entrant")
    boards: dict[str, tuple[list[float], float | None]] = {
        "2 at 80%": ([0.8] * 2, None),
        "2 at 80%, minimum 70%": ([0.8] * 2, 0.7),
        "77% and 80%": ([0.77, 0.8], None),
        "60% and 80%": ([0.6, 0.8], None),
        "5 at 80%": ([0.8] * 5, None),
        "10 at 80%": ([0.8] * 10, None),
        "8 at 20% to 55%, and 2 at 80%": ([*np.linspace(0.2, 0.55, 8), 0.8, 0.8], None),
    }
    for name, (rates, minimum) in boards.items():
        cheapest = next(index for index, rate in enumerate(rates) if rate > 0.7)
        shares = {n: Setting(rates, [n], 0.1, minimum, 0.7).shipped(1000) for n in (20, 50, 100, 200, 500)}
        cells = (f"{n}: {each.sum():.0%} / {each[cheapest]:.0%}" for n, each in shares.items())
        print(f"  {name}: {', '.join(cells)}", flush=True)


def intervals() -> None:
    print("Differences of other scores, 4,000 samples: covers the true gap / finds a winner")
    rng = np.random.default_rng(0)
    kinds: dict[str, tuple[Callable[[Any], Any], float, float | None]] = {
        "4 trials, equal": (lambda n: (rng.binomial(4, 0.5, n) - rng.binomial(4, 0.5, n)) / 4, 0, -1),
        "4 trials, 15 points": (lambda n: (rng.binomial(4, 0.65, n) - rng.binomial(4, 0.5, n)) / 4, 0.15, -1),
        "share, small gains that rare failures cancel": (lambda n: np.where(rng.random(n) < 1 / 11, -1, 0.1), 0, -1),
        "share, a steady 5 points": (lambda n: rng.normal(0.05, 0.1, n), 0.05, -1),
        "unbounded, normal, equal": (lambda n: rng.normal(0, 1, n), 0, None),
        "unbounded, normal, half a deviation": (lambda n: rng.normal(0.5, 1, n), 0.5, None),
        "unbounded, long tails, equal": (lambda n: rng.lognormal(size=n) - rng.lognormal(size=n), 0, None),
        "unbounded, skewed, all one way": (lambda n: rng.exponential(size=n), 1, None),
        "unbounded, 1 case in 5 differs": (lambda n: 3 * (rng.random(n) < 0.2), 0.6, None),
    }
    for name, (draw, truth, floor) in kinds.items():
        cells = []
        for cases in (10, 20, 50, 100, 500):
            gaps, weights = draw((4000, cases)), case_weights([cases])
            missed, won = (
                np.minimum(p_above(gaps, weights, level, floor), p_above(-gaps, weights, -level, floor)) < ALPHA / 2
                for level in (truth, 0)
            )
            cells.append(f"{cases}: {1 - missed.mean():.1%} / {won.mean():.1%}")
        print(f"  {name}: {', '.join(cells)}", flush=True)


def speed() -> None:
    print("200 entrants, 5 tasks of 200 cases; in brackets, as a multiple of one comparison of two entrants")
    rng = np.random.default_rng(0)
    spread, level = rng.random((200, 1)), np.full((200, 1), 0.8)
    boards: dict[str, Any] = {
        "spread out": rng.binomial(1, spread, (5, 200, 200)) * 1.0,
        "all equal": rng.binomial(1, level, (5, 200, 200)) * 1.0,
        "3 trials": rng.binomial(3, spread, (5, 200, 200)) / 3,
        "partial credit": rng.random((5, 200, 200)) * spread,
    }

    def seconds(action: Callable[[], Any]) -> float:
        return min(timeit.repeat(action, number=1, repeat=3))

    for name, tables in boards.items():
        one = seconds(partial(difference, tables[:, 0] - tables[:, 1]))
        times = {f"margin {m}": seconds(partial(choose, tables, tables, range(200), m)) for m in (0.02, 0.07, 0.1)}
        times["ranks"] = seconds(partial(beats, np.hstack(list(tables)), case_weights([200] * 5)))
        cells = (f"{what} {took * 1000:.0f} ms ({took / one:.0f} ×)" for what, took in times.items())
        print(f"  {name}: {', '.join(cells)}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (pairs, false, power, intervals, speed)}
    for name in sys.argv[1:] or parts:
        if name not in parts:
            sys.exit(f"There is no part {name!r}; choose from {', '.join(parts)}.")
        parts[name]()
