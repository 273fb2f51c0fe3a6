import pytest

from toolboard import InputError
from toolboard.planning.sweeps import plan_sweep


def entrants(**options):
    return [plan.describe().entrant for plan in plan_sweep({"model": "org/m", "task": "typewriter-1", **options})]


@pytest.mark.parametrize(
    ("base", "idle"),
    [
        ({}, {"top_p": 0.9, "top_k": 20, "min_p": 0.1}),
        ({"temperature": 0.7}, {"top_p": 1, "top_k": 0, "min_p": 0}),
    ],
)
def test_a_value_that_changes_nothing_makes_no_new_entrant(base, idle):
    [plain], [other] = entrants(**base), entrants(**base, **idle)
    assert plain.id == other.id
    assert other.given().keys() <= {"model", "temperature", "prompt_revision"}


@pytest.mark.parametrize("bad", [{"top_p": 0}, {"top_p": 1.1}, {"top_k": -1}, {"min_p": 2}, {"min_p": float("nan")}])
def test_a_value_out_of_range_is_refused(bad):
    with pytest.raises(InputError, match="will not do"):
        entrants(**bad)
