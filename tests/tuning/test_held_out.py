"""Nothing learns from the held-out cases, and what is handed over is what was played on them."""

import json
import re
import shutil

from tests.support import play, position, scripted_queue
from tests.tuning.doubling import DOUBLING, doubler, episodes_asked, examples_in, is_react, outcome_of
from toolboard.analysis.query import Query
from toolboard.errors import ModelError
from toolboard.sharing.sft import export_sft
from toolboard.tuning.journal import find_tuning
from toolboard.tuning.tuner import Tuner


def with_few_cases(tmp_path, count):
    (task := tmp_path / "few.py").write_text(DOUBLING.replace("3000", str(count)))
    return str(task)


def test_no_held_out_question_is_trained_on_in_other_words_or_once_its_run_is_gone(tune, tmp_path, doubling):
    rows = "".join(f"Double {n}{end},{2 * n}\n" for n in range(100, 124) for end in (".", "!"))
    (file := tmp_path / "cases.csv").write_text(f"question,answer\n{rows}")
    script = doubler(lambda messages: True)
    play(tmp_path / "results", script, doubling, cases=str(file))
    tuner = tune(script, {"budget": 40}, cases=str(file))
    results, held_out = tuner.queue.results, {case.question[:-1] for case in tuner.plan.split.held_out}

    def trained_on(**asked):
        export_sft(results.scan()[0], out := tmp_path / "sft.jsonl", Query(), **asked)
        return {json.loads(line)["messages"][1]["content"][:-1] for line in out.read_text().splitlines()}

    everything = trained_on(held_out=True)
    assert (len(everything), len(held_out), trained_on()) == (24, 10, everything - held_out)
    results.delete(outcome_of(tuner).baseline)
    assert trained_on() == everything - held_out


def test_the_probe_asks_no_held_out_question_and_only_what_it_played_is_counted(tune, tmp_path):
    script = doubler(lambda messages: not is_react(messages))
    tuner = tune(script, {"budget": 60}, task=with_few_cases(tmp_path, 30), strategy="auto", shots=0)
    outcome, held_out = outcome_of(tuner), [case.question for case in tuner.plan.split.held_out]
    asked = [position(each)[0] for each in episodes_asked(tuner.queue)]
    assert outcome.best == outcome.baseline and outcome.episodes == len(asked)
    assert sorted(each for each in asked if each in held_out) == sorted(held_out)


def test_the_prompt_has_the_usual_examples_though_some_cases_were_shown_others(tune, tmp_path):
    tuner = tune(doubler(is_react), {"budget": 40}, task=with_few_cases(tmp_path, 24), seed=1, concurrency=1)
    usual = [case.question for case in tuner.plan.first.task.worked_examples(3)]
    assert not outcome_of(tuner).notes and any(case.question in usual for case in tuner.plan.split.held_out)
    for name in ("prompt.txt", "prompt.json"):
        assert re.findall(r"Double \d+\.", (tuner.folder.path / name).read_text()) == usual


def test_it_says_where_the_prompt_holds_one_case_s_own_turns(tune, tmp_path):
    def chat(n):
        return [{"role": role, "content": f"I am {n}."} for role in ("user", "assistant", "user")]

    rows = (json.dumps({"messages": chat(n), "answer": n}) + "\n" for n in range(20))
    (file := tmp_path / "chats.jsonl").write_text("".join(rows))
    [note] = outcome_of(tune(lambda messages: "-1", {"budget": 40}, task="qa", cases=str(file))).notes
    assert "one case's own earlier turns" in note


def test_a_file_of_examples_is_tried_though_the_baseline_shows_none(tune, tmp_path):
    (file := tmp_path / "mine.csv").write_text("question,answer\nDouble 9999.,19998\n")
    script = doubler(lambda messages: "Double 9999." in examples_in(messages))
    outcome = outcome_of(tune(script, {"budget": 40}, shots=0, examples=str(file)))
    assert outcome.improved and f"--examples {file}" in outcome.command


def test_a_tuning_goes_on_after_its_results_folder_has_moved(tune, tmp_path):
    (file := tmp_path / "cases.csv").write_text("question,answer\n" + "".join(f"Say {n}.,{n}\n" for n in range(24)))
    left = [12]

    def script(messages):
        left[0] -= 1
        if left[0] < 0:
            raise ModelError("gone")
        return messages[-1]["content"][4:-1] if len(messages) > 2 else "no"

    tuner = tune(script, {"budget": 40}, task="qa", cases=str(file), concurrency=1)
    assert tuner.status == "failed"
    left[0] = 1000
    queue = scripted_queue(shutil.move(tmp_path / "results", tmp_path / "moved"), scripted=script)
    again = Tuner.resume(find_tuning(queue.results, tuner.folder.id), queue)
    assert again.done.wait(60) and outcome_of(again).improved
    assert f"--examples {again.folder.path}" in outcome_of(again).command
