import pytest

from tests.support import in_turn, play, tool_call
from toolboard import Case, Task, ToolCall, ToolSpec
from toolboard.scoring.episodes import how_graded, is_gradable
from toolboard.scoring.task_scorer import TaskScorer

PROPERTIES = {"city": {"type": "string"}, "days": {"type": "integer", "default": 1}}
TOOLS = [ToolSpec(name=name, parameters={"type": "object", "properties": PROPERTIES}) for name in ("rain", "wind")]
OSLO, ROME = (tool_call("rain", city=city) for city in ("Oslo", "Rome"))


def case_for(*cities, **fields):
    solution = [ToolCall(name="rain", arguments={"city": city}) for city in cities]
    return Case(question="Will it rain?", tools=TOOLS, solution=solution, **fields)


@pytest.mark.parametrize(
    ("case", "reply", "failure"),
    [
        (case_for("Oslo"), OSLO, None),
        (case_for("Oslo"), tool_call("rain", city="Oslo", days=1), None),
        (case_for("Oslo"), tool_call("rain", city="Oslo", days=2), "wrong_arguments"),
        (case_for("Oslo"), ROME, "wrong_arguments"),
        (case_for("Oslo"), tool_call("wind", city="Oslo"), "wrong_tool"),
        (case_for("Oslo"), OSLO + ROME, "wrong_tool"),
        (case_for("Oslo"), "It will.", "no_tool_used"),
        (case_for("Oslo", "Rome"), ROME + OSLO, None),
        (case_for("Oslo", "Rome"), OSLO, "stopped_early"),
        (case_for(), "Where?", None),
        (case_for(), OSLO, "wrong_tool"),
        (case_for(), "<tool_call>{", "unreadable_reply"),
        (case_for(reference="yes"), "Yes.", None),
        (case_for(reference="yes"), "No.", "wrong_answer"),
    ],
)
def test_a_case_with_its_own_tools_is_graded_on_the_first_reply(tmp_path, case, reply, failure):
    [episode] = play(tmp_path, in_turn(reply), Task(name="one", cases=[case]), strategy="native").episodes()
    assert (episode.scores["correct"], episode.failure) == (failure is None, failure)


def test_a_solution_needs_the_case_s_own_tools_to_be_a_key():
    task = Task(name="one")
    assert is_gradable(task, case_for()) and is_gradable(task, case_for("Oslo"))
    assert not is_gradable(task, Case(question="?", solution=[]))
    assert how_graded(TaskScorer("answers"), case_for()) == "by making no call"
