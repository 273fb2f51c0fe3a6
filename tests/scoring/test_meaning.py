"""The semantic grader: when it is asked, how it is loaded, and how its agreement with people is measured."""

import gzip
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from perf import agreement
from scripts.fit_grader import fit
from tests.support import ROOT, in_turn, play
from toolboard import Case, InputError, Task, ToolboardError
from toolboard.llm import entailment, hub
from toolboard.scoring import meaning, task_scorer
from toolboard.scoring.likeness import compare
from toolboard.scoring.rules import grade_reference
from toolboard.scoring.task_scorer import TaskScorer
from toolboard.store.results import Results

TEXT = Case(question="Why did the build fail?", reference="The disk was full.")
TWEET = "Quick tip: always check facts twice before sharing anything online today."
BY_RULE = [Case(question="?", reference=each) for each in (5, "30 days", "2021-05-03", "B", "yes", ["a", "b"], "A100")]
AUTO, RULES = TaskScorer("answers", grader="auto"), TaskScorer("answers", grader="rules")


@pytest.fixture
def unloaded(monkeypatch):
    """No model is loaded, and the Hub is out of reach."""

    def offline(name, *_):
        raise InputError(f"{name} is not downloaded, and the Hub cannot be reached.")

    monkeypatch.setattr(meaning, "_loaded", [])
    monkeypatch.setattr(hub, "open_checkpoint", offline)


def test_only_free_text_depends_on_the_grader(unloaded, monkeypatch):
    assert [AUTO.version(case) for case in BY_RULE] == [RULES.version(case) for case in BY_RULE]
    before = AUTO.version(TEXT), RULES.version(TEXT)
    monkeypatch.setattr(task_scorer, "identity", lambda: "another")
    assert (AUTO.version(TEXT) == before[0], RULES.version(TEXT) == before[1]) == (False, True)
    AUTO.prepare(BY_RULE, print)
    RULES.prepare([TEXT], print)
    assert meaning._loaded == []


@pytest.mark.parametrize(("download", "cause"), [(True, "cannot be reached"), (False, "is not downloaded. To")])
def test_with_no_model_it_says_so_and_names_the_way_out(unloaded, monkeypatch, download, cause):
    monkeypatch.setattr(entailment, "_downloaded", lambda: None)
    with pytest.raises(ToolboardError, match=f"{cause}.*--grader rules"):
        AUTO.prepare([TEXT], print, download)


def test_with_no_torch_it_says_the_same(unloaded, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ToolboardError, match="--grader rules"):
        AUTO.prepare([TEXT], print)


def test_a_run_never_changes_graders_by_itself(unloaded, monkeypatch, tmp_path):
    monkeypatch.setattr(entailment, "_downloaded", lambda: None)
    task = Task(name="one", cases=[TEXT])
    with pytest.raises(ToolboardError, match="--grader rules"):
        play(tmp_path, in_turn("The disk was full."), task)
    assert play(tmp_path, in_turn("The disk was full."), task, grader="rules").metrics["correct"] == 1


def test_a_downloaded_model_opens_with_no_network_and_grades_alike_on_any_thread(real_grader, unloaded):
    grader = meaning.open_meaning(print, download=False)
    answers = ["There was no space left on the disk.", "The disk was empty."]
    with ThreadPoolExecutor(4) as pool:
        scores = list(pool.map(lambda answer: grade_reference(TEXT, answer, grader), answers * 3))
    assert [score.value for score in scores[:2]] == [1, 0]
    assert scores == scores[:2] * 3


@pytest.mark.parametrize(
    ("reference", "answer", "close"),
    [
        ("the blue whale", "A whale.", True),
        ("Paris, France", "In France.", True),
        ("the blue whale", "It is the blue whale.", False),
        ("Pack your bags and see the world beyond your dreams, with friends old and new.", TWEET, True),
        ("Lima", TWEET, False),
    ],
)
def test_a_vaguer_answer_and_another_answer_to_an_open_question_are_close_calls(reference, answer, close):
    assert grade_reference(Case(question="Well?", reference=reference), answer, lambda *_: 0.99).close is close


@pytest.mark.parametrize(
    ("answer", "right"), [("The fence is 5 + 7 + 9 = 23.", 0), ("It is 21 metres long.", 1), ("Add the sides.", 1)]
)
def test_the_number_that_a_reference_in_prose_ends_in_stays_with_the_rules(answer, right):
    reference = "Add the three sides together. So the fence is 21 metres long."
    case = Case(question="Sides of 5, 7 and 9 metres: how long is the fence?", reference=reference)
    assert grade_reference(case, answer, lambda *_: 0.99).value == right


def test_a_long_answer_on_the_question_s_subject_is_graded_by_meaning():
    answer = (
        "The gallbladder sits just under the liver, on the right side of the abdomen. This small pouch, shaped like a "
        "pear, stores bile, a bitter green fluid that helps digest fatty food, and squeezes some out after each meal."
    )
    case = Case(question="Where is the gallbladder?", reference="beneath the liver")
    assert grade_reference(case, answer, lambda *_: 0.99).value == 1


def test_an_answer_with_a_word_of_the_reference_is_never_beside_the_point():
    case = Case(question="Where is gall bladder situated?", reference="beneath the liver")
    answer = "The gallbladder is a small pouch that sits just under the liver, on the right side of your abdomen."
    assert grade_reference(case, answer, lambda *_: 0.9).value == 1


