"""Scores that only look alike, or look whole, carry no verdict and pass no gate."""

import pytest

import toolboard
from tests.analysis.test_pairing import sheet
from toolboard import InputError
from toolboard.analysis.comparison import compare
from toolboard.analysis.decision import decide
from toolboard.analysis.gate import gate
from toolboard.analysis.query import Query
from toolboard.records import JudgeReport
from toolboard.sharing.export import export
from toolboard.sharing.redaction import copy_run
from toolboard.store.results import Results


@pytest.fixture
def run(tmp_path):
    """Of a function that knows every answer, unless another is given."""

    def run(name, numbers=range(10), target=lambda inputs: inputs["question"][1:], data=None, **settings):
        data = data or sheet(tmp_path / "cases.csv", numbers)
        return toolboard.evaluate(target, data, name=name, results=tmp_path / "r", **settings)

    return run


@pytest.fixture
def verdict(tmp_path):
    return lambda **query: decide(Results(tmp_path / "r").scan()[0], Query(**query))


def test_two_evaluators_of_one_file_are_two_scorers(run, verdict, tmp_path):
    (file := tmp_path / "checks.py").write_text(
        "def strict(outputs):\n    return {'key': 'quality', 'score': 0}\n"
        "def lenient(outputs):\n    return {'key': 'quality', 'score': 1}\n"
    )
    first, second = (run(name, evaluators=[f"{file}:{name}"]) for name in ("strict", "lenient"))
    assert verdict(metric="quality").verdict.outcome == "in doubt"
    assert not gate(second, first, "quality").passed


def test_the_built_in_grader_does_not_stand_in_for_an_evaluator_that_raised(run):
    def check(inputs):
        return {"key": "correct", "score": 1 / (inputs["question"] < "q3")}

    found = gate(run("a", evaluators=[check]), None, min_score=0.9)
    assert (found.passed, found.graded) == (False, (3, 10))


@pytest.mark.parametrize("metric", ["pass@k", "pass^k"])
def test_a_score_over_trials_needs_as_many_trials(run, verdict, metric):
    first, second = run("a", num_repetitions=2), run("b", num_repetitions=3)
    assert (verdict(metric=metric).verdict.outcome, compare(first, second, metric).is_comparable) == ("in doubt", False)
    assert compare(first, second).is_comparable


def test_a_question_for_which_nothing_was_retrieved_counts_against_recall(run, tmp_path):
    (tmp_path / "facts.md").write_text("The fact.")
    rows = [{"question": f"q{n}", "reference": n, "evidence": ["The fact."] if n < 8 else []} for n in range(10)]

    def retrieve(inputs):
        return {"answer": "0", "context": ["The fact."] if inputs["question"] < "q2" else []}

    found = gate(run("a", target=retrieve, data=rows, documents=[tmp_path / "facts.md"]), None, "recall", 0.9)
    assert (found.passed, found.graded) == (False, (2, 8))


def test_the_gate_fails_on_a_judge_that_passes_everything(run):
    judged = run("a", evaluators=[lambda outputs: {"key": "fine", "score": 1}])
    assert gate(judged, None, "fine", 0.9).passed
    with pytest.raises(InputError, match="min-score"):
        gate(judged, None, "fine", float("nan"))
    judged.info.judges["fine"] = JudgeReport(
        model="yes", tried_on="", passed_right=10, right=10, failed_wrong=0, wrong=10, beats_chance=False
    )
    assert gate(judged, None, "fine", 0.9).report()["reasons"] == [
        "yes is no better than chance, so fine shows nothing."
    ]


def test_the_gate_says_what_it_shares_with_its_baseline_and_needs_most(run):
    baseline = run("old")
    near, far = (gate(run("new", numbers), baseline) for numbers in (range(2, 12), range(8, 18)))
    assert (near.passed, near.warnings) == (True, ["They are paired on the 8 cases that they share, of 10 and 10."])
    assert "most of both unchecked" in far.report()["reasons"][0]


def test_logs_of_one_name_in_two_folders_are_two_entrants(verdict, tmp_path):
    for folder, right in (("large", 9), ("small", 1), ("small", 2)):
        (tmp_path / folder).mkdir(exist_ok=True)
        log = sheet(tmp_path / folder / "out.csv", range(10), range(right))
        toolboard.run(None, "qa", cases=log, results=tmp_path / "r")
    assert [(row["entrant"], row["overall"]) for row in verdict().records()] == [
        ("log: out.csv · large", 0.9),
        ("log: out.csv · small", 0.2),
    ]
    runs = Results(tmp_path / "r").scan()[0]
    export(runs, "csv", tmp_path / "board.csv")
    assert "large" not in (tmp_path / "board.csv").read_text(encoding="utf-8")
    for each in runs:
        copy_run(each, tmp_path / "shared")
    assert [row["overall"] for row in decide(Results(tmp_path / "shared").scan()[0]).records()] == [0.9, 0.2]


@pytest.mark.parametrize("files", [("a.csv", "b.csv"), ("monday/out.csv", "tuesday/out.csv")])
def test_logs_that_disagree_on_the_answers_keep_their_own_and_are_said_to(verdict, tmp_path, files):
    for key, file in enumerate(files, 1):
        (log := tmp_path / file).parent.mkdir(exist_ok=True)
        log.write_text(f"question,reference,output\nq0,0,0\nq1,{key},{key}")
        toolboard.run(None, "qa", cases=log, results=tmp_path / "r")
    assert [row["overall"] for row in verdict().records()] == [1, 1]
    assert verdict().caveats[0].startswith("The answer keys differ on 1 of the cases")
