"""Files of our own, in the layouts that benchmarks and other tools publish."""

import datetime
import io
import json

import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.case_files import lines, passes, read, shown
from tests.support import in_turn, play, rows_of, tool_call
from toolboard import InputError
from toolboard.tasks.case_files import headers_of, read_file, read_rows

MILL = "The mill grinds rye."
OPTIONS = ["iron", "rye", "salt", "wool"]
LISTED = "Ground?\n\nA. iron\nB. rye\nC. salt\nD. wool\n\nAnswer with the letter alone."
WEATHER = {"name": "weather", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}}
CALL = {"name": "weather", "arguments": '{"city": "Oslo"}'}


def turn(role, content):
    return {"role": role, "content": content}


def as_parquet(rows):
    pandas.DataFrame(rows).to_parquet(saved := io.BytesIO())
    return saved.getvalue()


def one(row, **options):
    [case] = read_rows([row], **options)
    return case


@pytest.mark.parametrize("row", rows_of("misread_case_files.jsonl"), ids=lambda row: row["name"])
def test_a_file_that_was_misread_is_read_as_its_author_meant(tmp_path, row):
    cases, expected = read(tmp_path, row["text"], row["name"]), row["expected"]
    assert len(cases) == expected["cases"]
    assert [text for text in expected["model_is_shown"] if text not in shown(cases[0])] == []
    assert [each for each in expected["passes"] + expected["fails"] if passes(cases[0], each)] == expected["passes"]


ANSWERED = {
    "gsm8k": ({"answer": "5*200=<<5*200=1000>>1000\n#### 1,000"}, ["1000"]),
    "math": ({"solution": r"First $\boxed{2}$, so $\boxed{\frac{1}{2}}$.", "level": "Level 3"}, [r"\frac{1}{2}"]),
    "words after the mark": ({"answer": "Not oats.\n#### winter rye"}, ["winter rye"]),
    "talk of the mark": ({"answer": "Type #### before a heading"}, ["Type #### before a heading"]),
    "a closing line": ({"answer": "2+3=5\n5*2=10\nA: 10"}, ["10"]),
    "a closing sentence": ({"answer": "2+3=5, and 5*2=10. So the answer is 10."}, ["10"]),
    "a final answer": ({"answer": "Not oats.\nFinal answer: winter rye"}, ["winter rye"]),
    "a quiz as the very answer": ({"answer": "Q: Ground?\nAnswer: rye"}, ["Q: Ground?\nAnswer: rye"]),
    "reasoning": ({"answer": "<think>Oats?</think>\nrye"}, ["rye"]),
    "one a line": ({"answers": "rye\ngrain"}, ["rye", "grain"]),
    "a stop sequence": ({"completion": " rye END"}, ["rye"]),
    "a completion as a chat": ({"completion": [turn("assistant", "rye")]}, ["rye"]),
    "a heading": ({"answer": "Steps\n#### Mill it\nThen bake."}, ["Steps\n#### Mill it\nThen bake."]),
    "an interval": ({"answer": "[0, 1]"}, ["[0, 1]"]),
    "a list as the very answer": ({"ideal": "[1, 2]"}, ["[1, 2]"]),
    "natural questions": ({"answer": ["rye", "winter rye"]}, ["rye", "winter rye"]),
    "squad": ({"answers": {"text": ["rye", "rye", "grain"], "answer_start": [1, 1, 2]}}, ["rye", "grain"]),
    "trivia qa": ({"answer": {"value": "Rye", "aliases": ["Secale"], "type": "x"}}, ["Rye", "Secale"]),
    "aliases": ({"answer": "rye", "answer_aliases": ["grain", "corn"]}, ["rye", "grain", "corn"]),
    "our own": ({"reference": "rye", "answers": ["grain"]}, ["rye", "grain"]),
    "openai's evals": ({"ideal": ["rye", "grain"]}, ["rye", "grain"]),
    "truthful qa": ({"best_answer": "Rye", "correct_answers": ["Rye", "Grain, mostly"]}, ["Rye", "Grain, mostly"]),
    "old ragas": ({"ground_truths": ["rye"], "answer": "oats"}, ["rye"]),
}


