import contextlib
import json
import re
import sys

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.support import action, rows_of, tool_call
from toolboard import InputError, ToolCall, ToolSpec, parse_reply
from toolboard.llm.dialects.table import DIALECTS, MARKERS
from toolboard.targets.replies import answer_in
from toolboard.tasks.environment import spec_of


def add(a: float, b: float): ...
def multiply(a: float, b: float): ...
def pi(): ...
def type_letter(letter: str): ...
def find_users_by_name(name: str): ...
def note(text: str, count: int, urgent: bool): ...


TOOLS = [spec_of(tool) for tool in (add, multiply, pi, type_letter, find_users_by_name, note)]
PIECES = [*MARKERS, *'{}[]()":,\n\\', "Action:", "Final Answer:", "Observation:", "<think>", "</think>", "```", "add"]
PIECES += ['"name"', '"action"', '"arguments"', "</tool_call>", "Action Input:", "1e999", "\\ud800", "a=", "9" * 5000]
TRICKY = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)
ARGUMENTS = st.fixed_dictionaries({"text": TRICKY, "count": st.integers(-99, 99), "urgent": st.booleans()})


def write(dialect, calls):
    def arguments(values):
        if dialect.arguments == "json":
            return json.dumps(values)
        if dialect.arguments == "python":
            return ", ".join(f"{key}={value!r}" for key, value in values.items())
        shown = {key: value if isinstance(value, str) else json.dumps(value) for key, value in values.items()}
        if dialect.arguments == "xml":
            return "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in shown.items())
        if dialect.arguments == "glm":
            return "".join(f"<arg_key>{key}</arg_key><arg_value>{value}</arg_value>" for key, value in shown.items())
        shown["text"] = dialect.quote + shown["text"] + dialect.quote
        return ",".join(f"{key}:{value}" for key, value in shown.items())

    written = (dialect.call.replace("NAME", "note").replace("ARGUMENTS", arguments(each)) for each in calls)
    return dialect.opening + (dialect.separator or "").join(written) + dialect.closing


@pytest.mark.parametrize("row", rows_of("replies.jsonl"), ids=lambda row: row["id"])
def test_a_labelled_reply_is_read_as_labelled(row):
    reply, expected = parse_reply(row["text"], TOOLS, row["strategy"]), row["expect"]
    assert [call.model_dump() for call in reply.calls] == expected.get("calls", [])
    assert reply.final == expected.get("final")
    assert bool(reply.error) == expected.get("error", False)


@given(st.sampled_from(list(DIALECTS.values())), st.lists(ARGUMENTS, min_size=1, max_size=3))
def test_any_call_survives_any_dialect(dialect, calls):
    # With no quotes, this cannot be told from a value that was left open.
    assume(
        dialect.arguments != "glm" or all(not re.search(r"</tool_call>\s*<tool_call>", each["text"]) for each in calls)
    )
    calls = calls if dialect.separator is not None else calls[:1]
    reply = parse_reply(write(dialect, calls), TOOLS, "native")
    assert reply.calls == [ToolCall(name="note", arguments=each) for each in calls]


@given(ARGUMENTS)
def test_any_call_survives_react(arguments):
    assert parse_reply(action("note", **arguments), TOOLS).calls == [ToolCall(name="note", arguments=arguments)]


@pytest.mark.parametrize("dialect", DIALECTS.values(), ids=list(DIALECTS))
def test_a_call_that_is_cut_off_never_runs(dialect):
    text = write(dialect, [{"text": "ab", "urgent": True, "count": 125}])
    assert [end for end in range(text.index("125") + 4) if parse_reply(text[:end], TOOLS, "native").calls] == []


def test_a_react_action_that_is_cut_off_is_an_error():
    text = action("add", a=1, b=125)
    assert all(parse_reply(text[:end], TOOLS).error for end in range(len(text)))


