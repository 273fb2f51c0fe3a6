import re
from threading import Event

import pytest

from scripts.make_reference import REFERENCE, TASKS, find, has_current_task, is_current, wanted
from tests.support import ROOT
from toolboard import registry
from toolboard.analysis.board import build_board
from toolboard.analysis.entrants import badges
from toolboard.analysis.figures import number
from toolboard.planning.depths import sweeps_at
from toolboard.planning.resuming import InCode, plan_again
from toolboard.planning.sweeps import plan_sweep
from toolboard.records import fingerprint
from toolboard.scoring.grading import graded, scorer_of
from toolboard.scoring.task_scorer import SCORING_REVISION
from toolboard.store.results import Results
from toolboard.targets.briefing import brief
from toolboard.views.leaderboard import rank_text

RUNS, PROBLEMS = Results(REFERENCE).scan()


def test_every_reference_run_is_there_and_they_stay_small():
    assert PROBLEMS == []
    assert [settings for settings in wanted() if not find(RUNS, settings)] == []
    assert sum(file.stat().st_size for file in REFERENCE.glob("*/[!.]*")) < 15e6


def test_the_runs_of_the_first_release_keep_their_ids():
    first = sorted(run.id for run in RUNS if run.folder.info().format_version == 1)
    assert (len(first), fingerprint(first)) == (25, "de2a09aef8b2")


def test_the_board_opens_with_six_entrants_ranked_on_five_tasks_that_each_spread_them():
    board = build_board(RUNS)
    assert (len(board.rows), len(board.ranked), sorted(board.columns)) == (6, 6, sorted(TASKS))
    for task in TASKS:
        scores = [row.cells[task].estimate.value for row in board.rows]
        assert max(scores) - min(scores) >= 0.15, task


def test_the_manual_gives_the_board_as_it_is():
    board, page = build_board(RUNS), (ROOT / "docs/reference-board.md").read_text(encoding="utf-8")
    for row in board.rows:
        scores = " | ".join(number(row.cells[task].estimate.value, True) for task in TASKS)
        overall = f"**{number(row.overall.value, True)}**"
        assert re.search(rf"\| {rank_text(row)} \|.*{re.escape(overall)}.*\| {scores} \|", page)


def test_the_app_s_reference_depth_plays_the_board_s_cases():
    sweeps = sweeps_at("Reference", {name: registry[name] for name in TASKS}, {"model": ["org/mine"]})
    planned = {plan.task.name: plan.cases.hash for sweep in sweeps for plan in plan_sweep(sweep)}
    assert planned == {name: cell.run.info.cases_hash for name, cell in build_board(RUNS).rows[0].cells.items()}


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.id)
def test_a_reference_run_matches_its_task_and_today_s_grader(run):
    assert run.complete
    assert has_current_task(run), "run `make reference`"
    assert run.warnings == []
    stored = run.folder.episodes(as_stored=True)
    assert [(each.key, each.output) for each in stored] == [(each.key, each.output) for each in run.episodes()]


@pytest.mark.parametrize("run", [run for run in RUNS if not run.info.entrant.quantisation], ids=lambda run: run.id)
def test_a_reference_run_that_goes_on_is_shown_the_examples_that_it_began_with(run):
    plan, episode = plan_again(run, InCode()), run.episodes()[0]
    entrant = plan.describe().entrant
    assert entrant.prompt_revision == run.folder.info().entrant.prompt_revision
    for example in brief(plan.task, entrant, plan.variant, Event()).examples:
        assert all(text in episode.prompts[0] for text in (example.question, example.answer, *example.thoughts))


def test_beside_new_runs_those_with_the_earlier_prompt_say_so():
    outdated = {run.entrant_id for run in RUNS if not is_current(run)}
    for runs, labelled in (([run for run in RUNS if run.entrant_id in outdated], set()), (RUNS, outdated)):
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
    assert (SCORING_REVISION, fingerprint(grades)) == (12, "3a066be6efd7")


def test_only_the_default_folder_shows_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOOLBOARD_RESULTS", str(tmp_path / "elsewhere"))
    assert Results().scan() == ([], [])
    monkeypatch.delenv("TOOLBOARD_RESULTS")
    assert [run.is_reference for run in Results().scan()[0]] == [True] * len(RUNS)
