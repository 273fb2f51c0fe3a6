"""A real model, from its prompt to its score, against the reference run that is shipped."""

from dataclasses import replace

import pytest

import toolboard
from tests.support import ROOT, TINY
from toolboard.store.results import Results
from toolboard.tasks.released import as_first_released

pytestmark = pytest.mark.slow


def what_happened(episode):
    steps = [
        (step.text, [(call.name, call.arguments, call.observation) for call in step.calls]) for step in episode.steps
    ]
    return episode.prompts, steps, episode.output, episode.outcome, episode.scores["correct"], episode.failure


def test_the_smallest_model_plays_and_scores_as_in_its_reference_run(tmp_path):
    runs, _ = Results(ROOT / "results" / "reference").scan()
    classic = [run for run in runs if (run.info.task, run.info.case_set) == ("multiverse-math", "classic")]
    [shipped] = [run for run in classic if run.info.entrant.model == TINY]
    expected = {episode.case_id: what_happened(episode) for episode in shipped.episodes()}
    task = toolboard.registry["multiverse-math"]
    short = [case for case in task.cases if case.id in ("2", "8", "11", "20")]
    few = replace(as_first_released(task), name="short-sums", aliases=(), cases=short)
    run = toolboard.run(TINY, few, precision="fp32", results=tmp_path)
    found = {episode.case_id: what_happened(episode) for episode in run.episodes()}
    assert found == {name: expected[name] for name in found}
    assert (len(found), run.metrics["correct"]) == (4, 0.5)
