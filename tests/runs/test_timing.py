import json
import threading
import time
from dataclasses import replace

import pytest

from tests.support import ScriptedModel, finish, in_turn, play, position, solver, wait_for
from toolboard import Case, Task, evaluate, registry
from toolboard.analysis.costs import Cost, cost_of, describe_cost
from toolboard.cli.progress import report
from toolboard.errors import Cancelled, ModelError
from toolboard.llm.chat import ModelInfo
from toolboard.llm.holder import ModelHolder
from toolboard.planning.resuming import plan_extension, plan_resume
from toolboard.planning.sweeps import plan_sweep
from toolboard.records import Timing
from toolboard.runs.queue import RunQueue
from toolboard.runs.timing import to_hold_back
from toolboard.sharing.redaction import copy_run
from toolboard.store.folder import RunFolder
from toolboard.store.results import Results
from toolboard.store.run import Run

CASES = registry["typewriter-1"].cases
RIGHT = solver(CASES)


class Local(ScriptedModel):
    """As a model in this process: it can be made to forget, and then follows the script `again`."""

    again = staticmethod(RIGHT)
    played = None

    def forget_all_but_start_of(self, requests):
        self.script, self.played = self.again, len(self.requests)

    def peak_memory(self):
        return 9_000_000

    def memory_alone(self):
        return 1_000_000, 0


def local_queue(results, script=RIGHT):
    model = Local(script, ModelInfo("org/a", "batched", "test", concurrency=4))
    return RunQueue(Results(results), ModelHolder(lambda *_: model)), model


def plans(**settings):
    return plan_sweep({"model": "org/a", "task": "typewriter-1", "limit": 8, **settings})


def test_a_server_is_asked_nothing_twice_and_the_timed_episodes_overlap_no_other(tmp_path):
    asked = []

    def script(messages):
        asked.append(position(messages))
        time.sleep(0.003)
        return RIGHT(messages)

    run = play(tmp_path, script, "typewriter-1", limit=10, trials=2)
    episodes = {episode.key: episode for episode in run.episodes()}
    assert (run.metrics["correct"], len(asked)) == (1, sum(len(each.steps) for each in episodes.values()))
    assert (cost_of([run]).measured, cost_of([run]).under_load) == (2, False)
    for timing in run.folder.read(Timing):
        timed = episodes[timing.case_id, timing.trial]
        assert timing.first_token > 0
        assert timed.started < episodes[timing.case_id, 1].started
        for other in (each for each in episodes.values() if each is not timed):
            assert (
                min(timed.started + timed.seconds - other.started, other.started + other.seconds - timed.started)
                < 0.002
            )


@pytest.mark.parametrize(
    "episodes, concurrency, held", [(2, 2, 0), (8, 8, 0), (9, 8, 1), (100, 8, 2), (100, 4, 5), (9000, 8, 20)]
)
def test_how_many_are_played_alone(episodes, concurrency, held):
    assert len(set(to_hold_back([(str(number), 0) for number in range(episodes)], concurrency))) == held


def test_a_function_is_called_once_a_case_and_every_call_is_a_measurement(tmp_path):
    calls = []
    rows = [{"question": str(number), "reference": "x"} for number in range(5)]
    run = evaluate(lambda inputs: calls.append(time.sleep(0.002)) or "x", data=rows, results=tmp_path)
    assert (len(calls), cost_of([run]).measured) == (5, 5)
    assert cost_of([run]).latency == sorted(episode.seconds for episode in run.episodes())[2]


def test_a_replay_calls_no_tool_and_changes_no_episode(tmp_path):
    calls = []

    def pay() -> str:
        calls.append(1)
        return "paid"

    task = Task(name="pay", tools=[pay], cases=[Case(question=str(number), reference="done") for number in range(6)])
    queue, model = local_queue(tmp_path, in_turn('Action: {"action": "pay", "action_input": {}}', "Final Answer: done"))
    model.again = lambda messages: time.sleep(0.002) or "Final Answer: something else"
    [job] = finish(queue, plans(task=task))
    run = Run.open(job.folder)
    assert len(model.requests) > model.played == 12
    assert (len(calls), run.metrics["correct"], len(list(run.folder.episode_lines()))) == (6, 1, 6)
    assert (cost_of([run]).memory, run.info.peak_memory, cost_of([run]).under_load) == (1_000_000, 9_000_000, False)
    assert cost_of([Run.open(RunFolder(copy_run(run, tmp_path / "shared")))]) == cost_of([run])