@pytest.mark.parametrize("layout", ANSWERED)
@pytest.mark.parametrize("saved", ["jsonl", "parquet", "csv"])
def test_right_answers_are_found_in_each_layout_however_it_is_saved(tmp_path, layout, saved):
    row, right = {"question": "Ground?", **ANSWERED[layout][0]}, ANSWERED[layout][1]
    parquet = as_parquet([row])
    as_csv = pandas.read_parquet(io.BytesIO(parquet)).to_csv(index=False)  # with lists as NumPy prints them
    [case] = read(tmp_path, {"jsonl": lines(row), "parquet": parquet, "csv": as_csv}[saved], f"a.{saved}")
    assert (case.question, [case.reference, *case.answers]) == ("Ground?", right)


@pytest.mark.parametrize(
    ("row", "lists", "expected"),
    [
        ({"reference": ["a", "b"]}, None, (["a", "b"], [])),
        ({"answer": ["red", "blue"]}, None, (["red", "blue"], [])),
        ({"reference": ["a", "b"]}, "any", ("a", ["b"])),
        ({"answers": ["a", "b"]}, "all", (["a", "b"], [])),
        ({"answer": "a; b"}, None, ("a; b", [])),
        ({"answer": "a; b"}, "all", (["a", "b"], [])),
        ({"answers": "Paris, France | Paris"}, None, ("Paris, France", ["Paris"])),
    ],
)
def test_a_list_means_all_or_any_by_its_header_unless_the_user_says(row, lists, expected):
    case = one({"question": "q", **row}, lists=lists)
    assert (case.reference, case.answers) == expected


def test_what_was_assumed_of_a_list_is_said(tmp_path):
    (file := tmp_path / "a.jsonl").write_text(lines({"question": "q", "answer": ["red", "blue"]}))
    assert "use --lists any" in read_file(file).warnings[0]
    assert read_file(file, lists="all").warnings == []


CHOICES = {
    "mmlu.csv": "Ground?,iron,rye,salt,wool,B\n",
    "mmlu.tsv": "Ground?\tiron\trye\tsalt\twool\tB\n",
    "mmlu.parquet": as_parquet([{"question": "Ground?", "subject": "food", "choices": OPTIONS, "answer": 1}]),
    "arc.jsonl": lines(
        {
            "question": {
                "stem": "Ground?",
                "choices": [{"text": t, "label": str(n)} for n, t in enumerate(OPTIONS, 1)],
            },
            "answerKey": "2",
        }
    ),
    "hub.parquet": as_parquet(
        [{"question_stem": "Ground?", "choices": {"text": OPTIONS, "label": list("ABCD")}, "answerKey": "B"}]
    ),
    "numbered.csv": "question,option1,option2,option3,option4,answer\nGround?,iron,rye,salt,wool,2",
    "arc.csv": "questionID,AnswerKey,question\nX_1,B,Ground? (A) iron (B) rye (C) salt (D) wool",
    "regents.csv": "questionID,AnswerKey,question\nX_1,2,Ground? (1) iron (2) rye (3) salt (4) wool",
    "openbook.tsv": "Question Stem\tChoices\tAnswer Key\nGround?\t(A) iron (B) rye (C) salt (D) wool\tB",
    "lettered.jsonl": lines(
        {"question": "Ground?", "options": ["A)iron", "B)rye", "C)salt", "D)wool"], "answer": "B) rye"}
    ),
    "from zero.csv": "question,choice_0,choice_1,choice_2,choice_3,answer_index\nGround?,iron,rye,salt,wool,1",
    "endings.jsonl": lines({"ctx": "Ground?", "endings": OPTIONS, "label": "1"}),
}


@pytest.mark.parametrize("name", CHOICES)
def test_multiple_choice_is_one_case_in_every_layout(tmp_path, name):
    [case] = read(tmp_path, CHOICES[name], name)
    assert (case.question, case.reference) == (LISTED, "B")


