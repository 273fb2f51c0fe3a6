"""An environment's lifetime, and the values that come out of it."""

import asyncio
import itertools
import json
import sqlite3
import subprocess
import sys
import threading
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import ROOT, action, in_turn, play, scripted_queue, wait_for
from toolboard import Case, Environment, Task
from toolboard.planning.sweeps import plan_sweep
from toolboard.records import ToolCall
from toolboard.tasks.toolbox import Toolbox, ToolFault, tools_of
from toolboard.tasks.values import MOST_DEPTH, UnfitValue, plain_value

WORK = ToolCall(name="work", arguments={})
USE = in_turn(action("work"), "Final Answer: done")
GO = Case(question="Go.", reference="done")


def task_of(environment, **options):
    return Task(name="mine", environment=environment, **{"cases": [GO], **options})


def nested(depth, width=1):
    return reduce(lambda inner, _: [inner] * width, range(depth), 0)


def test_an_episode_has_one_loop_and_opens_and_closes_in_one_task():
    loops, tasks = [], []

    async def note():
        loops.append(asyncio.get_running_loop())
        tasks.append(asyncio.current_task())

    async def environment():
        await note()
        database = sqlite3.connect(":memory:")

        async def work():
            await note()
            return database.execute("select 1").fetchone()

        def plain():
            return asyncio.run(asyncio.sleep(0, "own loop"))

        return Environment([work, plain], note, note)

    with Toolbox(task_of(environment), GO, threading.Event()) as toolbox:
        calls = [toolbox.call(call) for call in (WORK, ToolCall(name="plain", arguments={}), WORK)]
        toolbox.read_state()
    assert [call.observation for call in calls] == ["[1]", "own loop", "[1]"]
    assert (len(loops), len(set(loops)), tasks[0]) == (5, 1, tasks[-1])
    wait_for(loops[0].is_closed)
    assert [tool.name for tool in tools_of(task_of(environment))] == ["work", "plain"]
    assert len(loops) == 7


@pytest.mark.parametrize("ending", ["answer", "bug", "limit", "hang", "async hang", "blocked loop", "stop"])
def test_close_runs_once_however_the_episode_ends(tmp_path, ending):
    closed, entered, release = [], threading.Event(), threading.Event()

    def environment(case):
        def work():
            entered.set()
            return None + 1 if ending == "bug" else ending in ("hang", "stop") and release.wait()

        async def async_work():
            await asyncio.sleep(600) if ending == "async hang" else release.wait()

        async def close():
            closed.append(case.id)

        async_work.__name__ = "work"
        return Environment([async_work if " " in ending else work], close=close)

    task = task_of(environment, tool_timeout=600 if ending == "stop" else 0.5)
    queue = scripted_queue(tmp_path, model=in_turn(action("work")) if ending == "limit" else USE)
    plans = plan_sweep({"model": "org/model", "task": task})
    closed.clear()
    [job] = queue.submit(plans)
    if ending == "stop":
        wait_for(entered.is_set)
        queue.stop()
    wait_for(job.done.is_set)
    assert closed == ["1"]
    release.set()


def test_a_worked_example_s_environment_is_closed(tmp_path):
    closed = []

    def environment(case):
        def work():
            return 1

        return Environment([work], close=lambda: closed.append(case.question))

    play(tmp_path, USE, task_of(environment, examples=[Case(question="Show.", reference="1", solution=[WORK])]))
    assert closed[-2:] == ["Show.", "Go."]


def test_an_environment_that_comes_too_late_is_closed():
    release, closed = threading.Event(), threading.Event()
    with pytest.raises(ToolFault, match="did not return"):
        tools_of(task_of(lambda: release.wait() and Environment(close=closed.set), tool_timeout=0.1))
    release.set()
    assert closed.wait(10)


def test_a_fault_in_close_is_reported_and_hides_no_earlier_one():
    task = task_of(lambda: Environment(read_state=lambda: [][0], close=lambda: 1 / 0))
    with pytest.raises(ToolFault, match="close raised ZeroDivisionError"):
        tools_of(task)
    with pytest.raises(ToolFault, match="read_state raised"), Toolbox(task, GO, threading.Event()) as toolbox:
        toolbox.read_state()


@pytest.mark.slow
def test_close_runs_when_the_process_ends_in_mid_episode():
    code = (
        "import threading; from toolboard import Environment, Task; from toolboard.tasks.toolbox import Toolbox\n"
        "task = Task(name='a', environment=lambda: Environment(close=lambda: print('closed')))\n"
        "Toolbox(task, None, threading.Event()).__enter__()"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "closed\n"


@dataclass
class Box:
    inside: object


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: nested(400), "nested too deeply"),
        (lambda: nested(60, width=2), "too large"),
        (lambda: {"log": "x" * 50_000_000}, "too large"),
        (lambda: np.broadcast_to(0, 10**12), "too large"),
        (lambda: map(str, itertools.count(10**100)), "too large"),
        (lambda: 10**5000, "too large"),
        (lambda: {"mean": np.float32("nan")}, "NaN"),
        (lambda: Box([float("inf")]), "NaN or infinity"),
        (lambda: Box(nested(400)), "nested too deeply|cannot be written"),
    ],
)
def test_an_unfit_value_is_refused_in_one_short_sentence(make, reason):
    with pytest.raises(UnfitValue, match=f"^It .*({reason})") as refusal:
        plain_value(make(), "It", most=100_000)
    assert len(str(refusal.value)) < 150


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    )
)
def test_json_data_is_unchanged(value):
    assert json.dumps(plain_value(value, "It")) == json.dumps(value)


@pytest.mark.parametrize("source", ["The state", "The result of work"])
def test_an_unfit_value_costs_only_its_own_episode(tmp_path, source):
    values = {"deep": nested(400), "large": ["x" * 50_000_000], "fine": [nested(MOST_DEPTH - 1), "\ud800"]}

    def environment(case):
        def work():
            return None if source == "The state" else values[case.question]

        return Environment([work], lambda: values[case.question] if source == "The state" else None)

    run = play(tmp_path, USE, task_of(environment, cases=[Case(question=key, reference="done") for key in values]))
    errors = {episode.question: episode.error and episode.error.partition(":")[0] for episode in run.episodes()}
    assert errors == {"deep": f"{source} is nested too deeply", "large": f"{source} is too large", "fine": None}
