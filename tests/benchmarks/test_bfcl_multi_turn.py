import json
import os
import shutil
import subprocess
import sys

import pytest

from perf.bfcl.multi_turn import KINDS, key_of, tools_by_turn, trials
from tests.support import ROOT, action, play, tool_call
from toolboard import InputError, read_json_lines, registry
from toolboard.records.identity import case_hashes

TASK = registry["bfcl-multi-turn"]
WHEEL = "bfcl-eval==2026.3.23"
SERVICES = "eval_checker/multi_turn_eval/func_source_code"


@pytest.fixture(scope="module")
def package(unpack_wheel):
    for part in ("data", "constants", "eval_checker"):
        folder = unpack_wheel(WHEEL, f"bfcl_eval/{part}")
    return folder.parent


@pytest.fixture(scope="module")
def cases(package):
    return {
        case.id.removeprefix("multi_turn_"): case for kind in KINDS for case in TASK.read_cases(file_of(package, kind))
    }


@pytest.fixture
def file_with(package, tmp_path):
    """A copy of the package, with a file of one case, whose key may be replaced."""

    def write(name, key=None, **changes):
        copy = tmp_path / "bfcl_eval"
        for part in (SERVICES, "data/multi_turn_func_doc"):
            shutil.copytree(package / part, copy / part, dirs_exist_ok=True)
        source, wanted = file_of(package, name.rpartition("_")[0]), f"multi_turn_{name}"
        (copy / "data/possible_answer").mkdir(exist_ok=True)
        for folder, changed in ((".", changes), ("possible_answer", {"ground_truth": key} if key else {})):
            row = next(row for row in read_json_lines(source.parent / folder / source.name) if row["id"] == wanted)
            (copy / "data" / folder / "one.json").write_text(json.dumps(row | changed))
        return copy / "data/one.json"

    return write


def file_of(package, kind):
    return package / "data" / f"BFCL_v4_multi_turn_{kind}.json"


def replies_for(turns, strategy="native"):
    for turn in turns:
        if strategy == "react":
            yield from (action(name, **arguments) for name, arguments in turn)
        elif turn:
            yield "".join(tool_call(name, **arguments) for name, arguments in turn)
        yield "Final Answer: Done." if strategy == "react" else "Done."


def play_one(tmp_path, file, turns, strategy="native"):
    replies = replies_for(turns, strategy)
    run = play(tmp_path / "results", lambda messages: next(replies), TASK.name, cases=file, strategy=strategy)
    return run.episodes()[0]


@pytest.mark.parametrize("kind", KINDS)
def test_the_answer_keys_get_full_marks_through_the_agent_loop(tmp_path, package, cases, kind):
    replies = (reply for name in cases if name.startswith(kind) for reply in replies_for(key_of(cases[name])))
    file = file_of(package, kind)
    run = play(tmp_path, lambda messages: next(replies), TASK.name, cases=file, strategy="native", concurrency=1)
    episodes = run.episodes()
    assert len(episodes) == 200
    assert {each.case_id: each.explanations["correct"] for each in episodes if not each.scores["correct"]} == {}
    assert all(call.ok and "characters left out]" not in call.observation for each in episodes for call in each.calls)


def test_doing_nothing_scores_nothing(tmp_path, package):
    run = play(tmp_path, lambda messages: "I cannot.", TASK.name, cases=file_of(package, "miss_param"), limit=10)
    assert run.metrics["correct"] == 0


def test_altered_keys_get_bfcl_s_verdict_unless_a_call_is_refused_or_repaired(package):
    """On a few cases. `python -m perf.bfcl` tries all."""
    chosen = ("base_3", "base_33", "miss_func_60", "miss_param_100", "long_context_173")
    tried = list(trials(package.parent, lambda case_id: case_id.removeprefix("multi_turn_") in chosen))
    as_written = [trial for trial in tried if not trial.handling]
    assert [trial for trial in as_written if trial.ours != trial.theirs] == []
    assert {trial.ours for trial in as_written if trial.alteration != "the key"} == {True, False}