def test_a_quiz_with_no_header_keeps_a_row_whose_options_look_like_one(tmp_path):
    cases = read(tmp_path, 'Which is read?,input,output,text,None,A\n"Two\nlines",1,2,"1,250",4,C\n')
    assert [(case.choices[-2:], case.reference) for case in cases] == [(["text", "None"], "A"), (["1,250", "4"], "C")]


@pytest.mark.parametrize(
    ("options", "answers", "letters"),
    [(list("xyz"), [0, 2], "AC"), (list("xyz"), [1, 3], "AC"), ([2, 1, 9], [2, 1], "AB"), (["2", "1"], ["2"], "A")],
)
def test_the_whole_file_says_what_a_number_among_options_means(options, answers, letters):
    cases = read_rows([{"question": "q", "choices": options, "answer": answer} for answer in answers])
    assert "".join(case.reference for case in cases) == letters


def test_marked_options_are_shuffled_so_that_the_first_is_not_always_right():
    marked = [{"choices": OPTIONS, "labels": [1, 0, 0, 0]}, dict(zip(OPTIONS, [1, 0, 0, 0], strict=True))]
    cases = read_rows([{"question": f"q{n}", "mc1_targets": marked[n % 2]} for n in range(20)])
    assert {case.choices["ABCD".index(case.reference)] for case in cases} == {"iron"}
    assert len({case.reference for case in cases}) > 2


def test_a_question_that_its_passage_does_not_answer_must_be_declined(tmp_path):
    questions = [{"question": "What?", "answers": [{"text": "rye"}]}, {"question": "Who?", "answers": []}]
    content = json.dumps({"version": 2, "data": [{"paragraphs": [{"context": MILL, "qas": questions}]}]})
    answered, unanswered = read(tmp_path, content, "a.json")
    assert all("say that you do not know" in case.question for case in (answered, unanswered))
    assert (passes(unanswered, "I don't know."), passes(unanswered, "The miller")) == (True, False)


@pytest.mark.parametrize(
    ("column", "players"),
    [("passage", "model target log"), ("context", "model target"), ("retrieved_contexts", "model")],
)
def test_a_context_is_shown_to_whoever_does_not_find_their_own_and_is_kept_for_a_judge(column, players):
    row = {"user_input": "What?", column: MILL, "response": "Oats", "reference": "rye"}
    cases = {player: one(row, player=player) for player in ("model", "target", "log", "rag")}
    assert [player for player, case in cases.items() if case.question != "What?"] == players.split()
    assert {(case.metadata["context"], case.output, case.reference) for case in cases.values()} == {
        (MILL, "Oats", "rye")
    }


def test_ragas_columns_may_each_be_a_list(tmp_path):
    table = {
        "question": ["a", "b"],
        "contexts": [[MILL, "More."], []],
        "answer": ["x", "y"],
        "ground_truth": ["1", "2"],
    }
    cases = read(tmp_path, json.dumps(table), "a.json", logged=True)
    assert [(case.question, case.output, case.reference) for case in cases] == [("a", "x", "1"), ("b", "y", "2")]
    assert cases[0].metadata["context"] == f"{MILL}\n\nMore."


def test_beside_ragas_contexts_a_log_s_answer_is_its_output():
    case = one({"question": "q", "contexts": [MILL], "answer": "oats"}, player="log")
    assert (case.output, case.reference) == ("oats", None)


def test_a_common_word_in_a_header_may_mean_something_else():
    extra = {"article": "A-100", "history": "new", "functions": ["sum"], "conversation": 7, "vars": {"a": 1}}
    case = one({"question": "q", "answer": "a", **extra})
    assert case.given() == {"question": "q", "reference": "a", "metadata": extra}


CHAT = [turn("system", "Be brief."), turn("user", "Hi"), turn("assistant", "Hello"), turn("user", "Ground?")]
SHARED = [{"from": who, "value": text} for who, text in (("human", "Hi"), ("gpt", "Hello"), ("human", "Ground?"))]
EXAMPLES = [{**turn("system", each["content"]), "name": f"example_{each['role']}"} for each in CHAT[1:3]]


