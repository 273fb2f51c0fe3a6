import pytest

from scripts.make_reference import REFERENCE, is_current, wanted
from toolboard import registry
from toolboard.scoring.episodes import score_episode
from toolboard.store.results import Results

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
    assert is_current(run), "run `make reference`"
    cases = {case.id: case for case in run.folder.cases()}
    for episode in run.episodes():
        again = score_episode(registry[run.info.task], cases[episode.case_id], episode)
        assert (again.scores, again.failure) == (episode.scores, episode.failure), "raise SCORING_REVISION"


def test_only_the_default_folder_shows_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Results().scan() == ([], [])
    monkeypatch.delenv("TOOLBOARD_RESULTS")
    assert [run.is_reference for run in Results().scan()[0]] == [True] * len(RUNS)
