import json
import random
import re
import shlex
import threading
from dataclasses import replace

import pytest

import toolboard
from tests.support import ScriptedModel, position, scripted_queue, start_cli, wait_for
from tests.tuning.doubling import doubler, episodes_asked, examples_in, is_react, number_in, outcome_of
from toolboard.analysis.case_sets import case_groups
from toolboard.errors import InputError, ModelError
from toolboard.llm.chat import ModelInfo
from toolboard.llm.holder import ModelHolder
from toolboard.planning.resuming import plan_extension
from toolboard.rag import retriever
from toolboard.rag.retriever import Retriever
from toolboard.records import Passage
from toolboard.runs.queue import RunQueue
from toolboard.store.results import Results
from toolboard.tuning.plan import Aim, plan_tuning
from toolboard.tuning.tuner import Tuner

needs_native_and_examples = doubler(lambda messages: not is_react(messages) and bool(examples_in(messages)))


def test_it_finds_a_real_gain_within_the_budget_and_only_the_two_held_out_runs_are_on_the_board(tune):
    tuner = tune(needs_native_and_examples, shots=0)
    outcome, queue = outcome_of(tuner), tuner.queue
    assert (outcome.improved, outcome.difference, outcome.winner) == (True, 1, "native, 3 examples")
    assert outcome.p_value == pytest.approx(2 / 2**24) and outcome.cases == 24
    asked = episodes_asked(queue)
    assert 100 < len(asked) == outcome.episodes <= 120
    assert len(queue.loads) == 1
    runs, problems = queue.results.scan()
    assert {run.id for run in runs} == {outcome.best, outcome.baseline} and not problems
    assert all(run.info.held_out and run.complete for run in runs)
    assert [group.label for group in case_groups(runs)["doubling"]] == ["generated, seed 1000000, held out, 24 cases"]
    held_out = [case.question for case in runs[0].folder.cases()]
    assert sorted(question for each in asked if (question := position(each)[0]) in held_out) == sorted(held_out * 2)
    with pytest.raises(InputError, match="held-out test"):
        plan_extension(runs[0], 100)


def test_auto_chooses_the_baseline_s_strategy_once_and_within_the_budget(tune):
    tuner = tune(needs_native_and_examples, {"budget": 70}, shots=0, strategy="auto")
    outcome = outcome_of(tuner)
    assert outcome.improved and len(episodes_asked(tuner.queue)) == outcome.episodes <= 70
    assert (
        tuner.queue.results.find(outcome.baseline).info.entrant.strategy == "react"
        and "strategy auto" not in outcome.command
    )


def test_trials_of_a_case_count_against_the_budget(tune):
    tuner = tune(needs_native_and_examples, shots=0, trials=3, aim={"budget": 130})
    assert len(episodes_asked(tuner.queue)) == outcome_of(tuner).episodes <= 130


def test_where_nothing_beats_the_baseline_it_is_the_winner_and_plays_the_held_out_cases_once(tune):
    outcome = outcome_of(tune(doubler(lambda messages: True), aim={"budget": 60}))
    assert (outcome.best, outcome.difference, outcome.p_value, outcome.improved) == (outcome.baseline, 0, 1, False)
    assert "keep them" in outcome.verdict


def test_its_own_solved_episodes_become_examples_whose_cases_no_candidate_is_ranked_on(tune, tmp_path):
    task = tmp_path / "bare.py"
    rows = ", ".join(f"Case(question='Double {n}.', reference={2 * n})" for n in range(101, 201))
    task.write_text((tmp_path / "doubling.py").read_text().replace("generate=generate", f"cases=[{rows}]"))
    script = doubler(lambda messages: is_react(messages) and (examples_in(messages) or number_in(messages) % 2))
    tuner = tune(script, task=str(task), aim={"budget": 200})
    outcome, split = outcome_of(tuner), tuner.plan.split
    assert outcome.improved and "its own examples" in outcome.winner
    shown = {question for each in episodes_asked(tuner.queue) for question in examples_in(each)}
    assert shown and shown <= {case.question for case in split.lessons}
    assert shown.isdisjoint(case.question for case in (*split.development, *split.held_out))
    example = json.loads((tuner.folder.path / "own-examples.jsonl").read_text().splitlines()[0])
    assert example["thoughts"] == ["next.", "That is it."] and example["solution"][0]["name"] == "double"


