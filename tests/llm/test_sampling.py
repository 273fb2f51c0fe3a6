import itertools
import random
from collections import Counter

import pytest
import torch
from transformers import MinPLogitsWarper, TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from toolboard.llm.engine.sampling import Sampler
from toolboard.llm.hub import Checkpoint
from toolboard.llm.loading import recommended_sampling


def chances_in_transformers(logits, temperature, top_k, top_p, min_p):
    warpers = [TemperatureLogitsWarper(temperature), TopKLogitsWarper(top_k or len(logits))]
    scores = logits.double()[None]
    for warper in [*warpers, TopPLogitsWarper(top_p), MinPLogitsWarper(min_p)]:
        scores = warper(None, scores)
    return scores[0].softmax(0)


def test_every_choice_is_the_one_that_the_warpers_of_transformers_give():
    noise = torch.Generator().manual_seed(0)
    grid = itertools.product((0.3, 1.0, 2.0), (0, 1, 20, 5000), (1.0, 0.95, 0.5, 1e-9), (0.0, 0.05, 1.0), (0.1, 3))
    for seed, (temperature, top_k, top_p, min_p, spread) in enumerate(grid):
        logits = torch.randn(500, generator=noise) * spread
        logits[::7] = -torch.inf  # as a grammar leaves them
        totals = chances_in_transformers(logits, temperature, top_k, top_p, min_p).cumsum(0)
        sampler, draws = Sampler(temperature, seed, top_k=top_k, top_p=top_p, min_p=min_p), random.Random(seed)
        assert [sampler(logits) for _ in range(10)] == [int((totals <= draws.random()).sum()) for _ in range(10)]


def test_seeded_samples_with_only_a_temperature_are_those_of_the_first_release():
    sampler = Sampler(0.7, seed=5)
    assert [sampler(torch.arange(50.0).sin() * 2) for _ in range(8)] == [28, 34, 39, 46, 34, 45, 1, 21]


@pytest.mark.parametrize("setting", [{"top_k": 1}, {"top_p": 0.1}, {"top_p": 1e-300}, {"min_p": 1}])
def test_tokens_of_equal_chance_stay_together(setting):
    sampler = Sampler(1, **setting)
    assert Counter(sampler(torch.tensor([2.0, 1.0, 2.0])) for _ in range(40)).keys() == {0, 2}


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ('{"do_sample": true, "temperature": 0.6, "top_k": 20, "eos_token_id": 2}', {"temperature": 0.6, "top_k": 20}),
        ('{"top_p": 0.9, "top_k": -1}', {"temperature": 1, "top_p": 0.9, "top_k": 0}),
        ('{"do_sample": false, "temperature": 0.6}', None),
        ('{"eos_token_id": 2}', None),
        ('{"temperature": "warm"}', None),
    ],
)
def test_what_a_checkpoint_recommends(tmp_path, config, expected):
    (tmp_path / "generation_config.json").write_text(config)
    found = recommended_sampling(Checkpoint("m", tmp_path, "1"))
    assert (found and found.given()) == expected
