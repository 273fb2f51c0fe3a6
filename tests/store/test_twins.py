"""Runs under the first prompts, beside runs under today's."""

from dataclasses import replace

import pytest

from tests.support import finish, in_turn, scripted_queue
from toolboard import registry
from toolboard.analysis.board import build_board
from toolboard.analysis.changes import only_difference
from toolboard.analysis.entrants import badges
from toolboard.planning.follow_ups import plan_follow_up
from toolboard.planning.resuming import plan_extension
from toolboard.planning.sweeps import plan_sweep
from toolboard.records.prompts import NEW_EXAMPLES
from toolboard.records.runs import UNSEEN
from toolboard.tasks.released import examples_hash
from toolboard.tasks.versions import play_version

CHANGED, SAME = "typewriter-1", "guardrails"


@pytest.fixture
def queue(tmp_path):
    return scripted_queue(tmp_path, m=in_turn("Final Answer: 1"))


def run(queue, tasks, began_with=None, **options):
    plans = plan_sweep({"model": "org/m", "task": tasks, "limit": 1, **options}) if tasks else []
    jobs = finish(queue, [replace(plan, entrant=replace(plan.entrant, began_with=began_with)) for plan in plans])
    return [job.folder.id for job in jobs]


@pytest.mark.parametrize(
    ("old", "new", "labels"),
    [
        ([SAME], [SAME], ["m", "m"]),
        ([SAME], [SAME, CHANGED], ["m", "m", "m"]),
        ([SAME, CHANGED], [SAME], ["m", "m", "m"]),
        ([SAME, CHANGED], [SAME, CHANGED], ["m · earlier prompt", "m · earlier prompt", "m", "m"]),
    ],
)
def test_an_entrant_has_two_rows_only_if_it_was_shown_two_prompts(queue, old, new, labels):
    runs = [*map(queue.results.find, run(queue, old, 1) + run(queue, new))]
    named = badges(runs)
    assert [named[each.entrant_id].label for each in runs] == labels
    assert len({(each.column, each.version, each.summary.cases) for each in runs}) == len({*old, *new})
    assert [job.status for job in finish(queue, [plan_extension(each, 2) for each in runs])] == ["complete"] * len(runs)


def test_with_no_examples_the_entrant_is_the_released_one():
    [plan] = plan_sweep({"model": "org/m", "task": CHANGED, "shots": 0})
    assert plan.describe().entrant.given() == {"model": "org/m", "shots": 0}


def test_examples_that_are_added_to_a_run_with_none_are_today_s_and_the_only_difference(queue):
    [bare] = map(queue.results.find, run(queue, [CHANGED], shots=0))
    [job] = finish(queue, [plan_follow_up(bare, {"shots": 3})])
    [today], [earlier] = (map(queue.results.find, run(queue, [CHANGED], each)) for each in (None, 1))
    assert queue.results.find(job.folder.id).entrant_id == today.entrant_id
    assert [only_difference(today, other) for other in (bare, earlier)] == ["shots", None]


@pytest.mark.parametrize("name", NEW_EXAMPLES)
def test_a_run_goes_on_under_the_prompt_that_it_began_with(queue, name):
    runs = [*map(queue.results.find, run(queue, [name], 1, max_steps=1) + run(queue, [name], max_steps=1))]
    finish(queue, [plan_extension(each, 2) for each in runs])
    thought = registry[name].examples[0].thoughts[0]
    shown = [[thought in episode.prompts[0] for episode in each.episodes()] for each in runs]
    assert shown == [[False, False], [True, True]]


@pytest.mark.parametrize("name", NEW_EXAMPLES)
def test_only_these_very_examples_are_left_out_of_the_play_version(name):
    task = replace(registry[name])
    assert examples_hash(task) == NEW_EXAMPLES[name]
    edited = task.examples[0].model_copy(update={"thoughts": ["Hm.", *task.examples[0].thoughts[1:]]})
    assert play_version(replace(task, examples=[edited, *task.examples[1:]])) != play_version(task)


@pytest.mark.parametrize(
    ("projectors", "notes", "rows"),
    [(["F16@a"], [], 1), (["F16@a", "Q8_0@b"], [], 3), (["F16@a"], [UNSEEN], 2)],
)
def test_a_gguf_file_s_run_on_text_shares_the_row_of_its_only_projector(queue, projectors, notes, rows):
    for task, projector in [(SAME, None), *((CHANGED, each) for each in projectors)]:
        folder = queue.results.find(*run(queue, [task])).folder
        file = {"revision": "abc+b1", "quantisation": "Q8_0", "projector": projector}
        folder.update_info(
            entrant=folder.info().entrant.model_copy(update=file), file_size=12 if projector else 10, notes=notes
        )
    board = build_board(queue.results.scan()[0])
    assert len(board.rows) == rows
    assert {row.file_size for row in board.rows if CHANGED in row.cells and row.cells[CHANGED].estimate} == {12}