@pytest.mark.parametrize(
    "row",
    [
        {"messages": [*CHAT, turn("assistant", "rye")]},
        {"input": CHAT, "ideal": "rye"},
        {"input": [CHAT[0], *EXAMPLES, CHAT[3]], "ideal": "rye"},
        {"input": {"messages": CHAT}, "preferred_output": [turn("assistant", "rye")]},
        {"item": {"input": CHAT, "ideal": "rye"}},
        {"system": "Be brief.", "conversations": [*SHARED, {"from": "gpt", "value": "rye"}], "tools": "[]"},
        {"system": "Be brief.", "conversations": [*SHARED, {"from": "gpt", "value": "rye"}, SHARED[0]]},
        {"system": "Be brief.", "history": [["Hi", "Hello"]], "instruction": "Ground?", "input": "", "output": "rye"},
        {"inputs": {"messages": CHAT}, "outputs": {"answer": "rye"}},
    ],
)
def test_a_chat_keeps_its_turns_and_its_last_reply_is_the_reference(row):
    case = one(row)
    assert (case.messages, case.question, case.reference, case.tools) == (CHAT, "Ground?", "rye", None)


def test_the_last_reply_of_a_log_of_chats_is_what_is_graded():
    case = one({"messages": [*CHAT, turn("assistant", "oats")], "ideal": "rye"}, player="log")
    assert (case.messages, case.output, case.reference) == (CHAT, "oats", "rye")


@pytest.mark.parametrize(
    "row",
    [
        {
            "messages": [CHAT[3], {"role": "assistant", "tool_calls": [{"id": "x", "function": CALL}]}],
            "tools": [{"type": "function", "function": WEATHER}],
        },
        {"messages": [CHAT[3], {"role": "assistant", "function_call": CALL}], "functions": [WEATHER]},
        {
            "conversations": [SHARED[2], {"from": "function_call", "value": json.dumps(CALL)}],
            "tools": json.dumps([WEATHER]),
        },
    ],
)
def test_a_chat_that_ends_in_a_call_is_graded_on_that_call(tmp_path, row):
    (file := tmp_path / "a.jsonl").write_text(lines(row))
    scripts = [in_turn(tool_call("weather", city=city)) for city in ("Oslo", "Rome")]
    runs = [play(tmp_path, script, "qa", cases=file, strategy="native") for script in scripts]
    assert [run.metrics["correct"] for run in runs] == [1, 0]


@pytest.mark.parametrize(
    ("inputs", "outputs", "question", "reference"),
    [
        ({"topic": "rye", "state": 3}, {"poem": "p"}, "topic: rye\nstate: 3", "p"),
        ({"question": "q", "answer": "a"}, {"grade": 1, "why": "w"}, "answer: a\nquestion: q", None),
        ({"input": "a", "prompt": "b"}, {"expected": "x", "target": "y"}, "input: a\nprompt: b", None),
        ({"ask": {"n": 1}}, {"query": "SELECT 1"}, '{"n": 1}', "SELECT 1"),
        ({"question": "q"}, {"answer": "a", "context": MILL}, "q", "a"),
        ({"question": "q"}, {"a": 1, "b": 2, "match": True}, "q", None),
        ({"question": "q", "options": {"hot": 1}}, {"answer": "a"}, 'options: {"hot": 1}\nquestion: q', "a"),
        ({"question": "Ground?", **dict(zip("ABCD", OPTIONS, strict=True))}, {"answer": "rye"}, LISTED, "B"),
        ({"question": "q", "context": MILL}, {}, f"Context:\n{MILL}\n\nQuestion: q", None),
    ],
)
def test_every_input_of_a_langsmith_example_is_shown_and_no_output_is(inputs, outputs, question, reference):
    case = one({"inputs": inputs, "outputs": outputs})
    assert (shown(case), case.reference) == (question, reference)
    assert (case.metadata["inputs"], case.metadata["outputs"]) == (inputs, outputs)


