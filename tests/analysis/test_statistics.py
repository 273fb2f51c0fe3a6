"""Against scipy's own functions, and by seeded simulation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from perf.verdict import exact_errors
from toolboard.analysis.bounds import case_weights
from toolboard.analysis.intervals import estimate, mean_of, wilson
from toolboard.analysis.paired import beats, difference, holm, holm_levels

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


@pytest.mark.parametrize("cases", [10, 20, 100])
def test_the_interval_of_a_difference_covers_95_percent_at_every_gap_however_few_cases_differ(cases):
    grid = [(gap, noise) for gap in (0, 0.02, -0.1, 0.3, 0.9) for noise in (0, 0.01, 0.05, 0.2, 0.35, 0.5)]
    missed = [exact_errors(cases, gap, noise)[1] for gap, noise in grid if abs(gap) + 2 * noise <= 1]
    assert 0.02 < max(missed) <= 0.05


@pytest.mark.parametrize(
    ("draw", "truth", "is_share"),
    [
        (lambda rng: [rng.choice([1, -1, 0], 50, p=[0.3, 0.1, 0.6])], 0.2, True),
        (lambda rng: [rng.choice([1, -1], 8, p=[0.7, 0.3]), rng.choice([-1, 0], 200, p=[0.1, 0.9])], 0.15, True),
        (lambda rng: [(rng.binomial(3, 0.7, 40) - rng.binomial(3, 0.5, 40)) / 3], 0.2, True),
        (lambda rng: [rng.choice([0.1, -1], 20, p=[10 / 11, 1 / 11])], 0, True),
        (lambda rng: [rng.normal(300, 100, 10)], 300, False),
        (lambda rng: [rng.exponential(1, 30), rng.normal(0, 3, 10)], 0.5, False),
    ],
    ids=["right and wrong", "unequal tasks", "trials", "rare failures", "unbounded", "unbounded tasks"],
)
def test_the_interval_of_a_difference_covers_other_kinds_of_score(rng, draw, truth, is_share):
    assert np.mean([covers(difference(draw(rng), is_share), truth) for _ in range(400)]) >= 0.95


def test_where_no_case_differs_or_all_do_the_interval_is_the_binomial_s():
    unseen = binomtest(0, 20).proportion_ci().high
    same, ahead = difference([[0] * 20]), difference([[1] * 20])
    assert (same.low, same.high, same.p_value) == pytest.approx((-unseen, unseen, 1))
    assert (ahead.low, ahead.high) == pytest.approx((1 - 2 * unseen, 1))


def test_unbounded_scores_need_six_cases_and_any_unit_gives_the_same_answer():
    few = difference([[3, 1, 2]], is_share=False)
    assert (few.low, few.high, few.significant) == (-np.inf, np.inf, False)
    small, large = (difference([np.arange(-2, 12) * unit], is_share=False) for unit in (1e-3, 1e6))
    assert (small.p_value, small.low * 1e9) == pytest.approx((large.p_value, large.low))
    assert not difference([[0.1 + 0.2 - 0.3] * 50], is_share=False).significant


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(st.sampled_from([1, 0, -1, 1 / 3]) | st.floats(-1, 1), min_size=1), min_size=1, max_size=3),
    st.integers(1, 10),
    st.booleans(),
    st.sampled_from([0.05, 0.05 / 7]),
)
def test_the_interval_leaves_out_0_exactly_when_the_test_finds_a_winner(tasks, repeats, is_share, alpha):
    tasks = [task * repeats for task in tasks]
    found, mirrored = (difference([np.multiply(task, sign) for task in tasks], is_share, alpha) for sign in (1, -1))
    assert found.low <= found.value <= found.high
    assert covers(found, 0) == (found.p_value >= alpha)
    assert (found.low, found.p_value) == pytest.approx((-mirrored.high, mirrored.p_value))


def test_intervals_at_holm_s_levels_agree_with_holm_s_verdicts(rng):
    for _ in range(40):
        tasks = [[rng.choice([1, -1, 0], 60, p=[0.3, 0.1, 0.6])] for _ in range(4)]
        p_values = [difference(each).p_value for each in tasks]
        found = [difference(each, alpha=level) for each, level in zip(tasks, holm_levels(p_values), strict=True)]
        assert [not covers(each, 0) for each in found] == list(holm(p_values) < 0.05)


@pytest.mark.parametrize(("trials", "unit"), [(1, 1), (3, 1), (30, 1), (3, 50), (30, 50)])
def test_ranks_are_the_comparisons_of_all_pairs_with_holm_s_correction(rng, trials, unit):
    sizes, pairs = [30, 70], np.triu_indices(8, 1)
    rates = np.array([0.5, 0.3, 0.7, 0.5, 0.51, 0.4, 0.6, 0.69])
    scores = rng.binomial(trials, rates[:, None], (8, 100)) / trials * unit
    found = [difference(np.split(scores[a] - scores[b], [30]), unit == 1) for a, b in zip(*pairs, strict=True)]
    expected = (holm([each.p_value for each in found]) < 0.05) * np.sign([each.value for each in found])
    wins = beats(scores, case_weights(sizes)).astype(int)
    assert list((wins - wins.T)[pairs]) == list(expected)
    assert 0 < wins.sum() < len(found)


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
