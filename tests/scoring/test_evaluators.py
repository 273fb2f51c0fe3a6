import socket

import pytest
from langsmith.evaluation import EvaluationResult, run_evaluator

import toolboard
from tests.support import finish, play, scripted_queue, solver, wait_for
from toolboard import InputError, registry
from toolboard.planning.resuming import plan_rescoring
from toolboard.records import ScoreSheet

SCRIPT = solver(registry["typewriter-1"].cases)


def typed(results, *evaluators, limit=1):
    return play(results, SCRIPT, "typewriter-1", limit=limit, evaluators=evaluators)


def test_every_form_of_langsmith_evaluator_works_with_no_network(tmp_path, monkeypatch):
    def classic(run, example):
        return {"key": "same", "score": run.outputs["output"] == example.outputs["reference"], "comment": "why"}

    def by_name(inputs, outputs, reference_outputs):
        [(step, observation)] = outputs["intermediate_steps"]
        seen = inputs["question"], outputs["state"], step.tool_input["letter"], reference_outputs["answer"]
        return seen == ("a",) * 4 and observation == "OK" and reference_outputs["expected_steps"] == [step.tool]

    def length(outputs):
        return "short"

    async def several(outputs):
        return [{"key": "one", "score": 0.25}, {"key": "two", "score": 7}]

    @run_evaluator
    def wrapped(run, example):
        return EvaluationResult(key="kept", score=0)

    connections = []
    monkeypatch.setattr(socket.socket, "connect", lambda *address: connections.append(address))
    [episode] = typed(tmp_path, classic, by_name, length, several, wrapped).episodes()
    assert episode.scores.items() >= {"same": 1, "by_name": 1, "one": 0.25, "two": 7, "kept": 0}.items()
    assert (episode.categories, episode.explanations["same"], connections) == ({"length": "short"}, "why", [])


def test_an_evaluator_that_raises_leaves_its_score_ungraded(tmp_path):
    def picky(outputs):
        return 1 / (len(outputs["output"]) - 1) > 0

    run = typed(tmp_path, picky, limit=3)
    first = run.episodes()[0]
    assert (first.scores["picky"], first.scores["correct"], run.metrics["picky"]) == (None, 1, 1)
    assert "ZeroDivisionError" in first.explanations["picky"]


def test_an_evaluator_cannot_replace_a_built_in_score(tmp_path):
    def correct(outputs):
        return False

    metrics = typed(tmp_path, correct).metrics
    assert (metrics["correct"], metrics["correct (correct)"]) == (1, 0)


def test_an_evaluator_that_cannot_be_called_is_refused_before_the_run(tmp_path):
    with pytest.raises(InputError, match="name its arguments"):
        typed(tmp_path, lambda one, two, three: 1)
    assert not list(tmp_path.iterdir())


def test_the_data_frame_has_the_columns_of_langsmith(tmp_path):
    [row] = typed(tmp_path).to_pandas().to_dict("records")
    expected = {"inputs.question": "a", "outputs.output": "a", "reference.reference": "a", "feedback.correct": 1}
    assert row.items() >= {**expected, "error": None}.items()
    assert row["execution_time"] >= 0


def test_rescoring_loads_no_model_and_follows_an_edit_of_the_evaluator(tmp_path):
    run, file = typed(tmp_path, limit=2), tmp_path / "mine.py"
    for value in (0.5, 0.75):
        file.write_text(f"def mine(outputs):\n    return {value}\n")
        assert toolboard.rescore(run.id, results=tmp_path, evaluators=[f"{file}:mine"]).metrics["mine"] == value


def test_rescoring_that_is_stopped_keeps_what_it_has_and_goes_on_from_there(tmp_path):
    run, queue, seen = typed(tmp_path, limit=6), scripted_queue(tmp_path), []

    def slow(outputs):
        seen.append(outputs["output"])
        if len(seen) == 3:
            wait_for(lambda: len(list(run.folder.read(ScoreSheet))) == 2)
            queue.stop()
            wait_for(queue.jobs[0].done.is_set)
        return 1

    assert finish(queue, [plan_rescoring(run, evaluators=[slow])])[0].status == "stopped"
    again = toolboard.rescore(run.id, results=tmp_path, evaluators=[slow])
    assert [episode.scores["slow"] for episode in again.episodes()] == [1] * 6
    assert len(seen) == 7


def test_marks_stand_beside_the_scores_and_give_agreement(tmp_path):
    run, results = typed(tmp_path, limit=3), scripted_queue(tmp_path).results
    first, second, third = run.summary.case_ids
    for case, right in ((first, True), (second, False), (third, True), (third, None)):
        results.mark(run.id, case, 0, right)
    marked = results.find(run.id)
    assert (marked.metrics["correct"], marked.summary.agreement("correct")) == (1, (1, 2))