def test_rows_from_python_may_hold_dates_and_gaps():
    case = one({"question": "When?", "answer": datetime.date(2025, 3, 4), "context": float("nan")})
    assert (case.question, case.reference) == ("When?", "2025-03-04")


@pytest.mark.parametrize(
    ("name", "content", "columns", "question"),
    [
        ("a.csv", "Our title\nFrage;Lösung;answer\nq;rye;oats", ["question=frage", "answer=Lösung"], "q"),
        ("a.csv", "input,prompt,answer\nx,q,rye", ["question=prompt"], "q"),
        ("a.csv", "rye,q", ["question=2", "reference=1"], "q"),
        ("a.csv", "a1,a2,answer\nx,y,rye", ["question=a1", "question=a2"], "a1: x\na2: y"),
        ("a.csv", "system,question,answer\ngpt,q,rye", ["ignore=system"], "q"),
        ("a.jsonl", lines({"ask": "q", "meta": {"gold": ["rye"]}}), ["question=ask", "reference=meta.gold.0"], "q"),
        ("a.jsonl", lines({"inputs": {"q": "q"}, "outputs": {"x": "rye", "y": 2}}), ["reference=x"], "q"),
    ],
)
def test_the_user_can_say_what_a_column_is_for(tmp_path, name, content, columns, question):
    [case] = read(tmp_path, content, name, columns=columns)
    assert (shown(case), case.reference) == (question, "rye")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ([], "no question column among 'Frage', 'Lösung'.*--column question=HEADER"),
        (["Frage"], "should be ROLE=HEADER"),
        (["question=Frage", "reference=Losung"], "no column 'Losung'; it has 'Frage', 'Lösung'"),
        (["question=Frage", "system=Frage"], "cannot be both question and system"),
    ],
)
def test_a_column_that_cannot_be_settled_is_named(tmp_path, columns, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, "Frage,Lösung\nq,a", columns=columns)
    assert headers_of(tmp_path / "cases.csv") == ["Frage", "Lösung"]


WORDS = """question answer answers choices messages conversations role content from value tools tool_calls function
name inputs outputs vars assert type prompts tests context system history text labels stem qas paragraphs rules
metadata solution mc1_targets input item options difficulty evidence"""
KEYS = st.sampled_from(WORDS.split())
LEAVES = st.none() | st.integers(0, 2) | st.sampled_from(["", "A", "user", "assistant", "contains", "[1]", "{{a}}"])
VALUES = st.recursive(LEAVES, lambda each: st.lists(each, max_size=3) | st.dictionaries(KEYS, each, max_size=3))


@settings(max_examples=150)
@given(st.dictionaries(KEYS, VALUES, max_size=4), st.booleans())
def test_any_object_gives_cases_or_a_message_that_names_its_file(tmp_path, row, asks):
    try:
        cases, message = read(tmp_path, lines({"question": "q", **row} if asks else row), "a.json"), "a.json"
    except InputError as error:
        cases, message = [], str(error)
    assert "a.json" in message
    assert all(case.question for case in cases)


def test_answers_that_may_be_an_options_text_or_its_number_are_warned_of(tmp_path):
    rows = [{"question": f"Row {at}?", "choices": ["3", "2", "1", "0"], "answer": at} for at in range(4)]
    (path := tmp_path / "figures.json").write_text(json.dumps(rows), encoding="utf-8")
    reading = read_file(path)
    assert [case.reference for case in reading.cases] == list("DCBA")
    assert reading.warnings == [
        "Answers are read as the options' own text. If they are options' positions, write letters instead."
    ]


def test_an_option_may_hold_what_looks_like_a_label():
    case = one({"question": "Of (1) and (2), which? (A) vitamin A. (B) plan C. or (1) (C) none", "AnswerKey": "B"})
    assert case.choices == ["vitamin A.", "plan C. or (1)", "none"]


def test_a_file_that_git_has_not_fetched_is_named_as_such(tmp_path):
    with pytest.raises(InputError, match="git lfs pull"):
        read(tmp_path, "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "samples.jsonl")