@pytest.mark.parametrize("settings, measured", [({"concurrency": 1}, 8), ({"limit": 1}, 1), ({"limit": 2}, 0)])
def test_nothing_is_replayed_for_a_run_that_was_alone_or_is_tiny(tmp_path, settings, measured):
    queue, model = local_queue(tmp_path)
    [job] = finish(queue, plans(**settings))
    cost = cost_of([Run.open(job.folder)])
    assert (model.played, cost.measured, cost.under_load) == (None, measured, not measured)


def test_stop_during_a_replay_leaves_the_run_complete_and_marked(tmp_path):
    queue, model = local_queue(tmp_path)
    replaying = threading.Event()

    def hang(messages):
        replaying.set()
        model.requests[-1].cancel.wait(60)
        raise Cancelled

    model.again = hang
    [job] = queue.submit(plans())
    wait_for(replaying.is_set)
    queue.stop()
    assert job.done.wait(30)
    run = Run.open(job.folder)
    assert (run.status, run.error, cost_of([run]).under_load) == ("complete", None, True)
    assert describe_cost(cost_of([run])).startswith("Under load")


def test_a_replay_that_fails_does_not_fail_the_run(tmp_path):
    def fail(messages):
        raise ModelError("It is gone.")

    queue, model = local_queue(tmp_path)
    model.again = fail
    [job] = finish(queue, plans())
    assert (job.status, cost_of([Run.open(job.folder)]).under_load) == ("complete", True)


def test_a_resumed_run_s_figures_cover_the_episodes_from_before(tmp_path):
    queue, _ = local_queue(tmp_path)
    [job] = finish(queue, plans())
    file = job.folder.path / "episodes.jsonl"
    file.write_text("".join(file.read_text().splitlines(keepends=True)[:4]))
    (job.folder.path / "timings.jsonl").unlink()
    finish(queue, [plan_resume(Run.open(job.folder))])
    summary = Run.open(job.folder).summary
    assert (len(summary.latencies), summary.timed_alone > 0) == (8, True)


def test_an_extension_times_more_and_covers_every_episode(tmp_path):
    queue, _ = local_queue(tmp_path)
    [job] = finish(queue, plans())
    before = Run.open(job.folder)
    finish(queue, [plan_extension(before, 12)])
    summary = Run.open(job.folder).summary
    assert (len(summary.latencies), summary.timed_alone > before.summary.timed_alone) == (12, True)


def test_runs_are_pooled_by_episode_and_one_under_load_marks_them_all(tmp_path, capsys):
    run = play(tmp_path, RIGHT, "typewriter-1", limit=1)

    def having(**figures):
        return replace(run, summary=run.summary.model_copy(update={"seconds": 2, "completion_tokens": 50, **figures}))

    quick = having(latencies=[1, 1, 2, 3], timed_alone=2, first_token=0.1, memory=2_000_000_000)
    slow = having(latencies=[103], timed_alone=1, first_token=5, memory=3_000_000_000)
    assert cost_of([quick, slow]) == Cost(2, 83, 0.1, 3_000_000_000, 25, measured=3)
    assert cost_of([quick, having(timed_alone=0)]).under_load
    assert cost_of([]) == Cost()
    assert describe_cost(cost_of([quick])) == (
        "For one user, from 2 episodes timed alone: median 1.5 s, 95th percentile 2.9 s, first token 100 ms, "
        "memory 2.0 GB."
    )
    report(quick, as_json=True)
    assert json.loads(capsys.readouterr().out)["cost"]["latency"] == 1.5