def test_a_question_that_gives_the_reference_away_does_not_answer_for_the_model(real_grader):
    grader = meaning.open_meaning(print, download=False)
    case = Case(question="Reword this: The train left very late.", reference="The train departed well behind schedule.")
    answers = ["The train was badly delayed in leaving.", "Soup tastes better with salt.", "Bees make honey."]
    assert [grade_reference(case, each, grader).value for each in answers] == [1, 0, 0]


def test_an_answer_on_another_subject_fails_against_a_reference_of_a_sentence_or_two():
    reference = "Pack your bags and see the world beyond your dreams, with friends both old and new."
    answer = "Whisk flour, eggs and milk, rest the batter, then fry thin rounds in a new pan with melted butter."
    assert (
        grade_reference(Case(question="Write a travel advert.", reference=reference), answer, lambda *_: 1).value == 0
    )


def test_a_question_for_several_may_describe_them_first():
    case = Case(question="Which central american nations border the Pacific?", reference="Nicaragua")
    assert grade_reference(case, "They are Costa Rica, Guatemala, Honduras and Nicaragua.").value == 1


def test_the_weights_are_those_of_today_s_features():
    features = compare("Lima", ["Lima"], "?").weighed(lambda *_: (0.5, 0.5))
    assert list(json.loads(meaning.WEIGHTS.read_bytes())["weights"]) == ["bias", *features]


def test_a_fit_weighs_the_feature_that_tells():
    features = [{"tells": tells, "idle": idle} for tells in (0, 1) for idle in (0, 1)] * 20
    weights = fit(features, [bool(each["tells"]) for each in features], [1] * 80)
    assert weights["tells"] > 3 and weights["idle"] == pytest.approx(0, abs=0.01)


def measured(capsys, *arguments):
    agreement.main([*map(str, arguments), "--json"])
    return json.loads(capsys.readouterr().out)


def test_it_agrees_with_the_everyday_answers_that_it_was_not_fitted_on(real_grader, capsys):
    assert measured(capsys, ROOT / "perf/everyday_answers.jsonl", "--held-out")["kappa"] > 0.65


def test_agreement_on_a_labelled_file(tmp_path, capsys):
    labels = [("5", True, "a")] * 4 + [("5", False, "a")] + [("6", False, "b")] * 3 + [("6", True, "b")] * 2
    rows = [{"question": "?", "references": ["5"], "answer": a, "right": b, "system": c} for a, b, c in labels]
    (path := tmp_path / "labelled.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))
    found = measured(capsys, path, "--grader", "rules")
    assert (found["kappa"], found["wrong answers passed"], found["gaps"]) == (0.4, 0.25, {"a": 20, "b": -40})
    (path := tmp_path / "bad.jsonl").write_text('\n{"question": "?"}', encoding="utf-8")
    with pytest.raises(InputError, match=r"Line 2 of bad.jsonl.*references"):
        measured(capsys, path)


def test_agreement_on_a_run_s_marks(tmp_path, capsys):
    cases = [Case(question=f"Q{number}", reference=number) for number in range(3)]
    run = play(tmp_path, in_turn("1"), Task(name="three", cases=cases))
    with pytest.raises(InputError, match="has no marks"):
        measured(capsys, run.folder.path)
    for case_id in "12":
        Results(tmp_path).mark(run.id, case_id, 0, True)
    for source in ([run.folder.path], [run.id, "--results", tmp_path]):
        found = measured(capsys, *source)
        assert (found["answers"], found["right answers failed"]) == (2, 0.5)


@pytest.mark.parametrize(
    ("reference", "answer", "right"),
    [
        ("MIME-Magic", 'The magic file starts with the magic string "MIME_GLO" in the file.', 0),
        ("Content-Type", "Send the Content-Length header.", 0),
        ("update-mime-database", "Run update-desktop-database.", 0),
        ("update-mime-database", "Run update_mime_database, and then update-desktop-database.", 1),
        ("Content-Type", "The X-Content-Type header.", 1),
        ("Anglo-Saxon", "The Anglo-Saxons.", 1),
        ("self-esteem", "Their self-worth.", 1),
    ],
)
def test_a_name_with_a_part_swapped_fails_however_alike_it_seems(reference, answer, right):
    case = Case(question="What does the magic file start with?", reference=reference)
    score = grade_reference(case, answer, lambda *_: 0.99)
    assert score.value == right
    assert right or score.close


@pytest.mark.parametrize(
    ("question", "reference", "answer", "right"),
    [
        ("How old was she?", "11 years and 302 days", "She was 11 years and 263 days old.", 0),
        ("How old was she?", "11 years and 302 days", "11 years, 302 days, and so 63 days short of twelve.", 1),
        ("Which two towns have a port?", "Ely and New Hythe", "Ely", 0),
        ("Which three towns have a port?", "Ely, Rye and Hythe", "Ely and Rye have a port.", 0),
        ("Which two states signed?", "United States and United Kingdom", "The United States.", 0),
        ("Which two states signed?", "United States and United Kingdom", "The US and the UK.", 1),
        ("Which three towns have a port?", "Ely, Rye and Hythe", "Hythe, Ely and Rye", 1),
        ("Who wrote it?", "Ann Lee and Bo Chan", "Ann Lee", 1),
    ],
)
def test_another_figure_or_a_missing_name_fails_however_alike_it_seems(question, reference, answer, right):
    assert grade_reference(Case(question=question, reference=reference), answer, lambda *_: 0.99).value == right


def test_of_two_references_in_an_answer_the_one_in_its_first_sentence_is_weighed():
    assert compare("It is by Ann Lee. Bo Chan quoted it.", ["Bo Chan", "Ann Lee"], "?").hypothesis.endswith("Ann Lee.")
