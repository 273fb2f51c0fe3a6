from threading import Event

import pytest

from scripts.make_reference import REFERENCE, has_current_task, is_current, wanted
from tests.support import in_turn, play
from toolboard import registry
from toolboard.analysis.entrants import badges
from toolboard.planning.resuming import InCode, plan_again
from toolboard.records import fingerprint
from toolboard.scoring.grading import graded, scorer_of
from toolboard.scoring.task_scorer import SCORING_REVISION
from toolboard.store.results import Results
from toolboard.targets.briefing import brief

RUNS, PROBLEMS = Results(REFERENCE).scan()


def test_every_reference_run_is_there_and_they_stay_small():
    assert PROBLEMS == []
    assert sorted(sorted(run.info.settings.given().items()) for run in RUNS) == sorted(
        sorted(each.items()) for each in wanted()
    )
    assert sum(file.stat().st_size for file in REFERENCE.glob("*/[!.]*")) < 5e6
    assert len({(run.info.task, run.info.cases_hash) for run in RUNS}) == len({run.info.task for run in RUNS})


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.id)
def test_a_reference_run_matches_its_task_and_today_s_grader(run):
    assert run.complete
    assert has_current_task(run), "run `make reference`"
    assert run.warnings == []
    stored = run.folder.episodes(as_stored=True)
    assert [(each.key, each.output) for each in stored] == [(each.key, each.output) for each in run.episodes()]


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.id)
def test_a_reference_run_that_goes_on_is_shown_the_examples_that_it_began_with(run):
    plan, episode = plan_again(run, InCode()), run.episodes()[0]
    entrant = plan.describe().entrant
    assert entrant.prompt_revision == run.folder.info().entrant.prompt_revision
    for example in brief(plan.task, entrant, plan.variant, Event()).examples:
        assert all(text in episode.prompts[0] for text in (example.question, example.answer, *example.thoughts))


def test_beside_a_new_run_those_with_the_earlier_prompt_say_so(tmp_path):
    new = play(tmp_path, in_turn("Final Answer: 1"), "typewriter-1", limit=1)
    outdated = {run.entrant_id for run in RUNS if not is_current(run)}
    for runs, labelled in ((RUNS, set()), ([*RUNS, new], outdated)):
        assert {key for key, badge in badges(runs).items() if "earlier prompt" in badge.label} == labelled


def test_a_change_in_any_reference_score_comes_with_a_new_scoring_revision():
    """Without one, stored runs would keep the old scores beside new runs' new ones."""
    grades = [
        (episode.scores, episode.failure)
        for run in RUNS
        for cases in [{case.id: case for case in run.folder.cases()}]
        for played in run.folder.episodes(as_stored=True)
        for episode in [graded(scorer_of(registry[run.info.task], "rules"), cases[played.case_id], played)]
    ]
    assert (SCORING_REVISION, fingerprint(grades)) == (10, "5934bd365e9c")


def test_only_the_default_folder_shows_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOOLBOARD_RESULTS", str(tmp_path / "elsewhere"))
    assert Results().scan() == ([], [])
    monkeypatch.delenv("TOOLBOARD_RESULTS")
    assert [run.is_reference for run in Results().scan()[0]] == [True] * len(RUNS)
