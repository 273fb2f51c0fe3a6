"""`--strategy auto`."""

import threading
from dataclasses import replace

import pytest

from tests.support import ScriptedModel, action, finish, in_turn, position, scripted_queue, tool_call, wait_for
from toolboard import Case, Task, ToolCall
from toolboard.errors import ModelError
from toolboard.llm.adaptation import Adaptations
from toolboard.planning.follow_ups import plan_follow_up
from toolboard.planning.rematches import plan_rematch
from toolboard.planning.resuming import plan_extension, plan_resume
from toolboard.planning.settings import options_of
from toolboard.planning.sweeps import plan_sweep
from toolboard.runs.choosing import PROBE_CASES, probe_cases


def echo(text: str) -> str:
    """Say a text again."""
    return text


def echoing(text):
    return Case(question=text, reference=text, solution=[ToolCall(name="echo", arguments={"text": text})])


FIXED = Task(name="fixed", tools=[echo], cases=[echoing("one")])
DRAWN = replace(FIXED, name="drawn", generate=lambda draw: echoing(f"word{draw.rng.randrange(10**6)}"))
PLAIN = Task(name="plain", cases=[Case(question="one", reference="one")])


def in_react(messages):
    return "Final Answer: the answer" in messages[0]["content"]


def good_at(*strategies, otherwise=lambda: "no idea"):
    def script(messages):
        (question, step), react = position(messages), in_react(messages)
        if ("react" if react else "native") not in strategies:
            return otherwise()
        return "Final Answer: " * react + question if step else (action if react else tool_call)("echo", text=question)

    return script


def refuse():
    raise ModelError("The server takes no such request.")


def auto(queue, task, **options):
    jobs = finish(queue, plan_sweep({"model": "org/m", "task": task, "strategy": "auto", **options}))
    return [queue.results.find(job.folder.id) for job in jobs]


def questions(queue):
    return {position(request.messages)[0] for model in queue.loads for request in model.requests}


@pytest.mark.parametrize(
    ("script", "strategy", "why"),
    [
        (good_at("react"), "react", "native solved 0 and react 8"),
        (good_at("native"), "native", "solved all 8 development cases of drawn"),
        (good_at(), "react", "native made a working call in 0"),
        (in_turn(tool_call("echo", text="x"), "no idea"), "native", "native made a working call in 8"),
        (good_at("react", otherwise=refuse), "react", "could be played under native"),
    ],
)
def test_the_probe_decides_and_the_run_is_the_one_that_choosing_by_hand_gives(tmp_path, script, strategy, why):
    queue = scripted_queue(tmp_path, m=script)
    [run], [by_hand] = auto(queue, DRAWN), auto(queue, DRAWN, strategy=strategy)
    assert (run.entrant_id, run.info.settings, run.metrics) == (
        by_hand.entrant_id,
        by_hand.info.settings,
        by_hand.metrics,
    )
    assert (run.info.entrant.strategy, by_hand.info.choice, len(run.episodes())) == (strategy, None, 1)
    assert any(f"Strategy auto chose {strategy}: " in note and why in note for note in run.report()["notes"])


def test_the_probe_asks_nothing_that_is_scored():
    task = replace(DRAWN, generate=lambda draw: echoing(draw.rng.choice(["one", *"abcdefghij"])))
    [plan] = plan_sweep({"model": "org/m", "task": task, "strategy": "auto", "split": "generated", "limit": 6})
    left = set("abcdefghij") - {case.question for case in plan.cases.cases}
    assert {case.question for case in probe_cases(plan)} == left


def test_the_template_decides_where_it_takes_no_tools_or_there_are_no_development_cases(tmp_path, monkeypatch):
    queue = scripted_queue(tmp_path, m=good_at("react"))
    [fixed] = auto(queue, FIXED)
    monkeypatch.setattr(ScriptedModel, "prepare", lambda _, uses_tools: Adaptations(describe_tools=uses_tools).notes())
    [drawn] = auto(queue, DRAWN, max_tokens=99)
    assert [(run.info.choice.strategy, run.info.choice.basis) for run in (fixed, drawn)] == [
        ("native", "template"),
        ("react", "template"),
    ]
    assert questions(queue) == {"one"}


