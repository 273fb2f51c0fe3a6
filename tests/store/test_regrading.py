"""A better grader or a corrected answer key improves stored runs, and orphans none."""

import os
import shutil
import time

import pytest

import toolboard
from tests.server import Loopback
from tests.support import DATA, action, finish, in_turn, play, rows_of, scripted_queue, wait_for
from toolboard import Case, InputError, Task, registry
from toolboard.analysis.board import Query, build_board
from toolboard.analysis.comparison import compare
from toolboard.errors import ModelError
from toolboard.planning.resuming import plan_extension, plan_rescoring, plan_resume
from toolboard.planning.sweeps import plan_sweep
from toolboard.records.identity import set_hash
from toolboard.scoring import episodes, task_scorer
from toolboard.sharing.redaction import copy_run
from toolboard.store import folder, summarising, summary
from toolboard.store.format_1 import version_of
from toolboard.store.results import Results
from toolboard.tasks.released import as_first_released

TASK = """from toolboard import *
def look() -> int:
    "Looks."
    return {seen}
def grade(case, episode):
    return {rule}
task = Task(name="mine", tools=[look], grade=grade, cases=[Case(question=q, reference={key}) for q in "ab"])
"""
LOOK = in_turn(action("look"), "Final Answer: 7")


class NoSuchModel(Loopback):
    def answer(self, request):
        return 404, {"error": "no such model"}


def saved(file, text):
    file.write_text(text)
    os.utime(file, (time.time() + 1, time.time() + 1))
    return file


def task_file(tmp_path, seen=7, rule="episode.output == str(case.reference)", key=7):
    return saved(tmp_path / "mine.py", TASK.format(seen=seen, rule=rule, key=key))


def board(results, **query):
    return build_board(Results(results).scan()[0], Query(**query))


def overall(results):
    return {row.badge.label: row.overall and row.overall.value for row in board(results).rows}


@pytest.fixture
def better_grader(monkeypatch):
    """As after an upgrade to one that passes everything."""

    def upgrade():
        monkeypatch.setattr(task_scorer, "SCORING_REVISION", 999)
        monkeypatch.setattr(summary, "_code_stamp", lambda: 999)
        monkeypatch.setattr(summarising, "_latest", [])
        monkeypatch.setattr(episodes, "_own_scores", lambda *_: {"correct": toolboard.Score(value=1)})

    return upgrade


@pytest.mark.parametrize("writable", [True, False])
def test_a_better_grader_regrades_by_itself_and_what_was_stored_stays(tmp_path, monkeypatch, better_grader, writable):
    def refuse(*_):
        raise PermissionError

    old = play(tmp_path, in_turn("Final Answer: 0"), "multiverse-math", limit=3)
    stored = (old.folder.path / "episodes.jsonl").read_bytes()
    better_grader()
    new = play(tmp_path, in_turn("Final Answer: 0"), "multiverse-math", "new", limit=3)
    if not writable:
        monkeypatch.setattr(folder, "write_whole", refuse)
    again = toolboard.load(old.id, results=tmp_path)
    assert (old.metrics["correct"], again.metrics["correct"], compare(again, new).caveats) == (0, 1, [])
    assert [episode.scores["correct"] for episode in again.episodes()] == [1] * 3
    assert [episode.scores["correct"] for episode in again.folder.episodes(as_stored=True)] == [0] * 3
    assert "changed `correct` in 3" in again.info.notes[-1]
    assert (old.folder.path / "episodes.jsonl").read_bytes() == stored


def test_a_corrected_key_regrades_the_runs_on_that_file_and_travels_with_them(tmp_path):
    file = saved(tmp_path / "cases.csv", "question,answer\none,1\ntwo,3\n")
    run = play(tmp_path / "r", lambda turns: {"one": "1", "two": "2"}[turns[-1]["content"]], "qa", cases=file)
    saved(file, "question,answer\ntwo,2\none,1\n")
    assert (run.metrics["correct"], overall(tmp_path / "r")) == (0.5, {"scripted": 1})
    file.unlink()
    copy_run(Results(tmp_path / "r").find(run.id), tmp_path / "copy")
    for place in ("r", "copy"):
        again = toolboard.load(run.id, results=tmp_path / place)
        assert (list(again.to_pandas()["reference.answer"]), again.metrics["correct"]) == (["1", "2"], 1)


