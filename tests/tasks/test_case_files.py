import csv
import datetime
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import toolboard
from tests.case_files import read, workbook
from tests.support import in_turn, play
from toolboard import InputError, registry
from toolboard.tasks.case_files import read_case_file
from toolboard.tasks.selection import select_cases

ROWS = [("Where is the café, then?", "Zürich"), ("Code?", "00742"), ('Say "none".', "NA")]
COMMAS = 'question,answer\n"Where is the café, then?",Zürich\nCode?,00742\n"Say ""none"".",NA\n'
SEMICOLONS = 'question;answer\nWhere is the café, then?;Zürich\nCode?;00742\n"Say ""none"".";NA\n'
OBJECTS = [{"input": question, "target": answer} for question, answer in ROWS]
FILES = {
    "plain.csv": COMMAS.encode(),
    "mark.csv": COMMAS.encode("utf-8-sig"),
    "windows.csv": COMMAS.replace("\n", "\r\n").encode("cp1252"),
    "mac.csv": COMMAS.replace("\n", "\r").encode(),
    "unicode.txt": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "unmarked.tsv": SEMICOLONS.replace(";", "\t").encode("utf-16-le"),
    "sep.csv": f"sep=;\n{SEMICOLONS}".encode(),
    "title.csv": ("Our questions, 2026;\n;\n" + SEMICOLONS.replace("Code", ";\n\nCode")).encode(),
    "headers.csv": COMMAS.replace("question,answer", " PROMPT , Expected_Answer ").encode(),
    "list.json": json.dumps(OBJECTS, indent=2).encode("utf-8-sig"),
    "wrapped.json": json.dumps({"version": 1, "cases": OBJECTS}).encode(),
    "lines.jsonl": "\r\n\r\n".join(map(json.dumps, OBJECTS)).encode(),
    "langsmith.jsonl": "\n".join(json.dumps({"inputs": {"q": q}, "outputs": {"output": a}}) for q, a in ROWS).encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_read_however_it_was_saved(tmp_path, name):
    assert [(case.question, case.reference) for case in read(tmp_path, FILES[name], name)] == ROWS


@pytest.mark.parametrize(
    ("encoding", "question", "answer"),
    [
        *(("cp1252", "What is it?", answer) for answer in ("São Paulo", "€5", "it’s", "20 °C", "naïve", "3 × 4")),
        ("cp1251", "Столица России?", "Москва"),
        ("cp932", "日本の首都は？", "東京"),
        ("gbk", "中国的首都是哪里？", "北京"),
        *((encoding, "Столица?", "東京 😀") for encoding in ("utf-8", "utf-16", "utf-16-be", "utf-32")),
    ],
)
def test_a_short_file_is_read_in_its_own_encoding(tmp_path, encoding, question, answer):
    [case] = read(tmp_path, f"question,answer\r\n{question},{answer}\r\n".encode(encoding))
    assert (case.question, case.reference) == (question, answer)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_into_a_file_decides_its_encoding(tmp_path, encoding):
    text = "question,answer\n" + f"{'plain words ' * 2000},yes\n" * 20 + "Which café?,Zürich"
    assert read(tmp_path, text.encode(encoding))[-1].reference == "Zürich"


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    content = workbook(["Title"], [], ["Question", "Answer"], *ROWS, ["n", 0.1 + 0.2], ["d", datetime.date(2025, 3, 4)])
    cases = read(tmp_path, content, "cases.xlsx")
    assert [(case.question, case.reference) for case in cases] == [*ROWS, ("n", "0.3"), ("d", "2025-03-04")]


CELLS = st.text(st.sampled_from("abé東 ,;\t\"|\n='"), min_size=1).map(lambda text: f"x{text}x")


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_whatever_a_csv_writer_saves_comes_back(tmp_path, rows, delimiter):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows([("question", "answer"), *rows])
    assert [(case.question, case.reference) for case in read(tmp_path, text.getvalue())] == rows


@given(
    st.binary() | st.text('qa,;"\n{}[]:1').map(lambda text: f"question,answer\n{text}"),
    st.sampled_from(["a.csv", "a.json"]),
)
def test_any_file_gives_cases_or_a_message_that_names_it(tmp_path, content, name):
    try:
        cases, message = read(tmp_path, content, name), name
    except InputError as error:
        cases, message = [], str(error)
    assert name in message
    assert all(case.question for case in cases)


@pytest.mark.parametrize(
    ("text", "references"),
    [
        ("question;answer\na;3,5\nb;1,250\nc;1.234,5", ["3.5", "1.250", "1234.5"]),
        ('question,answer\na,3.5\nb,"1,250"', ["3.5", "1,250"]),
    ],
)
def test_the_rest_of_the_file_says_what_a_comma_means(tmp_path, text, references):
    assert [case.reference for case in read(tmp_path, text)] == references


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("question;answer\na;1,250", "row 2: 1,250 could be a whole number or a decimal"),
        ("question,answer\na,b\n,c", "row 3: there is no question"),
        ("question,answer\na, b, c", "row 2: more cells than the header"),
        ('question,answer\na,b\n"c,d\ne,f', "row 3: a quotation mark is out of place"),
        ("input,prompt,answer\na,b,c", "row 1: both 'input' and 'prompt' could be the question"),
        ("foo,bar\na,b", "no question column"),
        ("", "no question column"),
        ("question,regex\na,(", "row 2: .* is not a regular expression"),
        ("question,regex\na,((a{1000}){1000}){1000}", "row 2: The pattern .* is too large"),
        ("question,must refuse\na,perhaps", "row 2: must refuse is 'perhaps': write yes or no"),
        ("question,date from\na,03/04/2025", "row 2: .*YYYY-MM-DD"),
        ('{"question": "a"}\n{"question": ', "line 2: not valid JSON"),
        (workbook(["question", "answer"], ["a", "=1+1"]), "row 2: the formula in B2 has no value"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not a text file"),
        ("question\n" + "a\n" * 100_001, "limit of 100,000 cases"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_ambiguous_is_refused_with_its_place(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"cases\.csv.*{message}"):
        read(tmp_path, content)


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(100_000_001)
    with pytest.raises(InputError, match="limit of 100 MB"):
        read_case_file(tmp_path / "big.csv")


def test_two_cases_cannot_share_an_id(tmp_path):
    read(tmp_path, "id,question,answer\n7,a,b\n7,c,d")
    with pytest.raises(InputError, match="Cases 1 and 2 both have the id '7'"):
        select_cases(registry["qa"], file=tmp_path / "cases.csv")


def test_columns_carry_rules_and_the_rest_is_kept(tmp_path):
    [case] = read(tmp_path, "Question;Expected words;Forbidden words;Must refuse;Team\nq;red, 1,000;a|b;no;blue")
    assert case.rules.given() == {"expected_all": ["red", "1,000"], "forbidden": ["a", "b"], "must_refuse": False}
    assert case.metadata == {"Team": "blue"}


def test_options_in_columns_make_multiple_choice(tmp_path):
    [case] = read(tmp_path, "question,A,B,answer\nRed planet?,Venus,Mars,Mars")
    assert (case.reference, case.choices) == ("B", ["Venus", "Mars"])
    assert "A. Venus\nB. Mars" in case.question


def test_an_extraction_may_have_a_column_for_each_field(tmp_path):
    (tmp_path / "schema.json").write_text('{"properties": {"zip": {"type": "string"}, "total": {"type": "number"}}}')
    read(tmp_path, "text;zip;total\nsome text;00742;3,5")
    options = {"cases": tmp_path / "cases.csv", "output_schema": tmp_path / "schema.json"}
    assert play(tmp_path, in_turn('{"zip": "00742", "total": 3.5}'), "qa", **options).metrics["correct"] == 1


def test_a_log_is_graded_with_no_model(tmp_path):
    read(tmp_path, "question,expected,output\na,1,It is 1\nb,2,3\nc,4,")
    run = toolboard.run(None, "qa", cases=tmp_path / "cases.csv", results=tmp_path / "results")
    assert [episode.scores["correct"] for episode in run.episodes()] == [1, 0, 0]


@pytest.mark.parametrize("table", [COMMAS, SEMICOLONS.replace(";", "\t")])
@pytest.mark.parametrize("wrapping", ["```csv\n{}```\n", "Here it is:\n\n~~~\n{}~~~\nEnjoy!", "{}```"])
def test_a_table_in_a_markdown_fence_is_refused(tmp_path, table, wrapping):
    with pytest.raises(InputError, match=r"row \d: this line is a Markdown code fence"):
        read(tmp_path, wrapping.format(table))


def test_a_cell_may_hold_a_markdown_fence(tmp_path):
    question = "What does it print?\n```python\nprint(1)\n```\n(One digit.)"
    assert [case.question for case in read(tmp_path, f'question,answer\n"{question}",1\n')] == [question]