def test_the_tools_are_as_documented(package, cases):
    shown = {}
    for name in ("base_0", "base_15", "base_33", "base_60", "base_100", "base_140", "base_150"):
        shown |= {tool.name: tool for tool in tools_by_turn(cases[name])[0]}
    documented = [row for file in (package / "data/multi_turn_func_doc").iterdir() for row in read_json_lines(file)]
    assert len(shown) == 128
    for row in (row for row in documented if row["name"] in shown):
        tool = shown[row["name"]]
        as_json_schema = json.dumps(row["parameters"]).replace('"dict"', '"object"').replace('"float"', '"number"')
        assert (tool.description, tool.parameters) == (row["description"], json.loads(as_json_schema))


@pytest.mark.parametrize("strategy", ["native", "react", "langchain"])
def test_a_held_back_function_is_refused_until_its_turn(tmp_path, file_with, cases, strategy):
    case = cases["miss_func_1"]
    [(name, arrives)] = case.metadata["held_until"].items()
    turns = key_of(case)
    turns[arrives - 1] = [next(call for call in turns[arrives] if call[0] == name)]
    episode = play_one(tmp_path, file_with("miss_func_1"), turns, strategy)
    assert [call.ok for call in episode.calls if call.name == name] == [False, True]
    assert episode.scores["correct"] == 1


def test_a_turn_with_an_empty_key_may_look_but_a_guess_that_stays_fails(tmp_path, file_with):
    key = [[], ["mkdir(dir_name='drafts')"]]
    file = file_with("base_3", key)
    made = [("mkdir", {"dir_name": "drafts"})]
    looked = play_one(tmp_path, file, [[("ls", {})], made])
    guessed = play_one(tmp_path, file, [[("mkdir", {"dir_name": "new"})], made])
    assert (looked.scores["correct"], guessed.scores["correct"]) == (1, 0)
    assert "turn 1: changed GorillaFileSystem.root" in guessed.explanations["correct"]
    assert guessed.failure == "acted_without_asking"


def test_a_mistake_is_named_with_its_turn(tmp_path, file_with):
    file = file_with("base_3", [["ls()"], ["touch('a.txt')", "echo('one', file_name='a.txt')"]])
    wrote = [("touch", {"file_name": "a.txt"}), ("echo", {"content": "two", "file_name": "a.txt"})]
    for turns, said in [
        (
            [[("ls", {})], wrote],
            """after turn 2, GorillaFileSystem.root['contents']['a.txt']['content'] is "two", exp""",
        ),
        ([[("pwd", {})], wrote], "turn 1: no call gave the result of ls()"),
        ([[("ls", {})], []], 'turn 2: made no call, expected touch(file_name="a.txt")'),
    ]:
        assert said in play_one(tmp_path, file, turns).explanations["correct"]


def test_no_episode_changes_the_next(cases):
    """BFCL's long context puts the same credit cards, uncopied, into every travel agency."""

    def spend():
        tools = {tool.name: tool for tool in TASK.create_environment(case).tools}
        card = {"access_token": case.metadata["services"]["TravelAPI"]["access_token"]}
        card["card_id"] = list(json.loads(tools["get_all_credit_cards"].invoke({}))["credit_card_list"])[-1]
        before = tools["get_credit_card_balance"].invoke(card)
        flight = {"travel_date": "2026-11-15", "travel_from": "LAX", "travel_to": "JFK", "travel_class": "economy"}
        tools["set_budget_limit"].invoke({"access_token": card["access_token"], "budget_limit": 1000})
        tools["get_flight_cost"].invoke(flight)
        tools["book_flight"].invoke(card | flight)
        return before, tools["get_credit_card_balance"].invoke(card)

    case = cases["long_context_173"]
    first = spend()
    assert first[0] != first[1]
    assert spend() == first


def test_calls_that_would_never_end_or_are_undocumented_are_errors(tmp_path, file_with):
    calls = [
        ("power", {"base": 9, "exponent": 10**12}),
        ("logarithm", {"value": 3, "base": 2, "precision": 10**10}),
        ("round_number", {"number": 5, "decimal_places": -(10**12)}),
    ]
    file = file_with("base_3", [["ls()"], ["ls()"]], involved_classes=["GorillaFileSystem", "MathAPI"])
    into_itself = ("cp", {"source": "projects", "destination": "projects"})
    episode = play_one(tmp_path, file, [[*calls, into_itself], [("_load_scenario", {"scenario": {}})]])
    assert all("must be between" in call.observation for call in episode.calls[:3])
    assert "There is no tool called '_load_scenario'" in episode.calls[-1].observation
    assert (episode.outcome, episode.scores["correct"]) == ("answered", 0)


