import itertools
import json
from dataclasses import replace

import pytest

from tests.support import play
from toolboard import Case, InputError, Task
from toolboard.analysis.board import ON_OTHER_CASES, build_board
from toolboard.analysis.case_sets import group_key
from toolboard.analysis.comparison import compare
from toolboard.analysis.decision import decide
from toolboard.analysis.query import Query
from toolboard.store.results import Results
from toolboard.views.leaderboard import board_lines, board_table
from toolboard.views.plots import plots


@pytest.fixture
def add(tmp_path):
    """A run that gets the first `right` cases right."""

    def add(name, right, task="one", cases=20, memory=None, folder="", **settings):
        questions = [Case(question=str(number), reference="ok") for number in range(cases)]

        def script(messages):
            return "ok" if int(messages[-1]["content"]) < right else "no"

        run = play(tmp_path / folder, script, Task(name=task, cases=questions), name, **settings)
        run.folder.write_info(run.info.model_copy(update={"peak_memory": memory}))
        return run

    return add


@pytest.fixture
def board(tmp_path):
    return lambda **query: build_board(Results(tmp_path).scan()[0], Query(**query))


def standings(board):
    return [(row.badge.label, row.rank, row.overall and row.overall.value) for row in board.rows]


def test_entrants_that_cannot_be_told_apart_share_a_range(add, board):
    for name, right in (("a", 18), ("b", 16), ("c", 2)):
        add(name, right)
    assert standings(board()) == [("a", (1, 2), 0.9), ("b", (1, 2), 0.8), ("c", (3, 3), 0.1)]


def test_overall_is_the_mean_over_tasks_and_lacking_one_earns_no_rank(add, board):
    add("all", 10)
    add("all", 1, task="two", cases=4)
    add("some", 20)
    assert standings(board()) == [("all", (1, 1), 0.375), ("some", None, None)]
    assert standings(board(tasks=["one"]))[0] == ("some", (1, 1), 1)
    assert plots(board())["failures"]["layout"]["yaxis"]["ticktext"] == ["all"]


def test_the_newest_complete_run_counts_and_never_the_best(add, board):
    add("a", 20)
    add("a", 5)
    (add("a", 9).folder.path / "episodes.jsonl").unlink()
    (add("b", 20).folder.path / "episodes.jsonl").unlink()
    assert standings(board()) == [("a", (1, 1), 0.25), ("b", None, None)]
    assert board().rows[1].cells["one"].note == "incomplete, 0/20"


def test_a_quick_look_does_not_displace_a_full_run_and_can_be_switched_to(add, board):
    add("a", 10)
    quick = [add(name, 4, limit=4) for name in "ab"]
    assert standings(board()) == [("a", (1, 1), 0.5), ("b", None, None)]
    assert board().rows[1].cells["one"].note == "100% on other cases"
    assert len(board(case_sets=[group_key(quick[0])]).ranked) == 2


def test_reference_runs_never_keep_the_user_s_own_from_a_rank(add, board, tmp_path):
    for name, task in (("small", "one"), ("small", "two"), ("large", "one")):
        reference = add(name, 10, task, folder="reference")
    assert (list(board().columns), len(board().ranked)) == (["one"], 2)
    add("small", 4, "two", limit=4)
    assert standings(board()) == [("small", (1, 1), 0.5)]
    add("mine", 2, "two", limit=4)
    assert [row.overall.value for row in board().ranked] == [1, 0.5]
    assert not any(run.is_reference for row in board(tasks=["one", "two"], reference=False).rows for run in row.runs)
    with pytest.raises(InputError, match="cannot be changed"):
        Results(tmp_path).delete(reference.id)


def test_the_user_s_cases_are_shown_and_not_the_reference_board_s_other_ones(tmp_path, board):
    def add(name, folder="", **cases):
        return play(tmp_path / folder, lambda _: "Final Answer: 1", "typewriter-1", name, **cases)

    shipped = [add(name, "reference", split="generated", limit=4) for name in ("small", "large")]
    add("earlier", "reference", limit=3)
    assert [row.badge.label for row in board().rows] == ["large", "small"]
    assert [(badge.label, reason) for badge, reason in board().absent] == [("earlier", ON_OTHER_CASES)]
    assert [row.badge.label for row in board(search="earlier").rows] == ["earlier"]
    mine = add("small", limit=3)
    assert [row.badge.label for row in board().rows] == ["earlier", "small"]
    assert board().rows[1].cells["typewriter-1"].run.id == mine.id
    assert "played other cases are not shown" in board_table(board())
    assert [row.badge.label for row in board(case_sets=[group_key(shipped[0])]).ranked] == ["large", "small"]
    more = add("small", split="generated", seed=1, limit=5)
    assert [row.cells["typewriter-1"].run.id for row in board().rows] == [more.id]


