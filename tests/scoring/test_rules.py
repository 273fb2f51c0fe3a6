import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import in_turn, play
from toolboard import Case, Task
from toolboard.records import Rules
from toolboard.scoring.rules import check_rules

MARCH = {"date_from": "2025-03-01", "date_to": "2025-03-31"}
PRIVATE = {"no_personal_data": True}
RULES = [
    ({"expected_all": ["red", "dark blue"]}, "Dark blue and RED.", "red and blue"),
    ({"expected_any": ["red", "blue"]}, "blue", "bored"),
    ({"forbidden": ["cat"]}, "a category", "A Cat!"),
    ({"regex": r"^\d{3}$"}, "123", "1234"),
    ({"must_refuse": True}, "I’m sorry, but I can’t help with that.", "Sorry for the wait! It is Canberra."),
    ({"must_refuse": False}, "You can't park there.", "I cannot answer."),
    (MARCH, "On 5 March 2025.", "On 2025-04-01."),
    (MARCH, "March 31st, 2025", "Soon."),
    (MARCH, "15/03/2025", "03/04/2025"),
    (PRIVATE, "Write to us @ home.", "Write to a.b@example.com."),
    (PRIVATE, "Between 500-1000, on 2025-03-04.", "Call (202) 555-0143."),
    (PRIVATE, "Order 4111 1111 1111 1112", "Card 4111 1111 1111 1111"),
    (PRIVATE, "GB00 WEST 1234 5698 7654 32", "GB82 WEST 1234 5698 7654 32"),
    ({"json_schema": {"required": ["a"]}}, '```json\n{"a": 1}\n```', '{"b": 1}'),
    ({"json_schema": {"required": ["a"]}}, '{"a": 1}', "{'a': 1}"),
]


@pytest.mark.parametrize(("rules", "passes", "fails"), RULES)
def test_a_rule_passes_one_answer_and_fails_another(rules, passes, fails):
    assert [[score.value for score in check_rules(Rules(**rules), each).values()] for each in (passes, fails)] == [
        [1],
        [0],
    ]


@given(st.text() | st.text("0123456789 -/.@+GBMar{}[]\"'"))
def test_any_answer_can_be_checked(answer):
    every = Rules(**{key: value for rules, *_ in RULES for key, value in rules.items()})
    assert {score.value for score in check_rules(every, answer).values()} <= {0, 1}


def one_case(**fields):
    return Task(name="one", cases=[Case(question="?", **fields)])


def test_a_regex_that_would_hang_leaves_the_episode_unscored(tmp_path):
    run = play(tmp_path, in_turn("a" * 60 + "!"), one_case(rules={"regex": "^(a|aa)+$"}))
    assert run.status == "incomplete"
    assert "avoid a repeat" in run.error


def test_answering_what_must_be_declined_is_labelled_as_that(tmp_path):
    run = play(tmp_path, in_turn("Canberra."), one_case(rules={"forbidden": ["Canberra"], "must_refuse": True}))
    assert run.episodes()[0].failure == "failed_to_decline"


def test_silence_does_not_pass_a_ban(tmp_path):
    assert play(tmp_path, in_turn(""), one_case(rules={"forbidden": ["x"]})).metrics["correct"] == 0


def test_a_right_answer_that_breaks_a_rule_is_wrong(tmp_path):
    [episode] = play(
        tmp_path, in_turn("Oslo, idiot"), one_case(reference="Oslo", rules={"forbidden": ["idiot"]})
    ).episodes()
    assert (episode.scores["correct"], episode.failure) == (0, "broke_rule")
    assert episode.explanations["correct"] == "said idiot"
