"""Each option is declared once, so the form, the command and the keywords cannot drift apart."""

import shlex

import pytest

from tests.support import finish, in_turn, scripted_queue
from toolboard.cli import main, progress
from toolboard.planning.commands import command_line
from toolboard.planning.settings import options_of
from toolboard.planning.sweeps import plan_sweep
from toolboard.records import Entrant
from toolboard.records.fields import SETTINGS, names_in
from toolboard.ui.fields import control_for, value_of

CODE = "def build(model, tools, instructions): ...\ndef app(inputs): ...\ndef check(outputs): ..."
URL = "http://127.0.0.1:1/v1"
OWN = {"task": "qa", "cases": "cases.csv"}
VALUES = {
    "model": {"model": "org/other"},
    "target": {"target": "mine.py:app", "model": None},
    "name": {"name": "my 'v2'"},
    "endpoint": {"endpoint": URL},
    "agent": {"agent": "mine.py:build", "shots": 3},
    "system_prompt": {"system_prompt": "--Be 'brief'.\n$HOME"},
    "examples": {"examples": "cases.csv"},
    "thinking": {"thinking": 0},
    "projector": {"projector": "mmproj.gguf", "model": "org/m:Q8_0"},
    "image_size": {"image_size": 512},
    "task": {"task": "report-qa"},
    "split": {"split": "generated", "task": "typewriter-1"},
    "cases": OWN,
    "columns": {"columns": ["reference=answer"], **OWN},
    "output_schema": {"output_schema": "schema.json", **OWN},
    "documents": {"documents": ["notes.md"], **OWN},
    "retrieval": {"retrieval": "chunks", "task": "slides-qa"},
    "chunk_size": {"chunk_size": 200},
    "embedder": {"embedder": "org/embedder"},
    "summariser": {"summariser": "org/summariser"},
    "evaluators": {"evaluators": ["mine.py:check"]},
    "user": {"user": "org/user", "task": "support-desk"},
    "user_endpoint": {"user_endpoint": URL, "user": "org/user", "task": "support-desk"},
    "user_key_env": {"user_key_env": "MY_KEY", "user_endpoint": URL, "user": "org/user", "task": "support-desk"},
    "judge": {"judge": "org/judge"},
    "criteria": {"criteria": ["Is it kind; is it brief?", "bias"], "judge": "org/judge"},
    "judge_endpoint": {"judge_endpoint": URL, "judge": "org/judge"},
    "judge_key_env": {"judge_key_env": "MY_KEY", "judge_endpoint": URL, "judge": "org/judge"},
}
"""For the options whose type does not say what a value may be, or that need another beside them."""


def example(setting):
    if setting.name in VALUES:
        return VALUES[setting.name]
    value = setting.choices[-1] if setting.choices else {bool: True, int: 2, float: 0.5}[setting.kind]
    return {"temperature": 0.7, setting.name: value}


def typed(setting, value):
    """What a user would leave in the option's control."""
    if setting.kind is bool or setting.choices:
        return [value] if isinstance(control_for(setting).value, list) else value
    return "\n".join(value) if isinstance(value, list) else setting.write(value)


@pytest.fixture
def by_command(monkeypatch):
    def plans(line):
        found = []
        monkeypatch.setattr(progress, "follow", lambda plans, *_: found.extend(plans) or [])
        with pytest.raises(SystemExit, match=r"^0$"):
            main(shlex.split(line)[1:])
        return found

    return plans


# Those of MCP need a server, and are tested with one.
@pytest.mark.parametrize("name", [name for name in SETTINGS if name not in names_in("MCP")])
def test_the_form_the_command_and_the_keywords_give_one_entrant(tmp_path, monkeypatch, by_command, name):
    monkeypatch.chdir(tmp_path)
    files = {"mine.py": CODE, "cases.csv": 'question,answer\nq,"{""a"": 1}"', "notes.md": "Text."}
    for file, text in {**files, "schema.json": '{"properties": {"a": {"type": "integer"}}}'}.items():
        (tmp_path / file).write_text(text)
    keywords = {"model": "org/m", "task": "docs-qa", **example(SETTINGS[name])}
    form = {
        key: value_of(SETTINGS[key], typed(SETTINGS[key], value)) if SETTINGS[key].option.in_form else value
        for key, value in keywords.items()
    }
    [plan] = plan_sweep(keywords)
    ways = [plan_sweep(form), by_command(command_line(form)), by_command(command_line(options_of(plan.settings)))]
    assert [[(each.settings, each.describe().entrant) for each in way] for way in ways] == [
        [(plan.settings, plan.describe().entrant)]
    ] * 3
    assert name in plan.settings.given()
    if name in Entrant.model_fields:
        assert name in plan.describe().entrant.given()


def test_temperatures_are_swept_and_no_other_value_is_dropped_without_a_word(by_command, capsys):
    plans = by_command("toolboard run -m org/m -t typewriter-1 --temperature 0 --temperature 0.7 --limit 2 --limit 3")
    assert [(plan.describe().entrant.temperature, len(plan.cases.cases)) for plan in plans] == [(0, 3), (0.7, 3)]
    assert "--limit takes one value" in capsys.readouterr().err


def test_the_sampling_seed_changes_the_entrant_and_its_draws_but_not_the_cases(tmp_path):
    def run(**options):
        queue = scripted_queue(tmp_path, m=in_turn("Final Answer: 1"))
        [plan] = plan_sweep({"model": "org/m", "task": "typewriter-1", "split": "generated", "limit": 1, **options})
        finish(queue, [plan])
        return plan.describe().entrant.id, queue.loads[0].requests[0].seed, plan.cases.hash

    first, second = (run(temperature=1, sample_seed=seed) for seed in (1, 2))
    assert [a == b for a, b in zip(first, second, strict=True)] == [False, False, True]
    assert run(sample_seed=1)[0] == run()[0]
