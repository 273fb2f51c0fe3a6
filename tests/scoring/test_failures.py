from dataclasses import replace

import pytest

from tests.support import action, in_turn, play
from toolboard import Case, ToolCall, registry
from toolboard.llm.chat import Completion

SOLUTION = [ToolCall(name="add", arguments={"a": 2, "b": 3}), ToolCall(name="multiply", arguments={"a": 6.2, "b": 10})]
CASE = Case(question="Add 2 and 3, and multiply by 10.", reference=68.2, solution=SOLUTION)
TASK = replace(registry["multiverse-math"], name="one", cases=[CASE])
ADD, MULTIPLY, GUESS = action("add", a=2, b=3), action("multiply", a=6.2, b=10), "Final Answer: 50"


def episode(tmp_path, *replies, **settings):
    return play(tmp_path, in_turn(*replies), TASK, shots=0, **settings).episodes()[0]


@pytest.mark.parametrize(
    ("label", "step", "replies"),
    [
        ("no_tool_used", 1, [GUESS]),
        ("unreadable_reply", 2, [ADD, "Hmm."]),
        ("unknown_tool", 1, [action("sum", a=2, b=3), GUESS]),
        ("invalid_arguments", 1, [action("add", a="two", b=3), GUESS]),
        ("wrong_tool", 2, [ADD, action("divide", a=6.2, b=10), GUESS]),
        ("wrong_arguments", 1, [action("add", a=2, b=4), GUESS]),
        ("ignored_observation", 2, [ADD, action("multiply", a=5, b=10), GUESS]),
        ("ignored_observation", 3, [ADD, MULTIPLY, GUESS]),
        ("wrong_tool", 1, [MULTIPLY, GUESS]),
        ("stopped_early", 2, [ADD, "Final Answer: 6.2"]),
        ("looped", 2, [ADD]),
        ("cut_off", 2, [ADD, Completion("Final Answer: 68.2", "length")]),
        ("context_full", 2, [ADD, Completion("", "context_full")]),
        # A slip that was put right is not the cause.
        ("stopped_early", 3, ["Hmm.", ADD, "Final Answer: 6.2"]),
    ],
)
def test_a_wrong_episode_gets_one_label_and_its_step(tmp_path, label, step, replies):
    done = episode(tmp_path, *replies)
    assert (done.scores["correct"], done.failure, done.failure_step) == (0, label, step)


def test_running_out_of_steps_on_the_right_road(tmp_path):
    assert episode(tmp_path, ADD, MULTIPLY, max_steps=2).failure == "step_limit"


def test_a_skipped_letter_is_not_stopping_early(tmp_path):
    script = in_turn(action("type_letter", letter="s"), action("type_letter", letter="n"), "Final Answer: sun")
    done = next(each for each in play(tmp_path, script, "typewriter-1").episodes() if each.question == "sun")
    assert (done.failure, done.failure_step) == ("wrong_arguments", 2)


def test_a_score_says_why(tmp_path):
    assert episode(tmp_path, GUESS).explanations["correct"] == "answered 50, expected 68.2; no tool was called"


def test_a_right_answer_needs_no_call_and_has_no_label(tmp_path):
    done = episode(tmp_path, "Final Answer: 68.2")
    assert (done.scores["correct"], done.scores["trajectory"], done.scores["progress"], done.failure) == (1, 0, 0, None)


def test_the_metrics_of_a_half_done_episode(tmp_path):
    done = episode(tmp_path, "Hmm.", "Action: {'action': 'add', 'action_input': {'a': 3, 'b': 2}}", GUESS)
    expected = {"correct": 0, "trajectory": 0, "step_ratio": 0.5, "progress": 0.5, "format": 2 / 3, "repaired": 1 / 3}
    assert done.scores == pytest.approx(expected)


@pytest.mark.parametrize(("order_matters", "trajectory", "progress"), [(True, 0, 0.5), (False, 1, 1)])
def test_order_counts_only_where_it_matters(tmp_path, order_matters, trajectory, progress):
    task = replace(TASK, cases=[CASE.model_copy(update={"order_matters": order_matters})])
    metrics = play(tmp_path, in_turn(MULTIPLY, ADD, GUESS), task, shots=0).metrics
    assert (metrics["trajectory"], metrics["progress"]) == (trajectory, progress)
