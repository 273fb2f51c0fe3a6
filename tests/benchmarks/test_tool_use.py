import itertools
import math
import subprocess
import sys

import pytest

from benchmarks.relational_data.world import make_world
from tests.support import in_turn, play, position, solver
from toolboard import registry
from toolboard.records import fingerprint
from toolboard.tasks.selection import select_cases

TASKS = ["multiverse-math", "typewriter-1", "typewriter-26", "relational-data"]


def generated(name, count, seed=0):
    return list(itertools.islice(registry[name].generated_cases(seed), count))


def tools_of(name):
    return {tool.name: tool for tool in registry[name].create_environment().tools}


def assert_full_marks(run):
    assert {run.metrics[name] for name in ("correct", "trajectory", "step_ratio", "progress", "format")} == {1}
    assert run.status == "complete"
    assert all(call.ok for episode in run.episodes() for call in episode.calls)


@pytest.mark.parametrize("name", TASKS)
@pytest.mark.parametrize("strategy", ["react", "native", "langchain"])
def test_every_classic_solution_gets_full_marks(tmp_path, name, strategy):
    assert_full_marks(play(tmp_path, solver(registry[name].cases, strategy != "react"), name, strategy=strategy))


@pytest.mark.parametrize("name", TASKS)
def test_generated_solutions_get_full_marks(tmp_path, name):
    assert_full_marks(play(tmp_path, solver(generated(name, 100, 5)), name, split="generated", seed=5, limit=100))


def test_the_answer_key_of_multiverse_math_is_what_the_tools_return(tmp_path):
    for seed in (0, 9):
        run = play(tmp_path, solver(generated(TASKS[0], 50, seed)), TASKS[0], split="generated", seed=seed, limit=50)
        for episode in run.episodes():
            assert float(episode.calls[-1].observation) == pytest.approx(float(episode.output), abs=1e-4)
            assert 0.01 <= abs(float(episode.output)) <= 1e6


@pytest.mark.parametrize("name", TASKS)
def test_idling_and_guessing_score_near_nothing(tmp_path, name):
    world = make_world("classic")
    everything = ", ".join(each for case in registry[name].cases for each in world.candidates(case.reference)) or "1"

    def echo(messages):
        return f"Final Answer: {position(messages)[0]}"

    for script in (in_turn(""), echo, in_turn("Final Answer: no"), in_turn(f"Final Answer: {everything}")):
        assert play(tmp_path, script, name, max_steps=1).metrics["correct"] <= 0.1


@pytest.mark.parametrize("name", [*TASKS, "email-extraction", "chat-extraction"])
def test_a_generator_makes_distinct_cases_at_every_level(name):
    cases = generated(name, 1000)
    assert len({case.question for case in cases}) == 1000
    assert {case.difficulty for case in cases} == set(range(1, registry[name].levels + 1))
    assert cases[:20] == generated(name, 20) != generated(name, 20, seed=1)


@pytest.mark.slow
def test_another_process_makes_the_same_cases():
    code = (
        "from toolboard import registry; from toolboard.tasks.selection import select_cases\n"
        f"print([select_cases(registry[name], 'generated').hash for name in {TASKS}])"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.strip() == str([select_cases(registry[name], "generated").hash for name in TASKS])


def test_a_limit_spreads_over_difficulty():
    cases = select_cases(registry["typewriter-1"], limit=5).cases
    assert sorted(case.difficulty for case in cases) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("tool", "arguments", "value"),
    [
        ("add", {"a": 2, "b": 3}, 6.2),
        ("subtract", {"a": 2, "b": 3}, -4),
        ("multiply", {"a": 2, "b": 3}, 6.6),
        ("divide", {"a": 6, "b": 3}, 1),
        ("power", {"a": 2, "b": 3}, 32),
        ("log", {"a": 8, "base": 0.5}, 3),
        ("negate", {"a": 2}, 2),
        ("sin", {"radians": 0}, 1),
        ("cos", {"radians": 0}, 0),
        ("pi", {}, math.e),
    ],
)
def test_the_altered_operations(tool, arguments, value):
    assert tools_of("Multiverse Math")[tool].invoke(arguments) == pytest.approx(value)


@pytest.mark.parametrize(
    ("tool", "a", "b"), [("divide", 1, 0), ("power", 9, 1e9), ("power", -2, 0.5), ("multiply", 1e300, 1e300)]
)
def test_an_impossible_sum_is_refused(tool, a, b):
    with pytest.raises(ValueError, match=r"zero|too large"):
        tools_of("multiverse-math")[tool].invoke({"a": a, "b": b})


def test_each_seed_is_another_universe_and_another_world():
    def signature(name, seed, tool):
        environment = registry[name].create_environment(generated(name, 1, seed)[0])
        return fingerprint(next(each for each in environment.tools if each.name == tool).invoke({}))

    assert len({signature("multiverse-math", seed, "pi") for seed in range(10)}) > 4
    assert len({signature("relational-data", seed, "list_user_ids") for seed in range(10)}) == 10


def test_each_environment_starts_with_blank_paper():
    task = registry["Tool Usage - Typewriter (1 tool)"]
    environment = task.create_environment()
    assert environment.tools[0].invoke({"letter": "a"}) == "OK"
    assert (environment.read_state(), task.create_environment().read_state()) == ("a", "")


def test_the_sizes_of_the_tasks():
    assert [(len(tools_of(name)), len(registry[name].cases)) for name in TASKS] == [
        (10, 20),
        (1, 20),
        (26, 20),
        (17, 21),
    ]
