import os
import random
from statistics import fmean

import pytest

from tests.support import position
from tests.tuning.doubling import outcome_of
from toolboard.views.tuning import standings

TUNINGS = int(os.environ.get("TUNINGS", 40))


@pytest.mark.slow
def test_it_finds_no_winner_where_there_is_none(tune, monkeypatch, tmp_path):
    """Whatever it is told, the model is right half the time, by a coin that is tossed anew for every prompt."""
    monkeypatch.setattr(os, "fsync", lambda file: None)
    (tmp_path / "sums.csv").write_text("question,answer\n" + "".join(f"{n} + 1?,{n + 1}\n" for n in range(80)))
    wins, gaps, flattered = 0, [], []
    for seed in range(TUNINGS):

        def coin(messages, seed=seed):
            n = int(position(messages)[0].split()[0])
            return str(n + 1 if random.Random(repr([seed, messages])).random() < 0.5 else -1)

        place = {"results": tmp_path / str(seed), "task": "qa", "cases": tmp_path / "sums.csv", "grader": "rules"}
        tuner = tune(coin, aim={"budget": 80}, **place)
        outcome = outcome_of(tuner)
        wins += outcome.improved
        gaps.append(outcome.difference)
        scores = {each.candidate.label: int(each.score[:-1]) / 100 for each in standings(tuner.folder.read())}
        flattered.append(scores[outcome.winner] - scores["the baseline"])
    print(f"{wins} false wins of {TUNINGS}; mean gain {fmean(gaps):.3f}, and {fmean(flattered):.3f} in the search")
    assert wins <= 0.05 * TUNINGS
    assert abs(fmean(gaps)) < 0.05 and fmean(flattered) > 0.1
