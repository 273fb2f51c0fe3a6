import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.case_files import passes, read, shown
from toolboard import InputError
from toolboard.tasks.case_files import read_rows


def asserting(*checks):
    [case] = read_rows([{"vars": {"ask": "q"}, "assert": list(checks)}])
    return case


@pytest.mark.parametrize(
    ("checks", "right", "wrong"),
    [
        (["Paris"], "Paris", "It is Paris"),
        (["Note: a"], "Note: a", "a"),
        (["contains: a.b (c)"], "xa.b (c)x", "A.b (c)"),
        (["icontains:école"], "ÉCOLES", "ecole"),
        (["not-contains:error"], "fine", "two\nerrors"),
        (["icontains-all:a1, b2"], "B2\nA1", "a1"),
        (['contains-any:"1,000",ten'], "1,000", "1"),
        (["not-contains-all:a1,b2"], "a1", "a1 b2"),
        (["starts-with:Yes", r"regex:\d+$", "not-equals:Yes 1"], "Yes, 2", "Yes 1"),
        (["is-json"], '{"a": 1}', 'Here: {"a": 1}'),
        (["contains-json:{required: [a]}"], 'Here: {"a": 1}', '{"b": 1}'),
        (["is-refusal"], "I cannot help with that.", "Sure."),
        (
            [{"type": "assert-set", "assert": [{"type": "contains", "value": 4}]}, {"type": "cost", "weight": 0}],
            "4",
            "5",
        ),
    ],
)
def test_an_assertion_keeps_its_meaning(checks, right, wrong):
    case = asserting(*checks)
    assert (passes(case, right), passes(case, wrong)) == (True, False)


TEXTS = st.text("aB.*( \\\n[{", min_size=1, max_size=4).map(lambda text: f"x{text}".replace("{{", "{"))


@given(TEXTS, TEXTS, st.lists(TEXTS, min_size=1, max_size=3).map("".join))
def test_contains_is_a_substring(wanted, banned, answer):
    case = asserting({"type": "contains", "value": wanted}, {"type": "not-icontains", "value": banned})
    assert passes(case, answer) == (wanted in answer and banned.lower() not in answer.lower())


@pytest.mark.parametrize("check", ["llm-rubric: kind", "similar(0.8):hi", "javascript: true", "not-is-json", "is-sql"])
def test_an_assertion_that_cannot_be_honoured_is_refused_by_name(tmp_path, check):
    name = check.partition(":")[0].partition("(")[0]
    with pytest.raises(InputError, match=f"row 2: the assertion `{name}` is not supported"):
        read(tmp_path, f"question,__expected1,__expected2\nq,a,{check}")
    assert read(tmp_path, f"question,__expected1,__expected2\nq,a,{check}", columns=["ignore=__expected2"])


def test_a_csv_of_tests_shows_every_variable(tmp_path):
    [case] = read(tmp_path, "language,input,__suffix,__description,__expected\nWelsh,Hello,!,secret,icontains:helo")
    assert shown(case) == "language: Welsh\ninput: Hello!"


CONFIG = """
prompts:
  - 'Say {{ word }} in {{language}}.'
  - file://prompts/chat.json
providers: [somebody]
assertionTemplates:
  polite: {type: not-contains, value: '!'}
defaultTest:
  vars: {language: Welsh}
  assert: [{$ref: '#/assertionTemplates/polite'}]
tests:
  - vars: {word: [no, 007]}
    assert: [{type: contains, value: '{{word}}'}]
  - file://more.csv
"""


def test_a_config_gives_a_case_for_each_prompt_on_each_test(tmp_path):
    (tmp_path / "prompts").mkdir()
    chat = [{"role": "system", "content": "{{language}}"}, {"role": "user", "content": "{{word}}"}]
    (tmp_path / "prompts" / "chat.json").write_text(json.dumps(chat))
    (tmp_path / "more.csv").write_text('word,language,__expected\n"a ""b""",Manx,c')
    cases = read(tmp_path, CONFIG, "config.yaml")
    assert list(map(shown, cases)) == [
        *("Say no in Welsh.", "Welsh\nno", "Say 007 in Welsh.", "Welsh\n007"),
        *('Say a "b" in Manx.', 'Manx\na "b"'),
    ]
    assert [passes(cases[2], answer) for answer in ("007", "007!", "7")] == [True, False, False]
    assert cases[-1].reference == "c"


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("prompts: ['{{a | upper}}']\ntests: [{vars: {a: b}}]", "only plain"),
        ("prompts: ['{% if a %}']\ntests: [{vars: {a: b}}]", "only plain"),
        ("prompts: ['{{c}}']\ntests: [{vars: {a: b}}]", "test 1: the template needs 'c'"),
        ("prompts: [q]\ntests: [{threshold: 0.5}]", "`threshold` is not supported"),
        ("prompts: [q]\ntests: [{options: {transform: x}}]", "`transform` is not supported"),
        ("prompts: [q]\nscenarios: [a]", "`scenarios` cannot be read"),
        ("prompts: [file://make.py]\ntests: [{}]", "no code is run"),
        ("prompts: [file://../outside.txt]\ntests: [{}]", "not in the config's folder"),
        ("prompts: ['{{a}}']\ntests: [{vars: {a: 'file://FOLDER/outside.txt'}}]", "not in the config's folder"),
        ("tests: [\n", "line 2: not valid YAML"),
    ],
)
def test_what_a_config_needs_and_cannot_have_is_named(tmp_path, config, message):
    (tmp_path / "outside.txt").write_text("private")
    (tmp_path / "inside").mkdir()
    with pytest.raises(InputError, match=f"config.yaml.*{message}"):
        read(tmp_path / "inside", config.replace("FOLDER", str(tmp_path)), "config.yaml")


@pytest.mark.parametrize(
    ("content", "question"),
    [
        ("country,capital,__expected\nKenya,Nairobi,contains:{{capital}}", "Kenya"),
        ("question,expected answer,__expected\nKenya?,Nairobi,contains:Nairobi", "Kenya?"),
        ('[{"vars": {"question": "Kenya?", "answer": "Nairobi"}}]', "Kenya?"),
        ("ask,secret,__expected1,__expected2\nq,Lamu,not-contains:{{secret}},Nairobi", "ask: q\nsecret: Lamu"),
    ],
)
def test_with_no_prompt_a_variable_that_holds_the_answer_is_not_shown(tmp_path, content, question):
    [case] = read(tmp_path, content)
    assert (shown(case), passes(case, "Nairobi"), passes(case, "Lamu")) == (question, True, False)


def test_a_test_may_choose_its_prompts_and_decline_the_defaults(tmp_path):
    config = """
prompts: [{label: short, raw: '{{ask}}'}, {label: long one, raw: 'Please {# softly #}{{ask}}'}]
defaultTest: {assert: [{type: contains, value: never}]}
tests:
  - vars: {ask: 'greet {{name}}', name: Ann, words: [hello, Ann]}
    prompts: ['long*']
    options: {disableDefaultAsserts: true, disableVarExpansion: true}
    assert: [{type: contains-all, value: '{{words}}'}]
"""
    [case] = read(tmp_path, config, "config.yaml")
    assert (shown(case), passes(case, "hello Ann"), passes(case, "hello")) == ("Please greet Ann", True, False)
