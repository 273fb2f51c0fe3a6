import json
import threading

import pytest

from tests.support import finish, in_turn, play, scripted_queue, solver, wait_for
from toolboard import InputError, registry
from toolboard.analysis.board import build_board
from toolboard.errors import ModelError
from toolboard.llm.holder import ModelHolder
from toolboard.planning.resuming import plan_resume, plan_resuming_all
from toolboard.planning.sweeps import plan_question, plan_sweep
from toolboard.runs.queue import RunQueue
from toolboard.store.results import Results
from toolboard.store.run import Run

RIGHT = solver(registry["typewriter-1"].cases)
AWKWARD = ["", " \n", "<b>é東京🙂</b> \u202e \u2028", "\x00\x1b[2J\x7f", "<|im_end|></s>{{7*7}} ${x}", "a" * 200_000]


def plans(model="org/a", **settings):
    return plan_sweep({"model": model, "task": "typewriter-1", "limit": 2, **settings})


def test_every_combination_runs_and_each_model_is_loaded_once(tmp_path):
    queue = scripted_queue(tmp_path, a=RIGHT, b=RIGHT, judge=in_turn("yes"))
    jobs = finish(queue, plans(["org/a", "org/b"], shots=[0, 1], judge="org/judge") + plans(shots=2))
    assert [job.status for job in jobs] == ["complete"] * 5
    assert [model.info.name for model in queue.loads] == ["org/a", "org/b", "org/judge"]


def test_the_queue_goes_on_after_a_run_that_cannot_start(tmp_path):
    jobs = finish(scripted_queue(tmp_path, a=RIGHT), plans(["org/missing", "org/a"]))
    assert [job.status for job in jobs] == ["failed", "complete"]


@pytest.mark.slow
def test_fifty_queued_runs_all_finish(tmp_path):
    queue = scripted_queue(tmp_path, a=RIGHT)
    finish(queue, [plan for seed in range(50) for plan in plans(seed=seed, limit=1)])
    assert [run.status for run in queue.results.scan()[0]] == ["complete"] * 50


@pytest.mark.slow
def test_starting_and_stopping_over_and_over_leaves_every_run_resumable(tmp_path):
    queue, work, jobs = scripted_queue(tmp_path, a=RIGHT), plans(limit=6), []
    for round_ in range(30):
        jobs += queue.submit(work)
        threading.Event().wait(round_ % 6 * 0.01)
        queue.stop()
    wait_for(lambda: all(job.done.is_set() for job in jobs))
    assert {job.status for job in jobs} <= {"stopped", "complete"}
    finish(queue, [plan_resume(run) for run in queue.results.scan()[0] if not run.complete])
    runs, problems = queue.results.scan()
    assert ({(run.status, len(list(run.folder.episode_lines()))) for run in runs}, problems) == ({("complete", 6)}, [])


def test_watchers_read_by_cursor_and_consume_nothing(tmp_path):
    [job] = finish(scripted_queue(tmp_path, a=RIGHT), plans(limit=1))
    events = job.progress.events_after(0)
    assert [type(event.item).__name__ for event in events] == ["Step", "Step", "Episode"]
    assert (job.progress.events_after(0), job.progress.events_after(events[1].number)) == (events, events[2:])


def test_a_resume_plays_only_what_is_unscored_on_the_run_s_own_copy_of_its_cases(tmp_path):
    (file := tmp_path / "cases.csv").write_text("question,answer\none,1\ntwo,2\n")

    def flaky(messages):
        if messages[-1]["content"] == "two":
            raise ModelError("Out of memory.")
        return "1"

    run = play(tmp_path, flaky, "qa", cases=file)
    file.unlink()
    queue = scripted_queue(tmp_path, scripted=in_turn("2"))
    finish(queue, [plan_resume(run)])
    assert (run.status, Run.open(run.folder).metrics["correct"], len(queue.loads[0].requests)) == ("incomplete", 1, 1)


def test_a_run_cannot_go_on_once_its_task_has_changed(tmp_path):
    code = "from toolboard import *\ndef f(): raise OSError\n"
    code += "task = Task(name='a', tools=[f], cases=[Case(question='q', reference=1)])"
    (file := tmp_path / "mine.py").write_text(code)
    run = play(tmp_path, in_turn("Action: f"), file)
    file.write_text(code.replace("raise OSError", "return 1"))
    with pytest.raises(InputError, match="has changed since this run began"):
        plan_resume(run)


