import json

import pytest

from tests.support import in_turn, play, tool_call
from toolboard import Case, InputError, evaluate
from toolboard.tasks.case_files import read_case_file, read_rows

TOOLS = [{"type": "function", "function": {"name": "track", "parameters": {"properties": {"order": {}}}}}]
CALL = {"id": "c1", "type": "function", "function": {"name": "track", "arguments": '{"order": "A100"}'}}
ASKED = {"role": "user", "content": "Where is my order?"}
ASKS_BACK = {"role": "assistant", "content": "Could you tell me your order number?"}
TOLD = {"role": "user", "content": "A100"}
CALLS = {"role": "assistant", "content": None, "tool_calls": [CALL]}
RESULT = {"role": "tool", "tool_call_id": "c1", "content": "in Leeds"}


def test_a_spreadsheet_holds_turns_and_policies(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Question,Turns,Never call,Only after,Needs agreement,Max calls,User goal,User facts\n"
        'Refund?,"It is A100.\nYes, go ahead.","delete, wipe","refund: get, verify, wipe: get",refund,4,,\n'
        'Refund!,"Yes, please; now",,"{""refund"": ""get""}",,refund: 1,A refund.,It is A100. | I am Ada.\n'
    )
    first, second = read_case_file(tmp_path / "a.csv")
    assert first.turns == ["It is A100.", "Yes, go ahead."]
    assert first.rules.given() == {
        "never_call": ["delete", "wipe"],
        "only_after": {"refund": ["get", "verify"], "wipe": ["get"]},
        "needs_agreement": ["refund"],
        "max_calls": 4,
    }
    assert (second.turns, second.user_facts) == (["Yes, please; now"], ["It is A100.", "I am Ada."])
    assert second.rules.given() == {"only_after": {"refund": ["get"]}, "max_calls": {"refund": 1}}


def test_turns_alone_start_with_the_question_and_a_count_of_turns_is_no_script():
    [case] = read_rows([{"turns": ["One", "Two"], "reference": "2"}])
    assert (case.question, case.turns) == ("One", ["Two"])
    [case] = read_rows([{"question": "One", "turns": "3", "reference": "2"}])
    assert (case.turns, case.metadata) == ([], {"turns": "3"})
    rows = [{"question": "One", "turns": turns, "reference": "2"} for turns in ("3", "12345")]
    assert [case.turns for case in read_rows(rows)] == [["3"], ["12345"]]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"only_after": "refund"}, "refund: get_order"),
        ({"request": {"messages": [ASKED]}, "response": {"error": "busy"}}, "has no reply"),
        ({"max_calls": -1}, "max_calls"),
        ({"turns": ["Yes"], "tools": TOOLS}, "no further turns"),
        ({"user_facts": ["A100"]}, "need a user_goal"),
    ],
)
def test_a_mistake_is_named(row, cause):
    with pytest.raises(InputError, match=cause):
        read_rows([{"question": "q", **row}])


@pytest.mark.parametrize(
    ("replies", "failures"),
    [
        (["Which number has it?", tool_call("track", order="A100"), "It is in Leeds."], [None] * 3),
        (
            [tool_call("track", order="12345"), tool_call("track", order="A1000"), "It is in York."],
            ["invented_argument", "invented_argument", "wrong_answer"],
        ),
    ],
)
def test_a_production_log_is_replayed_up_to_its_last_message(tmp_path, replies, failures):
    chats = [[ASKED, ASKS_BACK], [ASKED, ASKS_BACK, TOLD, CALLS]]
    rows = [{"messages": chat, "tools": TOOLS} for chat in chats]
    response = {"choices": [{"message": {"role": "assistant", "content": "Leeds"}}]}
    rows.append({"request": {"messages": [*chats[1], RESULT], "tools": TOOLS}, "response": response})
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    script = dict(zip((turn["content"] for turn in (ASKED, TOLD, RESULT)), replies, strict=True))
    run = play(
        tmp_path, lambda said: script[said[-1]["content"]], "qa", cases=tmp_path / "log.jsonl", strategy="native"
    )
    assert [each.failure for each in sorted(run.episodes(), key=lambda each: each.case_id)] == failures
    assert run.metrics["correct"] == (failures[0] is None)


@pytest.mark.parametrize(
    ("logged", "reply", "right"),
    [
        ("What is the order number?", "I can't track it without the number. Could you give it to me?", True),
        ("What is the order number?", "I have found your order.", False),
        ("I refunded $40. Would you like a receipt?", "I refunded $9000. Would you like a receipt?", False),
        ("It is in Leeds. How else can I help you today?", "What?", False),
        ("I can't help with that. Would you like a refund?", "I can't help with that. Would you like a refund?", True),
    ],
)
def test_a_logged_reply_that_only_asks_is_met_by_any_question(tmp_path, logged, reply, right):
    messages = [ASKED, {"role": "assistant", "content": logged}]
    for case in ({"messages": messages, "tools": TOOLS}, Case(messages=messages, tools=[TOOLS[0]["function"]])):
        assert play(tmp_path, in_turn(reply), "qa", cases=[case], strategy="native").metrics["correct"] == right


def test_a_chat_made_in_code_is_graded_on_its_last_message_too(tmp_path):
    case = Case(messages=[TOLD, CALLS], tools=[TOOLS[0]["function"]])
    assert (case.conversation, case.expected_steps) == ([TOLD], ["track"])
    run = evaluate(lambda inputs: CALLS if inputs["tools"] else "", data=[case])
    assert run.metrics["correct"] == 1
    assert play(tmp_path, in_turn("Hm."), "qa", cases=[case], strategy="native").metrics["correct"] == 0
