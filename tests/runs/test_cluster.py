"""On a real local Ray with two workers."""

import os
import signal
import threading

import pytest
import ray

from tests.support import action, in_turn, wait_for
from toolboard.planning.sweeps import plan_sweep
from toolboard.runs.cluster import open_queue
from toolboard.store.results import Results
from toolboard.store.run import Run

TASK = """
import os
from toolboard import Case, Task

def where() -> int:
    return os.getpid()

task = Task(name="where", tools=[where], cases=[Case(question=str(number), reference="done") for number in range(8)])
"""


@pytest.fixture
def queue(tmp_path):
    ray.init(
        "local", num_cpus=2, num_gpus=0, include_dashboard=False, log_to_driver=False, _node_ip_address="127.0.0.1"
    )
    yield open_queue(Results(tmp_path / "results"), "local")
    ray.shutdown()


def test_a_sweep_is_spread_and_a_killed_worker_s_run_goes_on_with_nothing_lost_or_repeated(queue, server, tmp_path):
    (tmp_path / "mine.py").write_text(TASK)
    release, script = threading.Event(), in_turn(action("where"), "Final Answer: done")
    server.script = lambda messages: (int(messages[1]["content"]) < 3 or release.wait(120)) and script(messages)
    jobs = queue.submit(plan_sweep({"model": ["a", "b"], "endpoint": server.url, "task": tmp_path / "mine.py"}))
    wait_for(lambda: all(job.progress.finished == 3 and len(job.progress.live) == 5 for job in jobs), 180)
    workers = [int(job.progress.recent["1", 0].calls[0].observation) for job in jobs]
    assert len({*workers, os.getpid()}) == 3

    os.kill(workers[0], signal.SIGKILL)
    release.set()
    wait_for(lambda: all(job.done.is_set() for job in jobs), 180)
    for job, processes in zip(jobs, (2, 1), strict=True):
        episodes = list(job.folder.episode_lines())
        assert (job.status, Run.open(job.folder).metrics["correct"]) == ("complete", 1)
        assert sorted(episode.case_id for episode in episodes) == list("12345678")
        assert len({episode.calls[0].observation for episode in episodes}) == processes

    [job] = queue.submit(
        plan_sweep({"model": "a", "endpoint": server.url, "task": tmp_path / "mine.py", "concurrency": 2})
    )
    wait_for(job.done.is_set, 180)
    assert (job.status, Run.open(job.folder).summary.timed_alone) == ("complete", 2)


def test_one_worker_chooses_the_strategy_and_the_others_keep_it(queue, server):
    server.script = in_turn(action("pi"), "Final Answer: 1")
    tasks = ["multiverse-math", "typewriter-1"]
    jobs = queue.submit(
        plan_sweep({"model": "a", "endpoint": server.url, "task": tasks, "strategy": "auto", "limit": 1})
    )
    wait_for(lambda: all(job.done.is_set() for job in jobs), 180)
    first, second = (Run.open(job.folder).info for job in jobs)
    assert [(info.choice.basis, info.choice.kept) for info in (first, second)] == [("probe", False), ("probe", True)]
    assert first.entrant == second.entrant
    assert first.settings.strategy == second.settings.strategy == first.entrant.strategy != "auto"