def test_a_service_cannot_alter_the_arguments_that_are_recorded(cases):
    case = cases["base_0"]
    login = {key: case.metadata["services"]["TwitterAPI"][key] for key in ("username", "password")}
    post = {"content": "Hello", "mentions": ["@a"]}
    mention = {"tweet_id": case.metadata["services"]["TwitterAPI"]["tweet_counter"], "mentioned_usernames": ["@b"]}
    tools = {tool.name: tool for tool in TASK.create_environment(case).tools}
    for name, arguments in (("authenticate_twitter", login), ("post_tweet", post), ("mention", mention)):
        tools[name].invoke(arguments)
    assert json.loads(tools["get_tweet"].invoke({"tweet_id": mention["tweet_id"]}))["mentions"] == ["@a", "@b"]
    assert post["mentions"] == ["@a"]


@pytest.mark.parametrize(
    "call", ["ls(a=open('RAN', 'w'))", "open('RAN', 'w')", "ls.__self__()", "ls(**{'a': True})", "ls(1, 2)", "ls("]
)
def test_a_key_is_never_evaluated(file_with, tmp_path, monkeypatch, call):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"multi_turn_base_3 .* not a call of a documented function"):
        TASK.read_cases(file_with("base_3", [[call], []]))
    assert not (tmp_path / "RAN").exists()


def test_only_the_published_services_are_run(file_with, tmp_path):
    file = file_with("base_3")
    ran = f"\nopen({str(tmp_path / 'RAN')!r}, 'w')\n"
    (file.parents[1] / "__init__.py").write_text(ran)
    [case] = TASK.read_cases(file)
    assert TASK.create_environment(case).tools
    with (file.parents[1] / SERVICES / "long_context.py").open("a") as module:
        module.write(ran)
    with pytest.raises(InputError, match=r"not those of bfcl-eval==2026\.3\.23, so they are not run"):
        TASK.read_cases(file)
    assert not (tmp_path / "RAN").exists()


def test_what_is_missing_or_unknown_is_named(file_with):
    with pytest.raises(InputError, match="no service called WebSearchAPI"):
        TASK.read_cases(file_with("base_3", involved_classes=["WebSearchAPI"]))
    with pytest.raises(InputError, match="it has 2 turns, and its key has 1"):
        TASK.read_cases(file := file_with("base_3", [["ls()"]]))
    shutil.rmtree(file.parents[1] / "eval_checker")
    with pytest.raises(InputError, match="services are missing"):
        TASK.read_cases(file)
    shutil.rmtree(file.parent / "possible_answer")
    with pytest.raises(InputError, match="possible_answer"):
        TASK.read_cases(file)


def test_each_task_points_to_the_other(package):
    with pytest.raises(InputError, match=r"run it with the task bfcl-multi-turn\."):
        registry["bfcl"].read_cases(file_of(package, "base"))
    with pytest.raises(InputError, match=r"run it with the task bfcl\."):
        TASK.read_cases(package / "data/BFCL_v4_live_parallel.json")


def test_cases_pair_wherever_the_package_lies_and_the_categories_do_not(file_with, cases):
    assert case_hashes(TASK.read_cases(file_with("base_3")), TASK.family) == case_hashes([cases["base_3"]], TASK.family)
    assert len({case_hashes([cases[f"{kind}_3"]], TASK.family)[0] for kind in KINDS}) == 4


def test_another_process_grades_a_stored_run_again(tmp_path, file_with, cases):
    play_one(tmp_path, file_with("base_3"), key_of(cases["base_3"]))
    script = (
        "import sys, pathlib, toolboard\n"
        "[folder] = pathlib.Path(sys.argv[1]).glob('[!.]*/')\n"
        "run = toolboard.load(folder.name, results=sys.argv[1])\n"
        "print(toolboard.registry['bfcl-multi-turn'].grade(run.folder.cases()[0], run.episodes()[0]).value)"
    )
    command, environment = [sys.executable, "-c", script, tmp_path / "results"], {**os.environ, "PYTHONPATH": str(ROOT)}
    assert subprocess.run(command, capture_output=True, text=True, env=environment, check=True).stdout == "1.0\n"
