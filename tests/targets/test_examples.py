"""Which worked examples a model is shown, and with what thoughts."""

import json
from dataclasses import replace

import pytest
from pydantic import ValidationError

from tests.support import in_turn, play
from toolboard import Case, InputError, Task, ToolCall
from toolboard.planning.resuming import plan_extension
from toolboard.planning.sweeps import plan_sweep
from toolboard.tasks.versions import play_version

ANSWER = in_turn("Final Answer: 1")


def double(number: int) -> int:
    """Double a number."""
    return 2 * number


def doubling(number, **more):
    call = ToolCall(name="double", arguments={"number": number})
    return Case(question=f"Double {number}.", reference=2 * number, solution=[call], **more)


def typing(word, **more):
    solution = [{"name": "type_letter", "arguments": {"letter": letter}} for letter in word]
    return {"question": word, "reference": word, "solution": solution, **more}


def write(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def prompts(tmp_path, task, **options):
    seen = {}

    def script(messages):
        seen[messages[-1]["content"]] = [turn["content"] for turn in messages[1:-1]]
        return "Final Answer: 1"

    return play(tmp_path / "results", script, task, **options), seen


TASK = Task(name="twice", tools=[double], cases=[doubling(100)], examples=[doubling(each) for each in range(8)])
GENERATED = replace(TASK, examples=(), generate=lambda draw: doubling(draw.rng.randrange(10**6)))


@pytest.mark.parametrize("task", [TASK, GENERATED, "multiverse-math", "support-desk"])
def test_a_seed_chooses_other_examples_for_the_same_cases(tmp_path, task):
    played = [prompts(tmp_path, task, limit=1, max_steps=1, example_seed=seed) for seed in (0, 1, 2, 1)]
    assert len({json.dumps(seen) for _, seen in played}) == len({run.entrant_id for run, _ in played}) == 3
    assert len({(run.version, run.summary.cases) for run, _ in played}) == 1


def test_with_no_examples_their_choice_makes_no_other_entrant(tmp_path):
    file = write(tmp_path / "solved.jsonl", typing("ab"))
    options = {"model": "org/m", "task": "typewriter-1", "shots": 0}
    [plain], [other] = plan_sweep(options), plan_sweep({**options, "examples": file, "example_seed": [1, 2]})
    assert plain.describe().entrant == other.describe().entrant


def test_a_file_replaces_the_examples_and_no_case_is_shown_its_own(tmp_path):
    rows = typing("a", thoughts=["Only\n one.", "All typed."]), typing("zq")
    run, seen = prompts(tmp_path, "typewriter-1", examples=write(tmp_path / "solved.jsonl", *rows), shots=1, limit=6)
    assert seen["a"][0] == "zq"
    assert seen["aaaa"] == [
        "a",
        'Thought: Only one.\nAction: {"action": "type_letter", "action_input": {"letter": "a"}}',
        "Observation: OK",
        "Thought: All typed.\nFinal Answer: a",
    ]
    assert run.info.entrant.examples


def test_an_example_is_played_in_the_world_of_its_metadata(tmp_path):
    row = {"question": "Pi?", "reference": 1, "solution": [{"name": "pi"}]}
    file = write(tmp_path / "solved.jsonl", row, {**row, "question": "And pi?", "metadata": {"universe": 5}})
    [shown] = prompts(tmp_path, "multiverse-math", examples=file, limit=1)[1].values()
    assert shown[2] == "Observation: 2.718281828459045" != shown[6]


def test_one_csv_serves_as_cases_and_as_examples(tmp_path):
    (file := tmp_path / "mine.csv").write_text("Ask,Right\nOne?,1\nTwo?,2\n")
    run, seen = prompts(tmp_path, "qa", cases=file, examples=file, columns=["question=Ask", "reference=Right"])
    assert seen == {"One?": ["Two?", "2"], "Two?": ["One?", "1"]}
    assert "mine.csv has 2 of the 3 worked examples asked for." in run.info.notes


def test_a_conversation_is_not_shown_to_the_case_that_it_opens_with(tmp_path):
    said = zip(["user", "assistant"] * 2, ["Double 100.", "Sure?", "Yes.", "200"], strict=True)
    row = {"messages": [{"role": role, "content": text} for role, text in said], "thoughts": ["I ask.", "I know."]}
    task = replace(TASK, cases=[doubling(100), doubling(7)])
    assert prompts(tmp_path, task, examples=write(tmp_path / "solved.jsonl", row))[1] == {
        "Double 100.": [],
        "Double 7.": [
            "Double 100.",
            "Thought: I ask.\nFinal Answer: Sure?",
            "Yes.",
            "Thought: I know.\nFinal Answer: 200",
        ],
    }


def test_the_entrant_follows_the_file_s_content_and_an_edit_ends_its_run(tmp_path):
    def run(name, thought):
        file = write(tmp_path / name, typing("b", thoughts=[thought, "Done."]))
        return play(tmp_path / "results", ANSWER, "typewriter-1", examples=file, limit=1)

    first, moved = run("a.jsonl", "One."), run("b.jsonl", "One.")
    assert plan_extension(first, 2).describe().entrant == first.info.entrant == moved.info.entrant
    assert run("a.jsonl", "Two.").entrant_id != first.entrant_id
    with pytest.raises(InputError, match="file of examples has changed"):
        plan_extension(first, 2)


@pytest.mark.parametrize(
    ("row", "error"),
    [
        ({"question": "ab"}, "solved.jsonl, example 1: it is not solved"),
        (typing("ab", thoughts=["One."]), "example 1: its thoughts must number 3, not 1"),
        (typing("a", solution='[{"name": "type_letter"'), "not a JSON list of calls"),
        (typing("a", solution={"name": "type_letter"}), "not a JSON list of calls"),
        (typing("ab", thoughts={"a": 1}), "list of texts"),
        (typing("ab", turns=["More."]), "whole conversation"),
        ({"question": "q", "solution": [{"name": "erase"}]}, "solved.jsonl calls erase"),
    ],
)
def test_a_bad_example_is_refused_by_name(tmp_path, row, error):
    with pytest.raises(InputError, match=error):
        play(tmp_path / "results", ANSWER, "typewriter-1", examples=write(tmp_path / "solved.jsonl", row))


def test_thoughts_are_counted_and_an_edit_to_one_is_another_version_of_the_task():
    with pytest.raises(ValidationError, match="must number 2, not 3"):
        doubling(1, thoughts=["a", "b", "c"])
    tasks = [replace(TASK, examples=[doubling(1, thoughts=each)]) for each in ([], ["a", "b"], ["a", "c"])]
    assert len(set(map(play_version, tasks))) == 3


def test_generated_examples_vary_in_level_where_they_have_thoughts():
    def task(thoughts):
        return replace(GENERATED, levels=5, generate=lambda draw: doubling(draw.index, thoughts=thoughts))

    levels = [[case.difficulty for case in task(each).worked_examples(4)] for each in ([], ["a", "b"])]
    assert levels == [[1, 1, 1, 1], [1, 2, 3, 1]]


def test_a_file_is_read_as_the_cases_are_and_shows_no_case_its_answer_in_other_capitals(tmp_path):
    (people := tmp_path / "people.csv").write_text("text,name,age\nAnn is 3,Ann,3\nBob is 4,Bob,4\n")
    fields = {"name": {"type": "string"}, "age": {"type": "integer"}}
    (schema := tmp_path / "schema.json").write_text(json.dumps({"type": "object", "properties": fields}))
    run, seen = prompts(tmp_path, "qa", cases=people, examples=people, output_schema=schema, limit=1)
    assert seen == {"Ann is 3": ["Bob is 4", '{"name": "Bob", "age": 4}']}
    assert plan_extension(run, 2).describe().entrant == run.info.entrant
    cases = write(tmp_path / "cases.jsonl", {"question": "Where is Soho?", "answer": ["NYC", "London"]})
    rows = [{"question": each, "answer": ["LA", "Los Angeles"]} for each in ("where is  soho", "And Venice?")]
    _, seen = prompts(tmp_path, "qa", cases=cases, examples=write(tmp_path / "solved.jsonl", *rows), lists="any")
    assert seen == {"Where is Soho?": ["And Venice?", "LA"]}