def test_an_entrant_is_named_by_what_sets_it_apart_and_can_be_filtered_by_it(add, board):
    add("a", 1)
    add("a", 2, strategy="native", shots=0)
    assert [row.badge.label for row in board().rows] == ["a · native · 0-shot", "a"]
    assert len(board(search="NATIVE").rows) == len(board(strategies=["react"]).rows) == 1
    assert board(families=["RAG"]).rows == []


def test_a_prompt_that_is_only_the_task_s_own_is_the_default_entrant(add, board, tmp_path):
    for prompt in (None, " {instructions}\n", "Be brief.", "Be brief. Be kind."):
        add("a", 5, system_prompt=prompt)
    assert {row.badge.label for row in board().rows} == {"a", 'a · prompt "Be brief."', 'a · prompt "…Be kind."'}
    assert "shares the lead" in decide(Results(tmp_path).scan()[0], Query(margin=1)).sentence


def test_prompts_are_named_by_where_they_differ(add, board):
    for right, ending in enumerate(("Be brief.", "Take your time, and check your work.")):
        add("a", right, system_prompt=f"You answer questions. {ending}")
    assert [row.badge.label for row in board().rows] == [
        'a · prompt "…Take your time, and che…"',
        'a · prompt "…Be brief."',
    ]


def test_an_evaluator_s_key_is_a_column_for_those_who_have_it_on_the_same_tasks(add, board):
    def agreeable(outputs):
        return outputs["output"] == "ok"

    for name, task, right, evaluators in (
        ("a", "one", 10, [agreeable]),
        ("a", "two", 20, [agreeable]),
        ("b", "one", 4, [agreeable]),
        ("b", "two", 4, []),
    ):
        add(name, right, task, evaluators=evaluators)
    heads, first, second = board_lines(board())
    place = heads.index("agreeable")
    assert (first[place][:3], second[place]) == ("75%", "on 1 of 2 tasks")
    assert [record["added"]["agreeable"]["score"] for record in board(tasks=["one"]).records()] == [0.5, 0.2]
    assert 'data-column="agreeable"' in board_table(board())
    assert board(metric="agreeable").added == {}


def test_trials_give_pass_at_k_and_count_as_one_case(tmp_path, board):
    replies = itertools.chain(["ok"] * 4, ["no"] * 5)
    task = Task(name="one", cases=[Case(question=text, reference="ok") for text in "abc"])
    play(tmp_path, lambda messages: next(replies), task, trials=3, concurrency=1)
    found = {metric: board(metric=metric).rows[0].overall for metric in ("correct", "pass@k", "pass^k")}
    assert [each.value for each in found.values()] == pytest.approx([4 / 9, 2 / 3, 1 / 3])
    assert found["correct"].cases == 3


def test_an_undecided_comparison_says_how_many_cases_would_settle_it(add):
    found = compare(add("a", 12), add("b", 9, shots=1))
    assert found.sentence.startswith("Undecided: a leads b · 1-shot by 15 points (95%: -8 to 38); about 70 cases")
    assert (found.only_first, found.only_second, len(found.neither)) == (["10", "11", "12"], [], 8)
    assert found.settings.keys() == {"model", "shots"}


def test_runs_of_other_tasks_are_not_compared(add):
    with pytest.raises(InputError, match="different tasks"):
        compare(add("a", 1), add("b", 1, task="two"))


def test_the_pareto_front_leaves_out_the_dominated_and_other_hardware(add, board):
    for name, right, memory in (("a", 5, 1), ("b", 4, 2), ("c", 9, 3), ("<i>d", 20, 1)):
        add(name, right, memory=memory * 10**9)
    found = board()
    found = replace(found, rows=[replace(found.rows[0], hardware="elsewhere"), *found.rows[1:]])
    assert plots(found)["memory"]["data"][0]["x"] == [1, 3]
    assert "<i>" not in json.dumps(plots(found))


def test_the_pareto_front_goes_through_its_entrants(add, board):
    add("a", 5, memory=104_900_000)
    front, entrant = plots(board())["memory"]["data"]
    assert front["x"] == entrant["x"] == [0.1049]