def test_a_newer_upload_of_a_file_corrects_the_keys_of_runs_on_the_older(tmp_path):
    for name, key in (("first", 3), ("second", 2)):
        (tmp_path / name).mkdir()
        (file := tmp_path / name / "cases.csv").write_text(f"question,answer\ntwo,{key}\n")
        play(tmp_path / "r", in_turn("2"), "qa", name, cases=file)
    assert overall(tmp_path / "r") == overall(tmp_path / "r") == {"first": 1, "second": 1}


def test_an_evaluator_s_score_does_not_outlive_the_key_that_it_went_by(tmp_path):
    def same(outputs, reference_outputs):
        return outputs["output"] == reference_outputs["answer"]

    file = saved(tmp_path / "cases.csv", "question,answer\none,2\ntwo,3\n")
    run = play(tmp_path, in_turn("2"), "qa", cases=file, evaluators=[same])
    saved(file, "question,answer\none,2\ntwo,2\n")
    again = toolboard.load(run.id, results=tmp_path)
    assert (again.summary.scores["same"], again.warnings) == (
        [1, None],
        ["same has not seen the corrected answer keys; rescore the run with it."],
    )
    assert toolboard.rescore(run.id, results=tmp_path, evaluators=[same]).summary.scores["same"] == [1, 1]


@pytest.mark.parametrize("edit", [{"rule": "True"}, {"key": 7}])
def test_an_edit_to_a_task_s_grader_or_keys_regrades_its_runs_when_it_is_next_loaded(tmp_path, edit):
    results = tmp_path / "r"
    first = play(results, LOOK, task_file(tmp_path, key=8), "first")
    play(results, LOOK, task_file(tmp_path, key=8), "second")
    task_file(tmp_path, **{"key": 8, **edit})
    assert overall(results) == {"first": 0, "second": 0}
    toolboard.rescore(first.id, results=results)
    assert (overall(results), board(results).warnings) == ({"first": 1, "second": 1}, [])
    play(results, LOOK, task_file(tmp_path, rule="False"), "third")
    assert (overall(results), board(results).warnings) == ({"first": 0, "second": 0, "third": 0}, [])


def test_an_edit_to_a_tool_parts_the_runs(tmp_path):
    first, second = (play(tmp_path / "r", LOOK, task_file(tmp_path, seen), f"m{seen}") for seen in (1, 2))
    with pytest.raises(InputError, match="saw different"):
        compare(first, second)
    assert overall(tmp_path / "r") == {"m2": 1, "m1": None}


def test_scores_from_different_graders_are_flagged(tmp_path):
    for name, grade in (("a", lambda case, episode: True), ("b", lambda case, episode: False)):
        play(tmp_path / name, in_turn("1"), Task(name="t", cases=[Case(question="q")], grade=grade), name)
    shutil.copytree(tmp_path / "a", tmp_path / "b", dirs_exist_ok=True)
    assert board(tmp_path / "b").mixed == ["correct"]


@pytest.mark.parametrize("stopped_at", [0, 2])
def test_a_second_judge_that_is_stopped_leaves_the_first_one_s_scores_under_its_own_name(tmp_path, stopped_at):
    task = Task(name="t", cases=[Case(question=f"q{n}", reference=n) for n in range(4)])
    run, seen = play(tmp_path, in_turn("wrong"), task, judge="org/judge", judge_script=in_turn("yes")), []

    def strict(messages):
        if "wrong" in messages[-1]["content"]:
            seen.append(1)
            if len(seen) > stopped_at and not queue.jobs[0].done.is_set():
                wait_for(lambda: len(list(run.folder.read(folder.ScoreSheet))) == 4 + stopped_at)
                queue.stop()
                raise ModelError("gone")
        return "no"

    queue = scripted_queue(tmp_path, strict=strict)
    finish(queue, [plan_rescoring(run, judge="org/strict")])
    halfway = toolboard.load(run.id, results=tmp_path)
    assert (halfway.metrics["judge_correct"], halfway.info.judges["judge_correct"].model) == (1, "org/judge")
    assert f"org/strict is unfinished, at {stopped_at} of 4" in halfway.warnings[0]
    assert "org/judge, is no better than chance" in board(tmp_path, metric="judge_correct").warnings[0]
    finish(queue, [plan_rescoring(run, judge="org/strict")])
    done = toolboard.load(run.id, results=tmp_path)
    assert (done.metrics["judge_correct"], done.info.judges["judge_correct"].model, done.warnings) == (
        0,
        "org/strict",
        [],
    )


