import pytest

from tests.support import finish, in_turn, scripted_queue
from toolboard import InputError
from toolboard.llm.chat import ModelInfo
from toolboard.llm.server.llama_sampling import SAMPLERS
from toolboard.planning.sweeps import plan_sweep
from toolboard.records import Sampling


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


def test_a_sweep_runs_the_greedy_entrant_once():
    found = entrants(temperature=[0, 0.7], top_p=[0.9, 1])
    assert [(each.temperature, each.top_p) for each in found] == [(0, None), (0.7, 0.9), (0.7, None)]


@pytest.mark.parametrize(
    ("chosen", "expected"),
    [
        ({}, {"temperature": 0.6, "top_p": 0.95, "top_k": 20}),
        ({"trials": 2, "top_k": 0, "min_p": 0.1}, {"temperature": 0.6, "top_p": 0.95, "min_p": 0.1}),
        ({"temperature": 0}, {}),
    ],
)
def test_recommended_values_give_the_entrant_that_typing_them_would_and_chosen_ones_win(chosen, expected):
    info = ModelInfo("org/m", "", "", 1, recommended=Sampling(temperature=0.6, top_p=0.95, top_k=20))
    [plan] = plan_sweep({"model": "org/m", "task": "typewriter-1", "recommended_sampling": True, **chosen})
    assert [plan.describe(info).entrant] == entrants(**expected)


def test_a_model_that_recommends_nothing_is_refused_and_an_idle_value_is_noted(tmp_path):
    queue, options = scripted_queue(tmp_path, m=in_turn("Final Answer: 1")), {"model": "org/m", "task": "typewriter-1"}
    plans = plan_sweep({**options, "recommended_sampling": True}) + plan_sweep({**options, "top_k": 5, "limit": 1})
    refused, idle = finish(queue, plans)
    assert (refused.status, "recommends no sampling" in refused.message) == ("failed", True)
    assert idle.notes == ["Top-k (--top-k) changes nothing at temperature 0."]


def test_llama_server_has_a_sampler_for_every_option():
    """It would take the value, and ignore it without a word."""
    assert SAMPLERS.keys() == Sampling.model_fields.keys()
