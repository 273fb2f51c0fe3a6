import importlib.util
import re

import pytest

from tests.tuning.doubling import doubler, episodes_asked, outcome_of
from toolboard.errors import InputError, ModelError

REFLECTING = {"budget": 200, "reflect": "org/mirror"}
needs_the_word = doubler(lambda messages: "abracadabra" in messages[0]["content"])


def test_instructions_are_rewritten_from_failures_on_cases_that_nobody_is_ranked_on(tune):
    read = []

    def mirror(messages):
        read.append(messages[-1]["content"])
        return f"Here:\n```\nDouble it, {'abracadabra' if len(read) > 2 else 'hocus pocus'}.\n```"

    tuner = tune(needs_the_word, aim=REFLECTING, mirror=mirror)
    outcome = outcome_of(tuner)
    assert outcome.improved and "rewritten instructions" in outcome.winner and "abracadabra" in outcome.command
    assert len(episodes_asked(tuner.queue)) == outcome.episodes <= 200 and len(tuner.queue.loads) == 2
    assert (
        "Double the number." in read[1] and "Wrong (no tool used)" in read[1] and "The right calls: double" in read[1]
    )
    quoted = set(re.findall(r"Double \d+\.", " ".join(read)))
    assert quoted and quoted <= {case.question for case in tuner.plan.split.lessons}


def test_a_reflection_model_that_fails_stops_the_tuning_which_can_then_go_on(tune):
    def failing(messages):
        if "Double" in messages[-1]["content"]:
            raise ModelError("the mirror broke")
        return "OK"

    tuner = tune(needs_the_word, aim=REFLECTING, mirror=failing)
    assert "the mirror broke" in str(tuner.error)
    again = tune(needs_the_word, aim=REFLECTING, mirror=lambda messages: "```abracadabra ```")
    assert again.folder == tuner.folder and outcome_of(again).improved


def test_empty_reflections_cost_no_more_than_their_share(tune):
    outcome = outcome_of(tune(needs_the_word, aim=REFLECTING, mirror=lambda messages: "```\n```"))
    assert outcome.best == outcome.baseline and outcome.episodes <= 200


def test_without_gepa_it_says_what_to_install(tune, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install .*gepa"):
        tune(needs_the_word, aim=REFLECTING)
