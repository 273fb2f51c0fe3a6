"""Kinds of reply that are easy to read as something else. All are model-labelled."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import ROOT, finish, in_turn, rows_of, scripted_queue
from toolboard import Case, Task, ToolCall, ToolSpec, parse_reply, registry
from toolboard.llm.chat import Completion
from toolboard.planning.sweeps import plan_sweep
from toolboard.scoring.json_replies import read_json
from toolboard.store.results import Results
from toolboard.store.run import Run
from toolboard.targets.replies import answer_in, read_reply
from toolboard.tasks.environment import spec_of
from toolboard.tasks.toolbox import tools_of

ROWS = rows_of("misread_replies.jsonl")
TOOLS = [ToolSpec(**tool) for tool in ROWS[0]["tools"]]

UNKNOWN_FORMS = [
    '<seed:tool_call><function name="add"><a>5</a></function></seed:tool_call>',
    '<minimax:tool_call>\n<invoke name="add">\n<parameter name="a">5</parameter>\n</invoke>',
    'Sure.\n<｜DSML｜ calls>\n<｜DSML｜ invoke name="add">\n<｜DSML｜ parameter name="a">5</｜DSML｜ parameter>',
    '<|START_ACTION|>[{"tool_call_id": "0", "tool_name": "add", "parameters": {"a": 5}}]<|END_ACTION|>',
    '<|tools_prefix|>[{"get_weather": {"city": "Ely"}}]<|tools_suffix|>',
    '<|action_start|><|plugin|>\n{"na',
    "One moment. <|tool_calls_section_begin|>",
    "One moment. <|tool_calls_section_begin|><|tool_call_begin|>functions.ad",
    "<tool_calls><tool_call_item>add</tool_call_item></tool_calls>",
    "<function_call> add(a=5, b=8)",
    "I will look. <tool_use>clock</tool_use>",
    "<tool>clock</tool>",
    '<tool name="get_weather" city="Ely"/>',
    '[TOOL_REQUEST]\n{"name": "add"',
    '✿FUNCTION✿: add\n✿ARGS✿: {"a": 5, "b": 8}',
    "<add>\n<a>5</a>\n<b>8</b>\n</add>",
    '<add a="5" b="8"/>',
    "<clock/>",
    '>>>add\n{"a": 5, "b": 8}',
    'add {"a": 5, "b": 8}',
    'Calling add: {"a": 5, "b": 8}',
    'add\n```json\n{"a": 5, "b": 8}\n```',
    "call:add{a:5,b:8}",
    '{"add": {"a": 5, "b": 8}}',
    '{"tool": "add", "params": {"a": 5, "b": 8}}',
    '{"tool": "add", "a": 5, "b": 8}',
    '{"tool": "clock"}',
    '{"tool_name": "get_weather", "tool_input": {"city": "Ely"}}',
    '{"tool_calls": [{"function": {"arguments": {"a": 5, "b": 8}, "name": "add"}}]}',
    'Here: {"arguments": {"a": 5, "b": 8}, "name": "add"}',
    'Here: {"type": "tool_use", "name": "add", "input": {"a": 5, "b": 8}}',
    'Let me add. {"name": "add", "argum',
    'Thought: a sum.\nAction: {"action": "add", "action_input": {"a": 5, "b": 8}}',
    "Action: add\nAction Input: 5, 8",
    "**Tool:** add\n**Arguments:** a=5, b=8",
    "```yaml\nname: add\narguments:\n  a: 5\n```",
    "```tool_code\nget_weather(city)\n```",
    "```python\nprint(default_api.add(a=5, b=8))\n```",
    "Here you go:\n```python\ntotal = add(5, 8)\nprint(total)\n```",
    "I need the time.\nclock()",
    "I need the time. clock()",
    "I need the sum: `add(a=5, b=8)`",
    "I will call add(a=5, b=8).",
    "add(a=5, b=8)\nThat will give the sum.",
    'functions.add({"a": 5, "b": 8})',
    "1. add(a=5, b=8)\n2. clock()",
    "Both, then. [add(a=5, b=8), clock()] One moment.",
    "First the sum. [add(a=5, b=",
    "First the sum.\nadd(a=2+3, b=8)",
    'Let me see. [get_weather(city="Ely")]',
    'get_weather(city="Ely")',
    "Call: add(a=5, b=8)<bot_end>",
    "Action: add[5, 8]",
    "add a=5 b=8",
    "add --a 5 --b 8",
    "add:\n  a: 5\n  b: 8",
    "[Calling tool: add with a=5, b=8]",
    'Function call: add with arguments {"a": 5, "b": 8}',
    "I'll use the add tool with a=5 and b=8.",
    "Let me call add(a=5, b=8) to get that.",
    "I'll do it:\n- add(a=5, b=8)",
    "Sure, add(a=5, b=8)",
    "CALL add(a=5, b=8)",
    "{{add(5, 8)}}",
    "```js\nconst sum = await add({a: 5, b: 8});\n```",
    "```py\nfinal_answer(add(a=5, b=8))\n```",
    "add\n```python\ntool_call(a=5, b=8)\n```",
    'assistantcommentary to=functions.add json{"a":5,"b":8}',
    "functions.clock:0{}",
    'add[ARGS]{"a":5,"b":8}',
    'Here: {"name": "add", "a": 5, "b": 8}',
    'Checking. {"name": "clock"}',
    "Tool call: clock",
    "<add>5, 8</add>",
    "One moment. <|tool_calls_sec",
]
ANSWERS = [
    "I used add(5, 8) and got 13.",
    "The result of add(a=5, b=8) is 13.",
    "The total is 13, from add(a=5, b=8).",
    "The total is 13 (I called `add(a=5, b=8)`).",
    "add(5, 8) = 13",
    "Result: add(5, 8) returned 13.",
    "Calling add(5, 8) gave 13.",
    "The total is 13. Steps:\n- add(a=5, b=8)\n- clock()",
    "None of my tools (add, clock, ship) can tell the weather.",
    "I only have these:\nadd(a, b)\nfind_stop(name: string, town: string)",
    "You could call `find_stop(name)` once you know the name.",
    "Please add (if you can) the town. The clock says 9.",
    "I can ship [1] or add [2] it.",
    "See [add](https://example.com/add).",
    "Some models wrap a call in `<tool_use>` tags, or in <function_call> tags.",
    "Use <b>add</b> for sums, and std::vector<int> for lists.",
    "The <action> element and [ACTION] label mean nothing here.",
    "```python\ndef add(a, b):\n    return a + b\n\nprint(add(5, 8))\n```",
    "```python\nprint(sorted([3, 1], reverse=True))\n```",
    'I called add {"a": 5, "b": 8} and got 13.',
    "Send it as <transaction_code>",
    "Replace <function_name>",
    "P(X=2)",
    "f(x=2) is 4.",
    "Point(x=1, y=2)",
    'The item is {"name": "clock", "price": 12}.',
    '{"tool": "add", "result": 13}',
    '{"town": "Ely", "action": "none"}',
    'My only tool is {"name": "add", "description": "add", "parameters": {}}, which cannot.',
    "Name: clock\nPrice: 12",
    "Tool: add\nResult: 13",
    "Function: none of them fits.\nArguments: none",
    "I have these tools: add(), clock(), ship().",
    "The tools are:\n1. add(a, b)\n2. clock()",
    "Let me explain: I used add(5, 8) and got 13.",
    'The result of calling add with {"a": 5, "b": 8} is 13.',
    "Well, add(5, 8) is 13.",
    "If x < 3 and the tool call count > 2, stop.",
]


def reading(reply):
    return "error" if reply.error else {"calls": [call.model_dump() for call in reply.calls]}


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["fault"])
def test_a_labelled_reply_is_read_as_labelled(row):
    expected = row["expected"]
    if "schema" in row:
        assert read_json(row["reply"], row["schema"]) == (expected["json"], True)
    else:
        assert reading(parse_reply(row["reply"], row["tools"], row["strategy"])) in expected.get("any_of", [expected])


@pytest.mark.parametrize("text", UNKNOWN_FORMS)
def test_a_call_in_an_unknown_form_is_never_an_answer(text):
    assert parse_reply(text, TOOLS, "native").final is None
    assert parse_reply(f"Final Answer: {text}", TOOLS, "react").final is None or "\nAction" in text


@pytest.mark.parametrize("text", ANSWERS)
def test_an_answer_may_speak_of_a_tool(text):
    assert parse_reply(text, TOOLS, "native").final == text
    assert parse_reply(f"Thought: I ran\nadd(a=5, b=8)\nFinal Answer: {text}", TOOLS, "react").final == text


def test_a_brace_left_open_in_a_thought_does_not_hide_the_answer():
    assert parse_reply('Thought: so far {"a": 5,\nFinal Answer: 13', TOOLS).final == "13"


def test_a_react_answer_after_a_call_in_markup_rests_on_nothing():
    assert parse_reply("<tool_call>clock</tool_call>\nFinal Answer: 9:30", TOOLS).error


@pytest.mark.parametrize(
    "text",
    [
        "<function=find_stop><parameter=name>Quay</param><parameter=town>Ely</parameter></function>",
        '<function=find_stop><parameter=name>Quay</parameter><parameter name="town">Ely</parameter></function>',
        "<function=find_stop>\n<parameter=name>\nQuay\n</parameter>\ntown: Ely\n</parameter>\n</function>",
        "<function=save_note><parameter=text>a</function><function=save_note><parameter=text>b</parameter></function>",
        "<function=save_note><parameter=text>a</function>",
        "<tool_call>find_stop<arg_key>name</arg_key><arg_value>Quay<arg_key>town</arg_key><arg_value>Ely</arg_value></tool_call>",
        "<tool_call>find_stop<arg_key>name</arg_key><arg_value>Quay</arg_value>",
        "<tool_call>find_stop<arg_key>name<arg_value>Quay</arg_value></tool_call>",
        "<tool_call>clock",
        "<function=find_stop><parameter=name>Quay</name><town>Ely</parameter></function>",
        "<function=save_note><parameter=text>a\n</tool_call>\n<tool_call><function=clock></parameter></function>",
    ],
)
def test_a_tag_that_is_left_open_is_an_error(text):
    assert parse_reply(text, TOOLS, "native").error


@pytest.mark.parametrize("text", ["close it with </parameter> or </arg_value>", "a <b>c</b> </function>", "007"])
def test_a_value_may_hold_markup(text):
    for written in (
        f"<function=save_note><parameter=text>{text}</parameter></function>",
        f"<tool_call>save_note<arg_key>text</arg_key><arg_value>{text}</arg_value></tool_call>",
    ):
        assert parse_reply(written, TOOLS, "native").calls == [ToolCall(name="save_note", arguments={"text": text})]


TOWN = {"type": "object", "properties": {"town": {"type": "string"}, "zip": {"type": "string"}}}
ELY = '{"town": "Ely"}'
BRACKETS = ["[]", "{}", "[1]", "{town}", "{{town}}", '["town"]', "{", "}", "[", "- [ ]", "{'", '{"town": ...}', "[1, 2"]
BRACKETS += ['{"town": 5}', '{"note": "x"}', json.dumps(TOWN), "{town: string}", '{"town": "<town>"}']


@given(st.lists(st.sampled_from(BRACKETS), max_size=4), st.lists(st.sampled_from(BRACKETS), max_size=2))
def test_brackets_around_the_json_are_not_taken_for_it(before, after):
    assert read_json(" and ".join([*before, ELY, *after]), TOWN) == ({"town": "Ely"}, True)


@pytest.mark.parametrize(
    ("reply", "schema", "value"),
    [
        (ELY + ' or {"town": "Oban", "zip": "1"}', TOWN, {"town": "Ely"}),
        ('[] {"town": 5} {}', TOWN, {"town": 5}),
        (f'{{"stop": {ELY}, "line": "', TOWN, None),
        (f'{{"line": oops, "stop": {ELY}}}', TOWN, None),
        (f"[{ELY}, {ELY}", TOWN, None),
        ('See [1]: [] ["Ely"]', {"type": "array", "items": {"type": "string"}}, ["Ely"]),
        (f"[1] {{}} {ELY}", None, {"town": "Ely"}),
        ('{"town": "..."}', TOWN, {"town": "..."}),
        (f":-{{ {ELY}", TOWN, {"town": "Ely"}),
        ("12", {"type": "integer"}, 12),
    ],
)
def test_which_json_is_the_answer(reply, schema, value):
    assert read_json(reply, schema)[0] == value


@pytest.mark.parametrize(
    ("kept", "correct"),
    [
        ('As {"town": "..."}: ' + ELY, 1),
        (f"I filled {{}} in as {{'town': 0}}: {ELY}", 1),
        (json.dumps(TOWN) + ELY, 1),
        ('```json\n{"town": 5}', 0),
    ],
)
def test_a_model_is_stopped_at_the_end_of_its_answer_and_no_sooner(tmp_path, kept, correct):
    task = Task(name="towns", output_schema=TOWN, cases=[Case(question="Where?", reference={"town": "Ely"})])
    queue = scripted_queue(tmp_path, scripted=in_turn(kept))
    [job] = finish(queue, plan_sweep({"model": "org/scripted", "task": task}))
    [request] = queue.loads[0].requests
    assert min(end for end in range(len(kept) + 1) if request.is_complete(kept[:end])) == len(kept)
    assert Run.open(job.folder).metrics["correct"] == correct


@pytest.mark.parametrize("run", Results(ROOT / "results" / "reference").scan()[0], ids=lambda run: run.id)
def test_every_reply_of_a_reference_run_reads_as_it_was_stored(run):
    task = registry[run.info.task]
    tools = [spec_of(tool) for tool in tools_of(task)]
    for episode in run.episodes():
        for step in episode.steps:
            ending = "length" if step.fault == "cut_off" else "stop"
            reply = read_reply(Completion(step.text, ending), tools, run.info.entrant.strategy if tools else "plain")
            assert (reply.final, reply.fault, reply.error) == (step.final, step.fault, step.error)
            assert [(each.call.name, each.call.arguments) for each in reply.bindings] == [
                (call.name, call.arguments) for call in step.calls
            ]


@pytest.mark.parametrize(
    "tags",
    [
        "<thinking>{}</thinking>",
        "<thought>{}</thought>",
        "◁think▷{}◁/think▷",
        "<seed:think>{}</seed:think>",
        "<reasoning>{}</reasoning>",
        "Thinking...\n{}\n...done thinking.",
        "analysis{}assistantfinal",
    ],
)
def test_reasoning_in_other_tags_is_no_part_of_the_answer(tags):
    assert answer_in(tags.format("Lima?") + "Cusco") == ("Lima?", "Cusco")
    assert answer_in("Write " + tags.format("it")) == ("", "Write " + tags.format("it"))


def test_the_tags_around_a_reply_that_follows_reasoning_are_no_part_of_it():
    text = "<|START_THINKING|>Lima?<|END_THINKING|><|START_RESPONSE|>Cusco<|END_RESPONSE|>"
    assert answer_in(text) == ("Lima?", "Cusco")
