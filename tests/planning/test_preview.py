import json

import pytest
from reportlab.pdfgen.canvas import Canvas
from typer.testing import CliRunner

from tests.support import play
from toolboard import InputError
from toolboard.cli import app
from toolboard.planning.preview import ANY_MODEL, case_warnings, preview_run
from toolboard.planning.sweeps import plan_sweep


@pytest.fixture
def options(tmp_path):
    def with_cases(text, **more):
        (tmp_path / "cases.csv").write_text(text)
        return {"model": ANY_MODEL, "cases": tmp_path / "cases.csv", **more}

    return with_cases


def test_the_preview_shows_what_the_run_then_sends(tmp_path, options):
    given = options("system,passage,question,answer,team\nIn Welsh.,Six eggs.,How many?,6,blue")
    preview, sent = preview_run(given), []
    play(tmp_path, lambda messages: sent.append(list(messages)) or "6", "qa", cases=given["cases"])
    assert [preview.messages] == sent
    assert list(preview.used.values()) == ["system", "passage", "question", "reference"]
    assert (preview.ignored, preview.grading) == (["team"], ["1 case: as a number"])


def test_the_preview_refuses_a_blank_answer_unless_a_judge_would_grade_it(options):
    text = "question,answer\na,1\nb,"
    with pytest.raises(InputError, match=r"Case 2 of cases\.csv .* cannot be graded"):
        preview_run(options(text))
    assert preview_run(options(text, judge="org/judge")).graded[1] == "by the judge or the evaluators"


def test_the_preview_refuses_to_search_the_text_of_a_scanned_pdf(tmp_path, options):
    canvas = Canvas(str(tmp_path / "scan.pdf"))
    canvas.rect(10, 10, 100, 100, fill=1)
    canvas.save()
    with pytest.raises(InputError, match=r"scan\.pdf"):
        preview_run(options("question,answer\na,1", documents=[tmp_path / "scan.pdf"], retrieval="chunks"))


def test_evidence_that_is_in_no_document_is_named_and_the_file_s_own_passage_is_not_shown(tmp_path, options):
    (tmp_path / "mill.md").write_text("The mill\ngrinds rye.")
    text = "question,answer,evidence,context\na,rye,mill grinds Rye,Gold.\nb,oats,mill grinds oats,Gold."
    given = options(text, documents=[tmp_path / "mill.md"])
    preview = preview_run(given)
    assert [case.question for case in preview.cases] == ["a", "b"]
    assert "'context' is not shown" in preview.warnings[0]
    assert 'in no document (case 2), as with "mill grinds oats"' in preview.warnings[1]
    assert case_warnings(plan_sweep(given)[0]) == preview.warnings


def test_the_terminal_previews_with_the_run_s_own_flags(options):
    file = options("Frage,Lösung,team\nBig Apple?,New York|NYC,blue".replace("ö", "oe"))["cases"]
    command = ["tasks", "--cases", str(file), "--column", "question=Frage", "--column", "reference=Loesung"]
    printed = CliRunner().invoke(app, [*command, "--lists", "any", "--grader", "rules"]).stdout
    for part in ("user: Big Apple?", "Frage (question), Loesung (reference)", "Columns ignored: team", "1 case: "):
        assert part in printed
    assert json.loads(CliRunner().invoke(app, [*command, "--lists", "all", "--json"]).stdout)["reference"] == [
        "New York",
        "NYC",
    ]


def test_a_state_that_nothing_reads_is_refused_or_with_an_evaluator_warned_of(options):
    given = options("question,answer,state\nWhich city has the Alamo?,San Antonio,TX")
    with pytest.raises(InputError, match="no answer could be right"):
        preview_run(given)
    assert "no answer could be right" in preview_run(given | {"evaluators": [lambda outputs: True]}).warnings[0]
    assert preview_run(given | {"columns": ["ignore=state"]}).warnings == []


def test_a_reference_that_looks_like_a_list_is_warned_of(options):
    given = options("question,answer\nCapital of Japan?,Tokyo|Tokio")
    [warning] = preview_run(given).warnings
    assert "--lists any" in warning
    assert preview_run(given | {"lists": "any"}).warnings == []
