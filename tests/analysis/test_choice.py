"""What "Ship" promises, by example and by seeded simulation. perf/verdict.py has the full one."""

import numpy as np
import pytest
from scipy.stats import binom, binomtest

from perf.verdict import Setting, exact_errors, just_outside, just_under
from toolboard.analysis.bounds import case_weights, p_above
from toolboard.analysis.choice import choose
from toolboard.errors import InputError


def table(*rights, cases=100):
    return (np.arange(cases) < np.array(rights)[:, None]) * 1.0


def among(*rights, cases=100, margin=0.1, min_score=None):
    tables = [table(*rights, cases=cases)]
    return choose(tables, tables, range(len(rights)), margin, min_score)


def test_the_cheapest_that_is_shown_close_is_shipped_and_each_cheaper_one_has_a_blocker():
    found = among(50, 83, 89, 90)
    far, doubtful, close = (found.closeness(entrant) for entrant in range(3))
    assert (found.ship, found.nearest, found.adequacy(2)) == (2, 2, None)
    assert [(each.finding, each.rival) for each in (far, doubtful, close)] == [
        ("missed", 3),
        ("undecided", 3),
        ("met", 3),
    ]
    assert 0.1 < far.least < 0.4 < far.most
    assert doubtful.least < 0.07 < 0.1 < doubtful.most
    assert 0.01 < close.most < 0.1


def test_with_too_few_cases_nobody_is_shipped():
    found = among(15, 16, cases=20)
    assert (found.ship, found.nearest, found.closeness(1).finding) == (None, 1, "undecided")


@pytest.mark.parametrize(
    ("minimum", "ship", "finding"), [(0.3, 0, "met"), (0.45, None, "undecided"), (0.7, None, "missed")]
)
def test_the_best_of_several_bad_entrants_is_not_shipped(minimum, ship, finding):
    found = among(50, 50, min_score=minimum)
    own = found.adequacy(0)
    assert (found.ship, own.finding) == (ship, finding)
    assert own.most == pytest.approx(binomtest(50, 100).proportion_ci().high)
    assert (own.least > minimum) == (finding == "met")


def test_an_entrant_alone_needs_only_the_minimum():
    assert (among(90).ship, among(90).closeness(0)) == (0, None)
    assert (among(90, min_score=0.8).ship, among(90, min_score=0.88).ship) == (0, None)


def test_the_ends_of_the_ranges():
    assert among(0, 100, margin=1, min_score=0).ship == 0
    assert among(100, 100, margin=0).ship is None
    assert among(100, min_score=1).ship is None


def test_an_ungraded_episode_counts_against_the_entrant_and_for_its_rival():
    worst, best = [table(30, 80)], [table(100, 80)]
    found = choose(worst, best, [0, 1], 0.1, 0.5)
    assert found.ship is None
    assert {found.closeness(0).finding, found.closeness(1).finding, found.adequacy(0).finding} == {"undecided"}
    assert choose(worst, best, [0, 1], 0.3).ship == 1


def test_an_entrant_outside_the_order_is_a_rival_and_is_never_shipped():
    tables = [table(50, 90)]
    assert [choose(tables, tables, order, 0.1).ship for order in ([0], [], [1])] == [None, None, 1]


def test_hopeless_entrants_take_no_power_from_the_others():
    assert among(*[10] * 50, 86, 90).ship == 50
    assert among(*[80] * 50, 86, 90).ship == 51


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="minimum score"):
        among(1, 2, min_score=80)
    with pytest.raises(InputError, match="margin"):
        among(1, 2, margin=float("nan"))
    with pytest.raises(ValueError, match="between 0 and 1"):
        choose([table(5) * np.nan], [table(5)], [0], 0.1)
    with pytest.raises(ValueError, match="one shape"):
        choose([table(5)], [table(5, 5)], [0], 0.1)


def test_the_facts_agree_with_the_choice_and_its_shortcuts_change_nothing():
    rng, weights, ships = np.random.default_rng(0), case_weights([40, 80]), set()
    for _ in range(60):
        scores = rng.binomial(2, rng.uniform(0.7, 0.8, (5, 1)), (5, 120)) / 2
        tables, margin, minimum = np.split(scores, [40], axis=1), rng.uniform(0.1, 0.2), rng.uniform(0.5, 0.7)
        found = choose(tables, tables, range(5), margin, minimum)
        facts = [(found.closeness(entrant), found.adequacy(entrant)) for entrant in range(5)]
        assert all((close.finding == "met") == (close.most <= margin) for close, _ in facts)
        met = [n for n, (close, own) in enumerate(facts) if close.finding == own.finding == "met"]
        assert found.ship == min(met, default=None)

        rivals = [p_above(row - np.delete(scores, n, 0), weights, -margin, -1).max() for n, row in enumerate(scores)]
        p_values, passed = np.maximum(rivals, p_above(scores, weights, minimum, 0) * 5 / 4), []
        for index, sharing in zip(np.argsort(p_values), (4, 4, 3, 2, 1), strict=True):
            if p_values[index] >= 0.05 / sharing:
                break
            passed.append(index)
        assert found.ship == min(passed, default=None)
        ships.add(found.ship)
    assert {None, 0, 1} <= ships


@pytest.mark.parametrize("cases", [20, 100, 500])
def test_of_two_entrants_the_chance_of_a_false_ship_is_at_most_5_percent(cases):
    errors = [exact_errors(cases, -margin, noise)[0] for margin in (0, 0.05, 0.1) for noise in (0, 0.05, 0.4)]
    assert 0.03 < max(errors) <= 0.05


@pytest.mark.parametrize("entrants", [3, 5, 10])
@pytest.mark.parametrize("cases", [100, 200, 500])
def test_the_least_favourable_board_stays_within_5_percent(entrants, cases):
    """The best is always right and the others err independently. It is too near 5% to simulate, so it is summed."""
    others = [round(0.9 * cases)] * (entrants - 2)
    enough = next(n for n in range(others[0], cases + 1) if among(n, *others, cases, cases=cases).ship == 0)
    assert 0.01 < 1 - binom.cdf(enough - 1, cases, 0.9) ** (entrants - 1) <= 0.05


@pytest.mark.parametrize(
    "setting",
    [
        Setting([0.695] * 9 + [0.8], [200]),
        just_outside(10, 0.5, [100], margin=0),
        just_outside(10, 0.8, [100], correlation=0.9),
        just_outside(10, 0.6, [20], margin=0.3),
        just_outside(3, 0.99, [200]),
        just_outside(5, 0.8, [8, 44], trials=3),
        just_outside(5, 0.8, [100], ungraded=0.3),
        just_under(10, 0.5, [20]),
        just_under(2, 0.8, [200]),
    ],
)
def test_a_false_ship_happens_on_at_most_5_percent_of_boards(setting):
    assert setting.false_ships(1000) <= 0.05


def test_a_cheap_entrant_that_is_as_good_is_usually_shipped_at_200_cases():
    assert Setting([0.8, 0.8], [200], correlation=0.7).shipped(300)[0] >= 0.9
    assert Setting([0.8] * 5, [200], correlation=0.7).shipped(300)[0] >= 0.6