def test_the_command_and_the_file_give_the_winner_again_and_the_prompt_is_the_one_that_it_got(cli, server, tmp_path):
    rows = "".join(f'"Is {n} even?","{"E" if n % 2 == 0 else "O"}; {{x}}"\n' for n in range(60))
    (tmp_path / "it's odd.csv").write_text(f"question,answer\n{rows}")

    def script(messages):
        n = int(messages[-1]["content"].split()[1])
        return f"{'E' if n % 2 == 0 else 'O'}; {{x}}" if len(messages) > 2 else "maybe"

    server.script = script
    line = f"tune -m served --endpoint {server.url} --budget 100 --grader rules --temperature 0.5 --json --cases"
    ended = cli(line, "it's odd.csv", "--system-text", 'Say "E" or $O.\nNo more.')
    outcome = ended.rows[-1]
    assert ended.status == 0 and outcome["difference"] == 1 and outcome["p_value"] < 0.05
    assert "examples from the cases" in outcome["winner"] and "of 5 development cases" in ended.err
    best, sent = toolboard.load(outcome["best"]), server.requests[-1]
    by_command = toolboard.load(cli("", *shlex.split(outcome["command"])[1:], "--json").rows[0]["run_id"])
    by_file = toolboard.run(**json.loads((tmp_path / outcome["file"]).read_text()))
    assert best.info.entrant == by_command.info.entrant == by_file.info.entrant
    assert best.info.entrant != toolboard.load(outcome["baseline"]).info.entrant
    prompt = tmp_path / outcome["prompt"]
    messages = [*sent["messages"][:-1], {"role": "user", "content": "{question}"}]
    assert json.loads(prompt.with_suffix(".json").read_text())["messages"] == messages
    assert [json.loads(each) for each in prompt.read_text().splitlines()] == messages
    assert cli(f"tune --resume {outcome['tuning']} --json").rows == [outcome]


def test_a_second_tuning_on_the_same_held_out_cases_says_that_it_weakens_the_p_value(tune):
    first, second, other = (
        tune(needs_native_and_examples, shots=0, aim={"budget": budget}, seed=seed)
        for budget, seed in ((40, 0), (50, 0), (40, 1))
    )
    assert not outcome_of(first).notes and not outcome_of(other).notes
    assert "weakens the p-value" in second.notes[-1] and "under 0.025" in outcome_of(second).notes[0]


