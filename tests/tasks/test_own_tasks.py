import re
import threading
from dataclasses import replace

import pytest
from langchain_core.tools import tool

from tests.support import ROOT, action, in_turn, play, scripted_queue, solver, wait_for
from toolboard import Case, InputError, Task, registry
from toolboard.planning.sweeps import plan_sweep
from toolboard.tasks.registry import find_tasks
from toolboard.tasks.versions import play_version

USE = in_turn(action("work"), "Final Answer: done")


def task_with(work, **options):
    return Task(name="mine", tools=[work], cases=[Case(question="Go.", reference="done")], **options)


def test_the_example_in_the_manual_runs(tmp_path):
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/own-tasks.md").read_text(), re.DOTALL)[1]
    (file := tmp_path / "my_task.py").write_text(code)
    [task] = find_tasks(str(file)).values()
    assert len(code.splitlines()) < 30
    assert play(tmp_path / "results", solver(task.cases), file).metrics["correct"] == 1


def test_a_tool_that_refuses_its_arguments_tells_the_model(tmp_path):
    @tool
    def work() -> str:
        """Works."""
        raise ValueError("not today")

    [episode] = play(tmp_path, USE, task_with(work)).episodes()
    assert (episode.calls[0].observation, episode.scores["correct"]) == ("Error: not today", 1)


def test_a_bug_in_a_tool_leaves_its_episode_unscored_and_the_rest_go_on(tmp_path):
    def work():
        return None + 1

    task = replace(task_with(work), cases=[Case(question=text, reference="done") for text in ("Go.", "Stay.")])
    run = play(tmp_path, lambda turns: USE(turns) if turns[1]["content"] == "Go." else "Final Answer: done", task)
    assert [episode.scores["correct"] for episode in run.episodes()] == [None, 1]
    assert run.status == "incomplete"
    assert run.error.startswith("The tool work raised TypeError")


def test_a_huge_result_does_not_flood_the_prompt(tmp_path):
    async def work():
        return "x" * 5_000_000

    [episode] = play(tmp_path, USE, task_with(work)).episodes()
    assert len(episode.prompts[1]) < 5000
    assert episode.calls[0].observation.endswith("[4,996,000 more characters left out]")


def test_a_tool_that_hangs_is_timed_out_and_never_blocks_stop(tmp_path):
    entered, release = threading.Event(), threading.Event()

    def work():
        entered.set()
        release.wait()

    queue = scripted_queue(tmp_path, model=USE)
    [job] = queue.submit(plan_sweep({"model": "org/model", "task": task_with(work, tool_timeout=600)}))
    wait_for(entered.is_set)
    queue.stop()
    assert wait_for(job.done.is_set)
    assert job.status == "stopped"
    assert "did not return in 0.2 s" in play(tmp_path, USE, task_with(work, tool_timeout=0.2)).error
    release.set()


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = 1", "defines no task"),
        ("x = 1\n1 / 0", "mine.py, line 2 could not be loaded: ZeroDivisionError"),
        ("from toolboard import *\nt = Task(name='a', cases=[Case(question='q')])", "cannot be graded"),
        ("from toolboard import *\nt = Task(name='qa', cases=[Case(question='q', reference=1)])", "already called qa"),
        (
            "from toolboard import *\nt = Task(name='a', cases=[Case(question='q', answer=1)])",
            "Case has no field called answer",
        ),
    ],
)
def test_a_faulty_task_file_is_explained(tmp_path, code, message):
    (tmp_path / "mine.py").write_text(code)
    with pytest.raises(InputError, match=message):
        plan_sweep({"model": "org/model", "task": tmp_path / "mine.py"})


def test_an_unknown_task_suggests_a_near_one():
    with pytest.raises(KeyError, match="did you mean multiverse-math"):
        registry["multiverse-maths"]


def test_a_version_follows_the_code_and_not_the_comments(tmp_path):
    def version(body):
        code = f"from toolboard import Task\ndef f() -> int:\n    {body}\ntask = Task(name='a', tools=[f])"
        (tmp_path / "mine.py").write_text(code)
        return play_version(*find_tasks(str(tmp_path / "mine.py")).values())

    assert version("return 1") == version("return 1  # one") != version("return 2")