def test_all_tasks_keep_one_choice_which_is_probed_once(tmp_path):
    queue = scripted_queue(tmp_path, m=good_at("react"))
    runs = auto(queue, [PLAIN, FIXED, DRAWN])
    later = scripted_queue(tmp_path, m=good_at("native"))
    runs += auto(later, replace(DRAWN, name="other"))
    assert len({run.entrant_id for run in runs}) == 1
    assert [run.info.choice.kept for run in runs] == [True, True, False, True]
    assert (len(questions(queue)), questions(later)) == (PROBE_CASES + 1, {"one"})
    assert auto(later, DRAWN, shots=0)[0].info.entrant.strategy == "native"


def test_a_run_with_no_tools_joins_the_row_that_is_chosen_later(tmp_path):
    queue = scripted_queue(tmp_path, m=good_at("native"))
    [plain] = auto(queue, PLAIN)
    assert (plain.info.entrant.strategy, questions(queue)) == ("react", {"one"})
    auto(queue, DRAWN)
    assert [run.info.entrant.strategy for run in queue.results.scan()[0]] == ["native", "native"]


def test_a_run_with_no_tools_follows_no_choice_that_is_not_kept_and_its_follow_up_stays_with_it(tmp_path):
    queue = scripted_queue(tmp_path, m=good_at("native"))
    [plain] = auto(queue, PLAIN)
    [plan] = plan_sweep({"model": "org/m", "task": DRAWN, "strategy": "auto"})
    finish(queue, [replace(plan, by_visitor=True)])
    assert queue.results.find(plain.id).entrant_id == plain.entrant_id
    (tmp_path / "notes.txt").write_text("One.")
    (tmp_path / "cases.csv").write_text("question,answer\none,one\n")
    files = {"cases": tmp_path / "cases.csv", "documents": tmp_path / "notes.txt"}
    [read] = auto(queue, "qa", retrieval="long-context", **files)
    [drawn] = auto(queue, DRAWN)
    [job] = finish(queue, [plan_follow_up(queue.results.find(read.id), {"retrieval": "closed-book"})])
    assert queue.results.find(job.folder.id).entrant_id == drawn.entrant_id


def test_a_probe_that_met_a_dead_server_and_a_visitor_s_choice_are_not_kept(tmp_path):
    auto(scripted_queue(tmp_path, m=good_at(otherwise=refuse)), DRAWN)
    [plan] = plan_sweep({"model": "org/m", "task": DRAWN, "strategy": "auto"})
    finish(scripted_queue(tmp_path, m=good_at("react")), [replace(plan, by_visitor=True)])
    assert auto(scripted_queue(tmp_path, m=good_at("native")), DRAWN)[0].info.entrant.strategy == "native"


def test_stop_ends_a_probe_and_what_goes_on_keeps_the_choice(tmp_path):
    gate, script = threading.Event(), in_turn(tool_call("pi"), "1")
    queue = scripted_queue(tmp_path, m=lambda messages: gate.wait(60) and script(messages), other=script)
    [job] = queue.submit(plan_sweep({"model": "org/m", "task": "multiverse-math", "strategy": "auto", "limit": 1}))
    wait_for(lambda: "trying native" in job.message)
    queue.stop()
    gate.set()
    wait_for(job.done.is_set)
    stopped = queue.results.find(job.folder.id)
    assert (job.status, stopped.info.began, stopped.info.settings.strategy) == ("stopped", False, "auto")

    finish(queue, [plan_resume(stopped)])
    finish(queue, [plan_extension(queue.results.find(stopped.id), 2)])
    run, [rival] = queue.results.find(stopped.id), auto(queue, "multiverse-math", model="org/other", limit=2)
    assert (run.status, run.case_count, options_of(run.info.settings)["strategy"]) == ("complete", 2, "native")
    assert next(plan.describe().entrant for plan in plan_rematch([run, rival], 2, [])) == run.info.entrant


def test_it_leaves_a_user_s_own_agent_target_or_log_alone(tmp_path):
    (log := tmp_path / "log.csv").write_text("question,reference,output\nq,a,a\n")
    for options in ({"model": "org/m", "task": FIXED, "agent": echo}, {"target": echo, "task": PLAIN}, {"cases": log}):
        assert plan_sweep({**options, "strategy": "auto"})[0].settings == plan_sweep(options)[0].settings