def test_a_mistyped_judge_leaves_a_played_run_complete(tmp_path, server):
    server.script = in_turn("Final Answer: 1")
    with NoSuchModel() as wrong, pytest.raises(InputError, match="refused the request"):
        toolboard.run(
            "m", "typewriter-1", endpoint=server.url, limit=1, results=tmp_path, judge="typo", judge_endpoint=wrong.url
        )
    [run], _ = Results(tmp_path).scan()
    assert (run.status, len(board(tmp_path).ranked)) == ("complete", 1)
    assert "judge could not be used" in run.warnings[0]
    toolboard.rescore(run.id, results=tmp_path, judge="meant", judge_endpoint=server.url)
    assert toolboard.rescore(run.id, results=tmp_path).warnings == []  # the mistyped one is not tried again


def test_scores_that_were_added_before_a_run_grew_are_flagged_until_they_cover_it(tmp_path):
    def short(inputs):
        return len(inputs["question"]) < 2

    run = play(tmp_path, in_turn("Final Answer: 1"), "typewriter-1", limit=1)
    run = toolboard.rescore(run.id, results=tmp_path, evaluators=[short])
    finish(scripted_queue(tmp_path, scripted=in_turn("Final Answer: 1")), [plan_extension(run, 4)])
    assert (run.warnings, toolboard.load(run.id, results=tmp_path).warnings) == (
        [],
        ["Scoring short covers only 1 of 4 episodes; rescore the run with it."],
    )
    assert toolboard.rescore(run.id, results=tmp_path, evaluators=[short]).warnings == []


def test_an_agent_keeps_its_version_from_format_1_once_its_run_is_extended(tmp_path):
    (tmp_path / "beside_the_agent.py").write_text("WORDS = 1")
    (file := tmp_path / "agent.py").write_text("import beside_the_agent\ndef build(model, tools, instructions): ...")
    [plan] = plan_sweep({"model": "org/m", "task": "typewriter-1", "agent": f"{file}:build"})
    info = plan.describe(plan.entrant.info)
    entrant = info.entrant.model_copy(update={"agent": plan.entrant.formerly})
    stored = folder.RunFolder.create(tmp_path, info.model_copy(update={"entrant": entrant}), plan.cases.cases)
    assert plan_resume(Results(tmp_path).find(stored.id)).describe().entrant == entrant != info.entrant


def test_a_results_folder_that_is_called_reference_is_the_user_s_own(tmp_path):
    run = play(tmp_path / "reference", in_turn("Final Answer: 1"), "typewriter-1", limit=1)
    Results(tmp_path / "reference").delete(run.id)
    assert [each.name for each in (tmp_path / "reference").iterdir()] == [".deleted"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("built-in", {"task": "multiverse-math"}),
        ("built-in-limit", {"task": "multiverse-math", "limit": 9}),
        ("own-task", {"task": "shop.py"}),
        ("csv", {"cases": "questions.csv"}),
        ("extraction", {"cases": "orders.jsonl", "output_schema": "order.json"}),
        ("rag", {"cases": "handbook.csv", "documents": "handbook", "retrieval": "long-context"}),
    ],
)
def test_a_run_in_format_1_pairs_with_a_new_one_that_saw_the_same(tmp_path, monkeypatch, name, options):
    shutil.copytree(DATA / "format-1-runs", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path / "evals")
    old = next(row["id"] for row in rows_of("format-1-runs/printed/runs.jsonl") if row["name"] == name)
    queue = scripted_queue(tmp_path / "runs", new=in_turn("Final Answer: 0"))
    [job] = finish(queue, plan_sweep({"model": "org/new", "grader": "rules", **options}))
    old, new = (Results(tmp_path / "runs").find(each) for each in (old, job.folder.id))
    assert (compare(old, new).gap.cases, old.column) == (min(old.case_count, new.case_count), new.column)


def test_a_run_in_format_1_whose_examples_depended_on_its_cases_pairs_only_with_its_like(tmp_path):
    task = registry["typewriter-1"]
    run = play(tmp_path, in_turn("Final Answer: 0"), task.name, split="generated", limit=2)
    shown = as_first_released(task).worked_examples(1)[0].model_copy(update={"id": "x"})
    versions = []
    for cases in (run.folder.cases(), [*run.folder.cases(), shown]):
        changes = {"material": None, "task_version": "7d2c1d0814e8", "cases_hash": set_hash(run.info.material, cases)}
        versions.append(version_of(run.info.model_copy(update=changes), cases))
    assert versions[0] == run.version != versions[1]