def test_unscored_episodes_count_neither_in_the_search_nor_in_the_result(tune):
    """Native is always right, where it is scored. Were its faults taken for wrong answers, it would lose to react."""
    held_out = set()

    def is_right(messages):
        n = number_in(messages)
        if not is_react(messages) and (n % 8 == 0 if n in held_out else n % 5 < 2):
            raise ModelError("a hiccup")
        return not is_react(messages) or n % 4 != 1

    begun = threading.Event()
    tuner = tune(doubler(lambda messages: begun.wait() and is_right(messages)), aim={"budget": 200}, wait=False)
    held_out |= {case.reference // 2 for case in tuner.plan.split.held_out}
    begun.set()
    assert tuner.done.wait(120)
    outcome, scored = outcome_of(tuner), [n for n in held_out if n % 8]
    assert outcome.winner.startswith("native") and outcome.best_score == 1 and outcome.cases == len(scored) < 40
    assert outcome.difference == pytest.approx(sum(n % 4 == 1 for n in scored) / len(scored))
    assert any("could not be scored" in note for note in outcome.notes)
    at_worst = (len(scored) - sum(n % 4 != 1 for n in held_out)) / len(held_out)
    assert f"they would make the difference {100 * at_worst:+.0f} points" in outcome.notes[-1]


def test_a_candidate_that_the_model_cannot_take_is_dropped_but_a_dead_model_stops_the_tuning(tune):
    alive, script = [60], doubler(examples_in)

    def faulty(messages):
        alive[0] -= 1
        if alive[0] < 0 or (number_in(messages) and not is_react(messages)):
            raise ModelError("no answer")
        return script(messages)

    tuner = tune(faulty, shots=0)
    assert tuner.status == "failed" and "no answer" in str(tuner.error) and not tuner.folder.read().tests
    alive[0] = 10_000
    again = tune(faulty, shots=0)
    assert again.folder == tuner.folder and outcome_of(again).winner == "3 examples"
    trials = again.folder.read().trials.values()
    assert all(bool(trial.fault) == ("native" in trial.candidate.label) for trial in trials)


@pytest.mark.parametrize("stop_after", [12, 55])
def test_a_stopped_tuning_goes_on_to_the_same_result_and_plays_nothing_again(tune, tmp_path, stop_after):
    def is_right(messages):
        return random.Random(repr(messages)).random() < (0.3 if is_react(messages) else 0.7)

    begun, reached, go = [], threading.Event(), threading.Event()

    def held(messages):
        begun.append(1)
        if len(begun) > stop_after:
            reached.set()
            go.wait(60)
        return is_right(messages)

    tuner = tune(doubler(held), {"budget": 60}, wait=False, concurrency=1)
    assert reached.wait(60)
    with pytest.raises(InputError, match="running already"):
        Tuner.resume(tuner.folder, tuner.queue)
    tuner.stop()
    assert tuner.done.wait(60) and tuner.status == "stopped"
    go.set()
    queue = scripted_queue(tmp_path / "results", scripted=doubler(is_right))
    resumed = Tuner.resume(tuner.folder, queue)
    assert resumed.done.wait(60)
    outcome, whole = outcome_of(resumed), outcome_of(tune(doubler(is_right), {"budget": 60}))
    assert len(episodes_asked(queue)) == outcome.episodes - stop_after
    assert (outcome.winner, outcome.difference, outcome.episodes) == (whole.winner, whole.difference, whole.episodes)


@pytest.mark.slow
def test_after_a_kill_the_same_command_goes_on(cli, server, doubling):
    reached, go = threading.Event(), threading.Event()

    def held(messages):
        if len(server.requests) > 15:
            reached.set()
            go.wait(60)
        return doubler(examples_in)(messages) if is_react(messages) else "0"

    server.script = held
    line = f"tune -m served --endpoint {server.url} -t {doubling} --shots 0 --budget 40 --concurrency 1 --json"
    with start_cli(*line.split()) as process:
        assert reached.wait(120)
        process.kill()
        tuning = process.stderr.readline().split()[1].rstrip(".")
    go.set()
    outcome = cli(line).rows[-1]
    assert (outcome["tuning"], outcome["winner"], outcome["difference"]) == (tuning, "3 examples", 1)
    begun = sum(not position(each["messages"])[1] for each in server.requests)
    assert begun == outcome["episodes"] + 1  # the one that was cut short


def test_a_tuning_does_not_go_on_with_another_task_or_model(tune, tmp_path, doubling):
    def dying(messages):
        if examples_in(messages) or not number_in(messages):
            raise ModelError("gone")
        return "Final Answer: 0"

    tuner = tune(dying, shots=0)
    other = ScriptedModel(needs_native_and_examples, ModelInfo("org/scripted", "scripted", "test", 4, revision="new"))
    again = Tuner.resume(tuner.folder, RunQueue(tuner.queue.results, ModelHolder(lambda *_: other)))
    assert again.done.wait(60) and "has changed" in str(again.error) and not again.folder.read().outcome
    (tmp_path / "doubling.py").write_text((tmp_path / "doubling.py").read_text().replace("the number", "it"))
    with pytest.raises(InputError, match="have changed since tuning"):
        Tuner.resume(tuner.folder, tuner.queue)


def test_a_llama_server_lasts_for_the_whole_tuning_and_ends_with_it(tmp_path, doubling):
    loads, closed = [], []
    model = ScriptedModel(needs_native_and_examples)
    model.info, model.close = replace(model.info, quantisation="Q8_0"), lambda: closed.append(1)
    queue = RunQueue(Results(tmp_path / "results"), ModelHolder(lambda *_: loads.append(1) or model), linger=600)
    tuner = Tuner.start(plan_tuning({"model": "org/scripted", "task": doubling}, Aim(budget=40)), queue)
    assert tuner.done.wait(60) and outcome_of(tuner)
    wait_for(lambda: closed)
    assert loads == closed == [1]


def test_an_evaluator_s_score_can_be_the_aim(tune, tmp_path):
    (tmp_path / "checks.py").write_text("def used_a_tool(outputs):\n    return outputs['answer'] != '0'\n")
    options = {"shots": 0, "evaluators": [f"{tmp_path / 'checks.py'}:used_a_tool"]}
    outcome = outcome_of(tune(needs_native_and_examples, aim={"budget": 40, "metric": "used_a_tool"}, **options))
    assert (outcome.metric, outcome.improved) == ("used_a_tool", True)
    assert "choose from correct" in str(tune(needs_native_and_examples, aim={"metric": "typo"}, **options).error)


def test_a_judge_s_score_can_be_the_aim_and_otherwise_it_sees_only_the_held_out_runs(tune):
    def judge(messages):
        parts = dict(re.findall(r"<(\w+)-\w{6}>\n(.*?)\n</", messages[-1]["content"], re.DOTALL))
        return "yes" if parts["reference"] in parts["answer"] else "no"

    for metric in ("judge_correct", "correct"):
        tuner = tune(needs_native_and_examples, {"budget": 40, "metric": metric}, judge, shots=0, judge="org/mirror")
        outcome, trials = outcome_of(tuner), Results(tuner.folder.path / "trials").scan()[0]
        assert outcome.difference == tuner.queue.results.find(outcome.best).metrics["judge_correct"] == 1
        assert {"judge_correct" in run.metrics for run in trials} == {metric == "judge_correct"}


def test_retrieval_settings_are_searched_and_the_prompt_has_a_place_for_the_passages(tune, tmp_path, monkeypatch):
    def first_passages(corpus, settings, report):
        return Retriever(
            settings, lambda question: [Passage(text=f"{n}", source="rooms.md") for n in range(settings.k)], []
        )

    monkeypatch.setattr(retriever, "_open", first_passages)
    (tmp_path / "rooms.md").write_text("Room 1 has 101 seats.")
    (tmp_path / "rooms.csv").write_text("question,answer\n" + "".join(f"Seats in {n}?,{n + 100}\n" for n in range(24)))

    def script(messages):
        documents, _, question = messages[-1]["content"].rpartition("Question: Seats in ")
        return str(int(question[:-1]) + 100) if documents.count("[rooms.md]") > 3 else "0"

    files = {"task": "qa", "cases": tmp_path / "rooms.csv", "documents": tmp_path / "rooms.md"}
    tuner = tune(script, {"budget": 80}, **files)
    outcome = outcome_of(tuner)
    assert (outcome.winner, outcome.improved) == ("passages 6", True) and outcome.command.endswith("--k 6")
    assert (tuner.folder.path / "prompt.txt").read_text().endswith("Documents:\n\n{passages}\n\nQuestion: {question}")
