import base64
import json
from itertools import islice

import pytest

from tests.pictures import colour_of, colours_in
from tests.support import action, finish, in_turn, play, position, scripted_queue, solver, tool_call
from toolboard import InputError, registry
from toolboard.analysis.query import Query
from toolboard.planning.sweeps import plan_sweep
from toolboard.records.images import Image
from toolboard.sharing.sft import CLASSIC, HELD_OUT, REPEATED, export_sft
from toolboard.store.results import Results

MATH = registry["multiverse-math"]
FRESH = {"split": "generated", "seed": 7, "limit": 4}
SHOP = '''
from toolboard import Case, Environment, Task

def price(item: str) -> int:
    """The price of an item."""
    open(__file__ + ".calls", "a").write("x")
    if item != "tea":
        raise ValueError("no such item")
    return 4

def pay() -> str:
    """Pays."""

class Growing(Environment):
    def next_turn(self):
        self.tools = [*self.tools, pay]

shop = Task(name="shop", instructions="Serve.", tools=[price])
growing = Task(name="growing", environment=lambda: Growing([price]))
'''


def exported(tmp_path, classic=False, held_out=False, **query):
    (path := tmp_path / "sft.jsonl").unlink(missing_ok=True)
    report = export_sft(Results(tmp_path / "results").scan()[0], path, Query(**query), classic, held_out)
    lines = [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n")[:-1]] if path.exists() else []
    assert len(lines) == report.written
    return lines, report


def on_file(tmp_path, script, *cases, task="qa", file="cases.jsonl", **settings):
    (tmp_path / file).write_text("".join(json.dumps(case) + "\n" for case in cases))
    if task != "qa":
        (tmp_path / "shop.py").write_text(SHOP)
        task = f"{tmp_path}/shop.py:{task}"
    return play(tmp_path / "results", script, task, cases=str(tmp_path / file), grader="rules", **settings)


def math(tmp_path, native=False, fails=lambda case: False, **settings):
    cases = [*MATH.cases, *islice(MATH.generated_cases(settings.get("seed", 0)), 9)]
    return play(tmp_path / "results", solver(cases, native, fails), "multiverse-math", **settings)


def reason(report):
    [only] = report.left_out
    return only


@pytest.mark.parametrize("strategy", ["react", "native", "langchain"])
def test_a_line_is_what_a_student_with_no_examples_is_sent_and_its_last_reply(tmp_path, strategy):
    math(tmp_path, strategy != "react", strategy=strategy, **FRESH)
    lines, report = exported(tmp_path)
    form = "react" if strategy == "react" else "native"
    assert (len(lines), report.left_out, report.strategies) == (4, {}, {form})
    queue = scripted_queue(tmp_path / "student", a=solver(list(islice(MATH.generated_cases(7), 4)), form == "native"))
    finish(queue, plan_sweep({"model": "org/a", "task": "multiverse-math", "strategy": form, "shots": 0, **FRESH}))
    sent = [(each.messages, [tool.as_function() for tool in each.tools]) for each in queue.loads[0].requests]
    for line, case in zip(lines, MATH.generated_cases(7), strict=False):
        assert (line["messages"][:-1], line["tools"]) in sent
        assert line["messages"][1] == {"role": "user", "content": case.question}
        assert line["messages"][-1]["content"].endswith(case.reference_text)


def test_faulty_replies_are_dropped_repaired_ones_put_right_and_no_tool_is_called_again(tmp_path):
    sloppy = "Thought: again\nAction: {'action': 'price', 'action_input': 'tea',}"
    script = in_turn("Action: {", action("fly"), action("price", item="tee"), sloppy, "Final Answer: 4")
    on_file(tmp_path, script, {"question": "Tea?", "answer": "4"}, task="shop")
    [line], report = exported(tmp_path)
    assert [turn["content"] for turn in line["messages"][1:]] == [
        "Tea?",
        action("price", item="tee"),
        "Observation: Error: no such item",
        'Thought: again\nAction: {"action": "price", "action_input": {"item": "tea"}}',
        "Observation: 4",
        "Final Answer: 4",
    ]
    assert (report.mended, (tmp_path / "shop.py.calls").read_text()) == (1, "xx")


def test_a_conversation_keeps_its_turns_unless_its_tools_change(tmp_path):
    def script(messages):
        asked, step = position(messages)
        return "Which?" if asked == "Price?" else ["<think>Hm.</think>" + tool_call("price", item="tea"), "4"][step]

    case = {"question": "Price?", "turns": ["Tea."], "answer": "4"}
    for task in ("shop", "growing"):
        on_file(tmp_path, script, case, task=task, strategy="native")
    [line], report = exported(tmp_path)
    assert [turn["content"] for turn in line["messages"]] == ["Serve.", "Price?", "Which?", "Tea.", "", "4", "4"]
    assert line["messages"][4]["tool_calls"][0]["function"] == {"name": "price", "arguments": {"item": "tea"}}
    assert "tools changed" in reason(report)


@pytest.mark.parametrize("strategy", ["react", "native"])
def test_a_case_with_its_own_tools_ends_at_its_calls(tmp_path, strategy):
    tools = [{"name": "f", "parameters": {"type": "object", "properties": {"n": {"type": "integer"}}}}]
    calls = [{"name": "f", "arguments": {"n": n}} for n in (1, 2)]
    blobs = "Action: " + json.dumps([{"action": "f", "action_input": {"n": n}} for n in (1, 2)])
    reply = blobs if strategy == "react" else tool_call("f", n=1) + tool_call("f", n=2)
    on_file(tmp_path, in_turn(reply), {"question": "Both.", "tools": tools, "solution": calls}, strategy=strategy)
    [line], _ = exported(tmp_path)
    last = line["messages"][-1]
    if strategy == "react":
        assert (last["content"], line["tools"]) == (blobs, [])
    else:
        assert ([call["function"] for call in last["tool_calls"]], len(line["tools"])) == (calls, 1)


def test_extraction_has_its_schema_and_an_answer_from_documents_its_passages(tmp_path):
    mail = next(registry["email-extraction"].generated_cases(7))
    play(tmp_path / "results", in_turn(mail.reference_text), "email-extraction", **FRESH | {"limit": 1})
    [line], _ = exported(tmp_path)
    assert "Its schema:" in line["messages"][0]["content"]
    assert [turn["content"] for turn in line["messages"][1:]] == [mail.question, mail.reference_text]
    (tmp_path / "notes.txt").write_text("Edda built it.")
    documents = {"documents": [str(tmp_path / "notes.txt")], "retrieval": "long-context"}
    run = on_file(tmp_path, in_turn("Edda"), {"question": "Who?", "answer": "Edda"}, **documents)
    [line], _ = exported(tmp_path, runs=[run.id])
    assert line["messages"][1]["content"] == "Documents:\n\n[notes.txt]\nEdda built it.\n\nQuestion: Who?"
    [episode] = run.episodes()
    run.folder.append(episode.model_copy(update={"scores": {"correct": 1, "recall": 0}}))
    assert "source not retrieved" in reason(exported(tmp_path, runs=[run.id])[1])


@pytest.mark.parametrize("strategy", ["react", "native"])
def test_images_are_written_in_their_places_and_every_line_then_has_the_key(tmp_path, strategy):
    (tmp_path / "eyes.py").write_text(
        "import PIL.Image\nfrom toolboard import Case, Task\n"
        "def look():\n    return PIL.Image.new('RGB', (2048, 16), 'blue')\n"
        "cases = [Case(question='Next?', images=[PIL.Image.new('RGB', (9, 9), 'red')], reference='blue')]\n"
        "task = Task(name='eyes', tools=[look], cases=cases)"
    )
    replies = (action("look"), "Final Answer: blue") if strategy == "react" else (tool_call("look"), "blue")

    def script(messages):
        return replies[len(colours_in(messages)) - 1]

    play(tmp_path / "results", script, str(tmp_path / "eyes.py"), strategy=strategy, grader="rules")
    math(tmp_path, limit=1)
    (plain, line), report = exported(tmp_path, classic=True)
    pictures = [Image.of(base64.b64decode(url.partition(",")[2])).pixels() for url in line["images"]]
    assert [(colour_of(each), each.width) for each in pictures] == [("red", 9), ("blue", 1024)]
    holders = [turn["role"] for turn in line["messages"] for part in turn["content"] if part == {"type": "image"}]
    assert (holders, plain["images"], report.with_images) == (["user", "user"], [], 1)


def test_classic_cases_stay_out_even_from_a_file_and_held_out_ones_from_every_run(tmp_path):
    math(tmp_path, limit=2)
    copied = MATH.cases[0]
    on_file(tmp_path, in_turn(copied.reference_text), {"question": copied.question, "answer": copied.reference_text})
    math(tmp_path, **FRESH)
    tested = math(tmp_path, name="tuned", fails=lambda case: True, **FRESH | {"limit": 3})
    tested.folder.update_info(held_out=True)
    lines, report = exported(tmp_path, search="scripted")
    assert (len(lines), report.left_out) == (1, {CLASSIC: 3, HELD_OUT: 3})
    assert [exported(tmp_path, *asked)[1].written for asked in ((True, False), (False, True), (True, True))] == [
        4,
        4,
        7,
    ]


def test_a_case_is_written_once_by_its_straightest_route_and_marks_override_grades(tmp_path):
    cases = [{"question": question, "answer": "4"} for question in ("Tea?", "More tea?")]
    direct = in_turn(action("price", item="tea"), "Final Answer: 4")
    first = on_file(tmp_path, direct, *cases, task="shop", trials=2)
    detour = in_turn(action("price", item="tee"), action("price", item="tea"), "Final Answer: quatre")
    second = on_file(tmp_path, detour, *cases, task="shop", name="other")
    on_file(tmp_path, in_turn(*[action("price", item="tea")] * 2, "Final Answer: 4"), *cases, task="shop", name="slow")
    lines, report = exported(tmp_path)
    assert ([len(line["messages"]) for line in lines], report.left_out) == ([5, 5], {REPEATED: 4})
    results = Results(tmp_path / "results")
    results.mark(second.id, "1", 0, True)
    for trial in (0, 1):
        results.mark(first.id, "2", trial, False)
    [line], _ = exported(tmp_path, runs=[first.id, second.id])
    assert line["messages"][-1]["content"] == "Final Answer: quatre"


def test_a_guess_an_unsure_grade_and_a_changed_task_are_counted(tmp_path):
    case = {"question": "Tea?", "answer": "4", "expected_steps": ["price"]}
    run = on_file(tmp_path, in_turn("Final Answer: 4"), case, task="shop")
    assert "no tool called" in reason(exported(tmp_path)[1])
    run.folder.append(run.episodes()[0].model_copy(update={"close_call": True}))
    assert "unsure" in reason(exported(tmp_path)[1])
    (tmp_path / "shop.py").write_text(SHOP.replace("Serve.", "Sell things."))
    assert "shop has changed since" in reason(exported(tmp_path)[1])


def test_logs_and_functions_teach_only_what_a_student_could_know(cli, tmp_path):
    (tmp_path / "log.csv").write_text("question,answer,output\nSky?,blue,blue\nGrass?,green,red\n")
    (tmp_path / "rag.csv").write_text("question,answer,output,context\nWho?,Edda,Edda,Edda built it.\n")
    (tmp_path / "ask.csv").write_text("question,answer\nSea?,wet\nBuilder?,wet\n")
    (tmp_path / "mine.py").write_text(
        "def f(inputs):\n    return {'answer': 'wet', 'context': [] if inputs['question'] == 'Sea?' else ['A note.']}"
    )
    for source in ("log.csv", "rag.csv", "ask.csv --target mine.py:f"):
        assert cli(f"run --cases {source}").status == 0
    lines, report = exported(tmp_path)
    assert [[turn["content"] for turn in line["messages"][-2:]] for line in lines] == [
        ["Sea?", "wet"],
        ["Sky?", "blue"],
    ]
    assert report.left_out[reason(report)] == 2


def test_keys_and_homes_are_taken_out(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hunter2hunter2")
    script = in_turn(tool_call("price", item="hunter2hunter2"), "4")
    on_file(tmp_path, script, {"question": "See /home/ann/a.txt", "answer": "4"}, task="shop", strategy="native")
    [line], report = exported(tmp_path)
    assert line["messages"][1]["content"] == "See ~/a.txt"
    assert line["messages"][2]["tool_calls"][0]["function"]["arguments"] == {"item": "[key]"}
    assert report.has_own_cases


def test_the_filters_choose_teachers_and_every_seed_of_theirs_counts(tmp_path):
    small = math(tmp_path, name="big", **FRESH | {"limit": 2})
    math(tmp_path, name="big", **FRESH | {"seed": 8})
    math(tmp_path, True, name="other", strategy="native", **FRESH)
    filters = [{}, {"search": "big"}, {"strategies": ["native"]}, {"runs": [small.id]}, {"case_sets": [small.id]}]
    assert [exported(tmp_path, **each)[1].written for each in filters] == [10, 6, 4, 2, 4]
    for query, complaint in [({"families": ["RAG"]}, "No run passes"), ({"metric": "repaired"}, "does not say")]:
        with pytest.raises(InputError, match=complaint):
            exported(tmp_path, **query)


def test_the_command_says_what_it_left_out_and_writes_no_empty_file(cli, tmp_path):
    math(tmp_path, limit=2)
    refused = cli("export --format sft --out a.txt")
    assert (refused.status, (tmp_path / "a.txt").exists()) == (2, False)
    assert "Left out 2 right episodes: they are on classic cases" in refused.err
    assert "Wrote 2 right episodes to a.jsonl." in cli("export --out a.jsonl --include-classic").err
    assert "is for the verdict" in cli("export --out a.jsonl --min-score 0.5").err
    assert "are for --format sft" in cli("export --out a.csv --include-classic").err


def test_the_support_desk_is_retold_with_its_customer_and_nothing_is_lost(tmp_path):
    cases = list(islice(registry["support-desk"].generated_cases(7), 4))
    run = play(tmp_path / "results", in_turn("Final Answer: What is your order number?"), "support-desk", **FRESH)
    for case in cases:
        Results(tmp_path / "results").mark(run.id, case.id, 0, True)
    lines, _ = exported(tmp_path)
    said = [[turn["content"].removeprefix("Final Answer: ") for turn in line["messages"][1:]] for line in lines]
    assert said == [[turn["content"] for turn in episode.dialogue] for episode in run.episodes()]
    assert all(len(each) > 2 for each in said)
    assert all("can reply" in line["messages"][0]["content"] for line in lines)
