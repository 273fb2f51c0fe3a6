"""Against scipy's own functions, and by seeded simulation."""

import numpy as np
import pytest
from scipy.stats import binomtest

from toolboard.analysis.intervals import estimate, mean_of, wilson
from toolboard.analysis.paired import beats, difference

ROUNDS = 2000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def covers(found, truth):
    return found.low <= truth <= found.high


@pytest.mark.parametrize("right", [0, 1, 10, 20])
def test_wilson_s_interval(right):
    found = wilson(right / 20, 20)
    assert (found.low, found.high) == pytest.approx(binomtest(right, 20).proportion_ci(method="wilson"))


@pytest.mark.parametrize(("wins", "losses"), [(6, 0), (5, 0), (9, 2), (4, 4), (0, 1)])
def test_the_exact_mcnemar_test(wins, losses):
    found = difference([[1] * wins + [-1] * losses + [0] * (30 - wins - losses)])
    assert (found.value, found.p_value) == pytest.approx(((wins - losses) / 30, binomtest(wins, wins + losses).pvalue))
    assert (found.low > 0) == found.significant


def test_an_interval_covers_about_95_percent_at_20_cases(rng):
    rates = rng.random(ROUNDS)
    assert 0.94 <= np.mean([covers(estimate(rng.random(20) < rate), rate) for rate in rates]) <= 0.97


@pytest.mark.parametrize("tasks", [2, 5])
def test_the_overall_interval_covers_about_95_percent(rng, tasks):
    def once(rates):
        return covers(mean_of([wilson(rng.binomial(20, rate) / 20, 20) for rate in rates]), rates.mean())

    assert 0.93 <= np.mean([once(rng.random(tasks)) for _ in range(ROUNDS)]) <= 0.98


def test_the_overall_interval_has_width_at_0_and_at_100_percent():
    nothing, everything = (mean_of([wilson(rate, 20)] * 3) for rate in (0, 1))
    assert nothing.low == 0 < 0.05 < nothing.high
    assert everything.low < 0.95 < 1 == everything.high


def test_trials_of_one_case_are_not_counted_as_cases(rng):
    def once(rate):
        chances = rng.beta(rate / 4, (1 - rate) / 4, 20)  # a case is mostly always right, or always wrong
        return covers(estimate(rng.binomial(8, chances) / 8), rate)

    assert np.mean([once(rate) for rate in rng.uniform(0.05, 0.95, ROUNDS)]) >= 0.94


@pytest.mark.parametrize("cases", [20, 100])
def test_the_interval_of_a_difference_covers_about_95_percent(rng, cases):
    def once(chances):
        return covers(difference([rng.choice([1, -1, 0], cases, p=chances)]), chances[0] - chances[1])

    assert 0.94 <= np.mean([once(each) for each in rng.dirichlet([1, 1, 2], ROUNDS)]) <= 0.98


@pytest.mark.parametrize("trials", [1, 4])
def test_two_equal_entrants_seldom_get_a_winner(rng, trials):
    def once(chances):
        return difference([np.subtract(*rng.binomial(trials, chances, (2, 20))) / trials]).significant

    assert np.mean([once(rng.random(20)) for _ in range(400)]) <= 0.05


@pytest.mark.parametrize(
    ("entrants", "sizes", "trials"), [(2, [20], 1), (10, [40], 1), (2, [8, 44], 1), (6, [20, 30], 3)]
)
def test_a_board_of_equal_entrants_seldom_ranks_any_above_another(rng, entrants, sizes, trials):
    weights = np.concatenate([np.full(size, 1 / size) for size in sizes])
    tables = (rng.binomial(trials, rng.random(len(weights)), (entrants, len(weights))) / trials for _ in range(ROUNDS))
    assert np.mean([beats(table, weights).any() for table in tables]) <= 0.05


def test_the_number_of_cases_that_would_settle_a_gap_does_so_about_four_times_in_five(rng):
    needed = difference([[1] * 5 + [-1] * 2 + [0] * 13]).needed
    settled = [difference([rng.choice([1, -1, 0], needed, p=[0.25, 0.1, 0.65])]).significant for _ in range(500)]
    assert 0.75 <= np.mean(settled) <= 0.9