@given(TRICKY, st.sampled_from(["react", "native"]))
def test_any_text_is_exactly_one_of_calls_an_answer_and_an_error(text, strategy):
    reply = parse_reply(text, TOOLS, strategy)
    assert bool(reply.calls) + (reply.final is not None) + (reply.error is not None) == 1


@contextlib.contextmanager
def counting_calls(counts):
    counts.append(0)

    def count(*_):
        counts[-1] += 1

    sys.setprofile(count)
    yield
    sys.setprofile(None)


@pytest.mark.parametrize(
    "piece",
    [
        "{",
        "[{",
        '{"a": ',
        "Action: ",
        '{"a": "',
        "<tool_call>",
        "<think></think>",
        "a(",
        "\nadd(",
        "x <tool_use> ",
        "x: add(1) y",
    ],
)
@pytest.mark.parametrize("strategy", ["react", "native"])
def test_the_work_grows_in_line_with_the_text(piece, strategy):
    counts = []
    for times in (500, 2000):
        with counting_calls(counts):
            parse_reply(piece * times, TOOLS, strategy)
    assert counts[1] <= 4.5 * counts[0]


@pytest.mark.parametrize(
    ("text", "strategy", "expected"),
    [
        ('Thought 1: x\nAction 1: add\nAction Input 1: {"a": -1, "b": 0}', "react", [{"a": -1, "b": 0}]),
        (action("add", a=1, b=2) + "\nObservation: 3\nFinal Answer: 3", "react", [{"a": 1, "b": 2}]),
        ("Thought: a sum.\nAction: add(a: 1, b: 2)", "react", [{"a": 1, "b": 2}]),
        (action("add", a="1", b="2.5"), "react", [{"a": 1, "b": 2.5}]),
        (action("type_letter", letter=""), "react", [{"letter": ""}]),
        (action("type_letter", letter="007"), "react", [{"letter": "007"}]),
        ('{"name": "pi", "parameters": {}}; {"name": "pi", "parameters": {}}', "native", [{}, {}]),
        (json.dumps({"name": "add", "arguments": json.dumps('{"a": 1, "b": 2}')}), "native", [{"a": 1, "b": 2}]),
        (f"<think>{tool_call('add', a=9, b=9)}</think>{tool_call('pi')}", "native", [{}]),
        (f"maybe {tool_call('add', a=9, b=9)}</think>{tool_call('pi')}", "native", [{}]),
    ],
)
def test_the_ways_in_which_models_really_write(text, strategy, expected):
    assert [call.arguments for call in parse_reply(text, TOOLS, strategy).calls] == expected


@pytest.mark.parametrize("value", ["2 + 3", "pi()", "abs(-1)", "NaN", "1e999"])
def test_an_argument_is_never_evaluated(value):
    assert parse_reply(f"[add(a={value}, b=1)]", TOOLS, "native").error


def test_a_dotted_name_is_accepted_in_either_form():
    tools = [ToolSpec(name="math.pi")]
    assert [parse_reply(tool_call(name), tools, "native").calls[0].name for name in ("math.pi", "math_pi")] == [
        "math.pi"
    ] * 2


def test_an_unknown_strategy_is_refused():
    with pytest.raises(InputError, match="react or native"):
        parse_reply("", TOOLS, "other")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Paris", ("", "Paris")),
        ("", ("", "")),
        ("<think>Lyon? No.</think>\n\nParis", ("Lyon? No.", "Paris")),
        ("Lyon? No.\n</think>\nParis<|im_end|>", ("Lyon? No.", "Paris")),
        ("[THINK]Lyon? No.[/THINK]Paris", ("Lyon? No.", "Paris")),
        ("<think>Paris, or perhaps", ("Paris, or perhaps", None)),
        ("<think>Lyon? No.</think><response>Paris</response>", ("Lyon? No.", "Paris")),
        ("<response>Paris</response>", ("", "<response>Paris</response>")),
        ("<think>Paris.</think>", ("Paris.", "")),
    ],
)
def test_reasoning_in_a_text_from_elsewhere_is_no_part_of_its_answer(text, expected):
    assert answer_in(text) == expected
