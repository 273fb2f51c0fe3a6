import random

import numpy as np
import pytest

from toolboard.records import Episode, Step, Timing
from toolboard.store.latency import Played, estimate_alone


def step(seconds, passes=10, drafted=0, prompt=520, cached=500):
    counts = {"prompt_tokens": prompt, "cached_tokens": cached, "completion_tokens": passes + drafted // 2}
    return Step(text="", seconds=seconds, passes=passes, drafted=drafted, **counts)


def played(name, steps, trial=0, tools=0.0):
    seconds = tools + sum(each.seconds for each in steps)
    return Played.of(Episode(case_id=name, trial=trial, question="", outcome="answered", seconds=seconds), steps)


@pytest.mark.parametrize("a_pass, a_token", [(0.05, 0.008), (0.02, 0.00002)], ids=["CPU", "GPU"])
@pytest.mark.parametrize("seed", range(5))
def test_five_episodes_give_the_median_and_the_tail_of_a_hundred(a_pass, a_token, seed):
    rng, episodes, timings, truth = random.Random(seed), [], [], []
    for number in range(100):
        alone, prompt = [], 500
        for _ in range(rng.randint(1, 4)):
            passes, drafted, read = int(rng.lognormvariate(3, 0.8)) + 1, rng.randint(0, 200), rng.randint(10, 80)
            seconds = (a_pass * passes + a_token * (drafted + read)) * rng.uniform(0.95, 1.05)
            alone.append(step(seconds, passes, drafted, prompt + read, prompt))
            prompt += read + alone[-1].completion_tokens
        truth.append(sum(each.seconds for each in alone))
        episodes.append(played(str(number), [each.model_copy(update={"seconds": rng.uniform(5, 9)}) for each in alone]))
        if number < 5:
            timings.append(Timing(case_id=str(number), replayed=alone))
    found = estimate_alone(episodes, timings)
    assert found.timed == 5
    assert np.quantile(found.latencies, [0.5, 0.95]) == pytest.approx(np.quantile(truth, [0.5, 0.95]), rel=0.15)


def test_a_tool_s_time_is_kept_and_the_model_s_is_replaced():
    episodes = [played("a", [step(9)], tools=2), played("b", [step(9)], tools=0.5)]
    found = estimate_alone(episodes, [Timing(case_id="a", replayed=[step(1)], first_token=0.2)])
    assert (found.latencies, found.first_token) == ([1.5, 3], 0.2)


def test_neither_a_cold_start_nor_a_cached_second_trial_counts_as_what_a_user_meets():
    episodes = [played("a", [step(6, cached=0)]), played("b", [step(1)]), played("c", [step(1)])]
    episodes += [played(name, [step(0.7, cached=519)], trial=1) for name in "abc"]
    timings = [Timing(case_id=each.key[0], trial=each.key[1], cold=each is episodes[0]) for each in episodes]
    assert estimate_alone(episodes, timings).latencies == [1] * 6


def test_a_cold_start_alone_measures_only_itself():
    episodes, cold = [played("a", [step(6, cached=0)]), played("b", [step(9)])], Timing(case_id="a", cold=True)
    assert (estimate_alone(episodes[:1], [cold]).timed, estimate_alone(episodes, [cold]).timed) == (1, 0)


def test_a_batch_whose_episodes_all_started_cold_is_priced_as_warm():
    episodes = [played(name, [step(30, cached=0)]) for name in "abc"]
    found = estimate_alone(episodes, [Timing(case_id="a", replayed=[step(1)], first_token=0.6)])
    assert (found.latencies, found.first_token) == ([1] * 3, 0.6)


def test_memory_has_room_for_the_longest_conversation_though_another_was_timed():
    episodes = [played("a", [step(1)]), played("b", [step(1, prompt=990)])]
    assert estimate_alone(episodes, [Timing(case_id="a", memory=5000, bytes_per_token=2)]).memory == 7000


@pytest.mark.parametrize("alone, expected", [(1, [0.5, 1, 1, 2]), (5, [2, 4, 5, 8])])
def test_a_service_s_episodes_keep_their_spread_and_are_never_slower_alone(alone, expected):
    episodes = [played(name, [], tools=seconds) for name, seconds in zip("abcd", (alone, 2, 4, 8), strict=True)]
    assert estimate_alone(episodes, [Timing(case_id="a")]).latencies == expected
