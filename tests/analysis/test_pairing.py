"""Runs are compared case by case, on what they share."""

import pytest

import toolboard
from tests.support import action, finish, in_turn, play, scripted_queue, solver
from toolboard import Case, InputError, Task, ToolCall, registry
from toolboard.analysis.board import Query, build_board
from toolboard.analysis.comparison import compare
from toolboard.planning.resuming import plan_extension
from toolboard.store.results import Results


def sheet(file, numbers, right=None):
    """With `right`, a log in which those are answered rightly."""
    lines = [f"q{n},{n}" + ("" if right is None else f",{n if n in right else -1}") for n in numbers]
    file.write_text("\n".join(["question,reference" + ("" if right is None else ",output"), *lines]))
    return file


def knows(*numbers):
    return lambda turns: turns[-1]["content"][1:] if int(turns[-1]["content"][1:]) in numbers else "-1"


def standings(results, **query):
    rows = build_board(Results(results).scan()[0], Query(**query)).rows
    return {row.badge.label: row.overall and (row.overall.value, row.overall.cases) for row in rows}


def test_two_logs_of_the_same_questions_compare_on_those_that_they_share(tmp_path):
    logs = [sheet(tmp_path / "a.csv", range(12), range(12)), sheet(tmp_path / "b.csv", range(11, 1, -1), range(7))]
    first, second = (toolboard.run(None, "qa", cases=log, results=tmp_path / "r") for log in logs)
    found = compare(first, second)
    assert (found.gap.cases, found.gap.value, found.only_first) == (
        10,
        pytest.approx(0.5),
        ["8", "9", "10", "11", "12"],
    )
    assert "paired on the 10 cases that they share, of 12 and 10" in found.sentence
    for tasks in ((), ["qa: a.csv"], ["qa: b.csv"]):
        assert standings(tmp_path / "r", tasks=tasks) == {"log: a.csv": (1, 10), "log: b.csv": (0.5, 10)}


@pytest.mark.parametrize("limit", [None, 50])
def test_the_board_follows_a_file_as_rows_are_deleted_and_added(tmp_path, limit):
    file, results = sheet(tmp_path / "cases.csv", range(12)), tmp_path / "r"
    for name in "ab":
        play(results, knows(*range(7)), "qa", name, cases=file, limit=limit)
    play(results, knows(*range(7)), "qa", "a", cases=sheet(file, range(2, 12)), limit=limit)
    assert standings(results) == {"a": (0.5, 10), "b": (0.5, 10)}
    play(results, knows(*range(20)), "qa", "a", cases=sheet(file, range(4, 14)), limit=limit)
    assert standings(results) == {"a": (1, 8), "b": (3 / 8, 8)}
    play(results, knows(), "qa", "a", cases=sheet(file, range(50, 54)), limit=limit)
    assert standings(results) == {"a": (0, 4), "b": None}


def test_the_same_question_in_another_world_is_another_case(tmp_path):
    runs = [
        play(
            tmp_path,
            in_turn("Final Answer: 1"),
            Task(name="t", tools=[abs_of], cases=[Case(question="q", reference=1, metadata={"world": world})]),
        )
        for world in (1, 2)
    ]
    with pytest.raises(InputError, match="share none"):
        compare(*runs)


def abs_of(number: int) -> int:
    return abs(number)


@pytest.mark.parametrize("split", ["classic", "generated"])
def test_extending_a_run_plays_only_what_is_new_and_equals_a_longer_run(tmp_path, split):
    task = registry["multiverse-math"]
    script = solver([*task.cases, *(case for case, _ in zip(task.generated_cases(0), range(9), strict=False))])
    short, long = (play(tmp_path, script, task.name, split=split, limit=limit) for limit in (4, 9))
    queue = scripted_queue(tmp_path, scripted=script)
    finish(queue, [plan_extension(short, 9)])
    extended = Results(tmp_path).find(short.id)
    assert (extended.status, extended.summary.cases, extended.info.settings.limit) == (
        "complete",
        long.summary.cases,
        9,
    )
    assert len(list(extended.folder.episode_lines())) == 9
    assert {each.case_id: each.prompts for each in extended.episodes()} == {
        each.case_id: each.prompts for each in long.episodes()
    }
    with pytest.raises(InputError, match="adds none"):
        plan_extension(extended, 9)


def test_a_reference_run_is_extended_as_a_copy(tmp_path, cli, server):
    server.script = in_turn("Final Answer: 1")
    [row] = cli(f"run -m m --endpoint {server.url} -t typewriter-1 --limit 2 --json --results results/reference").rows
    [copy] = cli(f"extend {row['run_id']} --limit 3 --json").rows
    assert (copy["episodes"], len(server.requests), toolboard.load(row["run_id"]).total) == (3, 3, 2)


def test_the_entrant_nearer_to_the_ideal_wins(tmp_path):
    call = ToolCall(name="abs_of", arguments={"number": 1})
    task = Task(
        name="t", tools=[abs_of], cases=[Case(question=f"q{n}", reference=1, solution=[call]) for n in range(12)]
    )
    runs = [
        play(tmp_path, in_turn(*[action("abs_of", number=1)] * calls, "Final Answer: 1"), task, name)
        for name, calls in (("wasteful", 3), ("near", 2))
    ]
    for pair in (runs, runs[::-1]):
        assert compare(*pair, "step_ratio").sentence.startswith("near beats wasteful by 1.00")
    assert list(standings(tmp_path, metric="step_ratio")) == ["near", "wasteful"]


def test_an_evaluator_can_say_that_less_is_better(tmp_path):
    def length(outputs):
        return {"key": "length", "score": len(outputs["output"]), "metadata": {"better": "lower"}}

    file = sheet(tmp_path / "cases.csv", range(12))
    runs = [
        play(tmp_path, in_turn(text), "qa", name, cases=file, evaluators=[length])
        for name, text in (("a", "1000"), ("b", "1"))
    ]
    assert compare(*runs, "length").sentence.startswith("b beats a")
    assert list(standings(tmp_path, metric="length")) == ["b", "a"]
