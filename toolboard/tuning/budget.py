"""How a budget is shared between the search and the held-out test. Here a play is all the trials of one case."""

from dataclasses import dataclass

from toolboard.errors import InputError

USUAL_BUDGET = 400
MOST_BUDGET = 20_000
FEWEST_HELD_OUT = 10
"""The paired test can show nothing with under six cases that differ."""
FEWEST_CASES = 2 * FEWEST_HELD_OUT
_FEWEST_TO_SEARCH = 20


@dataclass(frozen=True)
class Budget:
    plays: int

    @classmethod
    def of(cls, episodes: int, trials: int, probe: int = 0) -> "Budget":
        """`probe` episodes are set aside first."""
        if episodes < (fewest := (2 * FEWEST_HELD_OUT + _FEWEST_TO_SEARCH) * trials + probe):
            raise InputError(
                f"A budget of {episodes} is too small. Tuning needs at least {fewest} episodes, so that after the "
                f"search the winner and the baseline can each play {FEWEST_HELD_OUT} held-out cases."
            )
        if episodes > MOST_BUDGET:
            raise InputError(f"A budget is at most {MOST_BUDGET:,} episodes.")
        return cls((episodes - probe) // trials)

    @property
    def held_out(self) -> int:
        """The most cases to hold out. Each is played twice."""
        return max(FEWEST_HELD_OUT, self.plays // 5)

    def for_search(self, held_out: int) -> int:
        return self.plays - 2 * held_out

    @property
    def lessons(self) -> int:
        """The most cases to learn from."""
        return min(max(self.plays // 30, 4), 24)