def test_a_question_in_the_playground_is_never_stored(tmp_path):
    [job] = finish(scripted_queue(tmp_path, a=RIGHT), [plan_question("org/a", registry["typewriter-1"], "fox", {})])
    assert (job.progress.recent["1", 0].state, list(tmp_path.iterdir())) == ("fox", [])


@pytest.mark.parametrize("strategy", ["react", "native", "langchain"])
def test_awkward_text_anywhere_is_scored_and_stored_as_it_was(tmp_path, strategy):
    (file := tmp_path / "mine.py").write_text(
        "from toolboard import *\ndef echo(text: str): return text\n"
        f"task = Task(name='a', tools=[echo], cases=[Case(question='Q' + text, reference=1) for text in {AWKWARD!a}])"
    )

    def script(messages):
        text = next(turn for turn in messages if turn["role"] == "user")["content"][1:]
        call = json.dumps({"name": "echo", "arguments": {"text": text}})
        return text if any(turn["role"] == "assistant" for turn in messages) else call

    episodes = play(tmp_path, script, file, strategy=strategy, max_steps=2).episodes()
    assert [episode.steps[1].text for episode in episodes] == AWKWARD
    assert [episode.calls[0].observation[:99] for episode in episodes] == [text[:99] for text in AWKWARD]
    assert {episode.scores["correct"] for episode in episodes} == {0}


def test_a_long_run_keeps_only_its_latest_episodes_in_memory(tmp_path):
    queue = scripted_queue(tmp_path, a=in_turn("Final Answer: x"))
    [job] = finish(queue, plans(split="generated", limit=400, shots=0))
    assert (job.progress.finished, len(job.progress.recent), len(job.progress.events_after(0)), job.progress.live) == (
        400,
        64,
        256,
        {},
    )


def test_queued_runs_outlive_stop_and_are_all_resumed(tmp_path):
    release = threading.Event()
    queue = scripted_queue(tmp_path, a=lambda messages: release.wait(60) and RIGHT(messages))
    jobs = queue.submit(plans(shots=[0, 1, 2, 3]))
    wait_for(lambda: jobs[0].status == "running")
    queue.stop(jobs[2:3])
    assert [job.status for job in jobs] == ["running", "queued", "stopped", "queued"]
    queue.close()
    release.set()
    runs, _ = Results(tmp_path).scan()
    assert ([run.status for run in runs], len(build_board(runs).rows)) == (["incomplete"] * 4, 1)
    again, refusals = plan_resuming_all(runs)
    finish(scripted_queue(tmp_path, a=RIGHT), again)
    runs, _ = Results(tmp_path).scan()
    assert ({run.id for run in runs if run.metrics["correct"] == 1}, refusals) == ({job.folder.id for job in jobs}, [])
    assert len(build_board(runs).ranked) == 4


def test_runs_outlive_a_dead_server_but_a_mistyped_model_leaves_nothing(tmp_path):
    def load(preset, *_):
        raise ModelError("The server is down.") if preset.model == "org/a" else InputError("There is no such model.")

    finish(RunQueue(Results(tmp_path), ModelHolder(load)), plans(["org/a", "org/typo"], shots=[0, 1]))
    assert [(run.info.entrant.model, run.error) for run in Results(tmp_path).scan()[0]] == [
        ("org/a", "The server is down.")
    ] * 2


def test_runs_outlive_a_server_that_starts_to_refuse_everything(tmp_path, server):
    def gone(body):
        return (404, {"error": {"message": "The tunnel is offline."}}) if server.requests else None

    server.refuses = gone
    finish(RunQueue(Results(tmp_path)), plans(["a", "b"], endpoint=server.url, concurrency=1))
    server.refuses = lambda body: None
    again = finish(RunQueue(Results(tmp_path)), plan_resuming_all(Results(tmp_path).scan()[0])[0])
    assert [(job.preset.model, job.status) for job in again] == [("a", "complete"), ("b", "complete")]
