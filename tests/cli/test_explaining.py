"""What the library and the terminal tell a newcomer."""

import inspect
import re

import pytest

import toolboard
from tests.support import position
from toolboard.records import Settings


@pytest.mark.parametrize("name", ["Task", "Case", "run"])
def test_help_explains_every_field(name):
    public = getattr(toolboard, name)
    fields = {*inspect.signature(public).parameters, *(Settings.model_fields if name == "run" else ())} - {"settings"}
    heads = re.findall(r"(?m)^([a-z_, ]+): \S", inspect.getdoc(public))
    assert {field for head in heads for field in head.split(", ")} == fields


def test_help_gives_a_setting_s_choices_and_default():
    assert "One of auto, react, native, langchain. Default: react.\n" in inspect.getdoc(toolboard.run)


def test_a_misnamed_field_of_a_case_is_named(tmp_path):
    (tmp_path / "task.py").write_text("from toolboard import Case\nCase(question='Hi.', answer='x')")
    with pytest.raises(toolboard.InputError, match=r"line 2 .* Case has no field called answer; see help\(Case\)"):
        toolboard.run("smollm2-135m", tmp_path / "task.py")


def test_a_key_given_in_place_of_its_variable_is_explained_and_not_repeated():
    with pytest.raises(toolboard.InputError, match="name of an environment variable") as refusal:
        toolboard.run("smollm2-135m", "multiverse-math", judge_key_env="sk-abc")
    assert "sk-abc" not in str(refusal.value)


def test_a_task_shows_its_first_solution_in_full(cli, tmp_path):
    (tmp_path / "task.py").write_text(
        "from toolboard import Case, Task\ndef put(text: str): ...\nlong = 'word ' * 30\n"
        "solution = [{'name': 'put', 'arguments': {'text': long}}]\n"
        "cases = [Case(question='Hi.'), Case(question='Put it.', state={'a': long}, solution=solution)]\n"
        "task = Task(name='t', tools=[put], cases=cases)"
    )
    long = "word " * 30
    assert f'  Put it.\n  Call 1: put(text="{long}")\n  Final state: {{"a": "{long}"}}\n' in cli("tasks task.py").out


def test_a_task_s_name_finds_its_files_of_cases(cli, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"question,answer,output\nWhich is {name}?,1,1\n")
        cli(f"run --cases {name}.csv")
    columns = [
        {name for row in cli("board --json -t", task).rows for name in row["tasks"]} for task in ("qa", "qa: a.csv")
    ]
    assert columns == [{"qa: a.csv", "qa: b.csv"}, {"qa: a.csv"}]


def test_the_json_of_a_run_with_trials_has_the_scores_over_them(cli, server, tmp_path):
    (tmp_path / "cases.csv").write_text("question,answer\nSteady?,1\nFickle?,1\n")
    fickle = iter("12")
    server.script = lambda messages: next(fickle) if position(messages)[0] == "Fickle?" else "1"
    [row] = cli(f"run -m scripted --endpoint {server.url} --cases cases.csv --trials 2 --concurrency 1 --json").rows
    assert row["metrics"] == {"correct": 0.75, "pass@k": 1, "pass^k": 0.5}
