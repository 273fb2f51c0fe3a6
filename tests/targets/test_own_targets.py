"""A user's function, chain, service or log as the entrant."""

import asyncio
import json
import re
import runpy
import threading

import pytest
from langchain_core.documents import Document
from langchain_core.language_models import FakeListChatModel
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda, RunnablePassthrough
from pydantic import BaseModel

import toolboard
from tests.server import Loopback
from tests.support import ROOT, finish, free_port, scripted_queue, wait_for
from toolboard import InputError, evaluate
from toolboard.analysis.board import build_board
from toolboard.analysis.case_sets import case_groups
from toolboard.analysis.comparison import compare
from toolboard.planning.sweeps import plan_sweep
from toolboard.store.results import Results
from toolboard.targets import service
from toolboard.views.transcript import transcript

SUMS = [{"inputs": {"question": f"What is {n} + {n}?"}, "outputs": {"answer": str(2 * n)}} for n in range(11, 15)]
CSV = "question,answer\n" + "".join(f"{row['inputs']['question']},{row['outputs']['answer']}\n" for row in SUMS)


def doubled(question):
    return str(2 * int(re.search(r"\d+", question)[0]))


@pytest.fixture(autouse=True)
def _results(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLBOARD_RESULTS", str(tmp_path / "results"))


class Service(Loopback):
    def __init__(self, reply):
        self.reply, self.requests = reply, []

    def answer(self, request):
        self.requests.append((json.loads(request.body), request.headers.get("Authorization")))
        return self.reply(self.requests[-1][0])


def test_the_example_in_the_manual_runs(capsys):
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/own-targets.md").read_text(), re.DOTALL)[1], {})
    [run], _ = Results().scan()
    assert (run.metrics["correct"], run.metrics["cites"], run.info.entrant.name) == (0.5, 1, "v1")
    assert "feedback.cites" in capsys.readouterr().out


def test_a_langsmith_tutorial_runs_with_any_keys_and_its_evaluator_keeps_its_name():
    def classify(inputs: dict) -> dict:
        assert inputs.keys() == {"text", "lang"}
        return {"class": "1" if "bad" in inputs["text"] else "0", "docs": [Document("seen")]}

    def correct(outputs: dict, reference_outputs: dict) -> bool:
        return outputs["class"] == reference_outputs["label"] and outputs["docs"][0].page_content == "seen"

    def share_flagged(outputs: list) -> float:
        return sum(each["class"] == "1" for each in outputs) / len(outputs)

    rows = (("bad", "1"), ("kind", "0"), ("rude", "1"), ("nice", "0"))
    data = [{"inputs": {"text": text, "lang": "en"}, "outputs": {"label": label}} for text, label in rows]
    done = evaluate(
        classify, data=data, evaluators=[correct], summary_evaluators=[share_flagged], experiment_prefix="first"
    )
    frame = done.to_pandas()
    assert list(frame["feedback.correct"]) == [1, 1, 0, 1]
    assert (list(frame["inputs.text"]), list(frame["reference.label"])) == tuple(map(list, zip(*rows, strict=True)))
    assert (frame["outputs.class"][0], done.experiment_name, len(done)) == ("1", "first", 4)
    assert (done.metrics["correct (built-in)"], done.report()["summary_scores"]) == (0.75, {"share_flagged": 0.25})
    assert [row["example"].inputs["text"] for row in done] == [text for text, _ in rows]


def test_sync_async_streaming_and_chains_all_work():
    loops = set()

    async def waits(inputs):
        loops.add(asyncio.get_running_loop())
        return {"answer": doubled(inputs["question"])}

    def streams(inputs):
        yield from doubled(inputs["question"])

    def from_text(question: str):
        return doubled(question)

    replies = FakeListChatModel(responses=[row["outputs"]["answer"] for row in SUMS])
    prompt = ChatPromptTemplate.from_template("{question}")
    chains = [prompt | replies, {"question": RunnablePassthrough()} | prompt | replies | StrOutputParser()]
    for target in (waits, streams, from_text, RunnableLambda(waits), RunnableLambda(from_text), *chains):
        assert evaluate(target, data=SUMS).metrics == {"correct": 1}, target
    assert len(loops) == 1


def test_an_exception_fails_its_case_and_is_shown_with_its_traceback():
    def fragile(inputs):
        return doubled(inputs["question"]) if "12" not in inputs["question"] else {}["<missing>"]

    done = evaluate(fragile, data=SUMS)
    failed = done.episodes()[1]
    assert (done.status, done.metrics["correct"], failed.failure) == ("complete", 0.75, "raised")
    assert failed.error == "KeyError: '<missing>'"
    assert re.search(r"Traceback.*in fragile.*&lt;missing&gt;", transcript(failed), re.DOTALL)
    assert "function.py" not in failed.traceback


def test_the_answer_is_never_looked_for_in_what_came_with_it():
    def wrong(inputs):
        return {"answer": "0", "context": [doubled(inputs["question"])]}

    def unnamed(inputs):
        return {"guess": "0", "notes": doubled(inputs["question"])}

    assert evaluate(wrong, data=SUMS).metrics == {"correct": 0}
    done = evaluate(unnamed, data=SUMS)
    assert (done.metrics, "no key called `answer`" in done.info.notes[0]) == ({}, True)


def test_reasoning_is_not_graded_in_a_function_s_answer_or_a_log_s(tmp_path):
    (log := tmp_path / "log.csv").write_text("question,reference,output\nq,7,<think>7</think>8\nr,7,<think>8</think>7")
    assert [each.scores["correct"] for each in toolboard.run(None, "qa", cases=log).episodes()] == [0, 1]
    assert evaluate(lambda inputs: f"<think>{doubled(inputs['question'])}", data=SUMS).metrics["correct"] == 0


def test_a_target_is_versioned_by_the_code_that_it_uses(tmp_path):
    (cases := tmp_path / "cases.csv").write_text(CSV)

    def entrant(factor, other=""):
        (tmp_path / "sums.py").write_text(f"FACTOR = {factor}\n")
        code = f"from sums import FACTOR\ndef app(inputs):\n    return FACTOR * int(inputs['question'][8:10])\n{other}"
        (tmp_path / "app.py").write_text(code)
        done = evaluate(f"{tmp_path}/app.py:app", data=cases)
        return done.entrant_id, done.metrics["correct"]

    first, edited = entrant(2), entrant(3)
    assert first == entrant(2, "# a note\ndef unused(): ...")
    assert (first[1], edited[1], first[0] == edited[0]) == (1, 0, False)


def test_what_a_function_or_a_chain_was_made_with_is_part_of_its_version():
    def make(factor):
        calls = []
        return lambda inputs: calls.append(1) or factor

    def chain(text):
        return ChatPromptTemplate.from_template(text) | RunnableLambda(str)

    again = make(1)
    ids = [
        evaluate(each, data=SUMS[:1]).entrant_id for each in (again, again, make(2), chain("a"), chain("a"), chain("b"))
    ]
    assert [ids.index(each) for each in ids] == [0, 0, 2, 3, 3, 5]


def test_a_stopped_target_is_resumed_unless_it_has_changed(tmp_path):
    asked, release = [], threading.Event()

    def slow(inputs):
        asked.append(inputs["question"])
        if len(asked) == 3:
            release.wait(30)
        return doubled(inputs["question"])

    queue = scripted_queue(tmp_path / "results")
    [job] = queue.submit(plan_sweep({"target": slow, "cases": SUMS}))
    wait_for(lambda: len(asked) == 3 and job.progress.finished == 2)
    queue.stop()
    wait_for(job.done.is_set)
    release.set()
    with pytest.raises(InputError, match=r"resume\(..., target="):
        toolboard.resume(job.folder.id)
    with pytest.raises(InputError, match="has changed"):
        toolboard.resume(job.folder.id, target=lambda inputs: "1")
    assert (toolboard.resume(job.folder.id, target=slow).metrics["correct"], len(asked)) == (1, 5)


def test_a_function_and_a_model_are_ranked_together_on_one_file(tmp_path, cli):
    (tmp_path / "cases.csv").write_text(CSV)
    (tmp_path / "app.py").write_text("def app(inputs):\n    return {'answer': 22}")
    queue = scripted_queue(tmp_path / "results", m=lambda messages: doubled(messages[-1]["content"]))
    finish(queue, plan_sweep({"model": "org/m", "cases": "cases.csv"}))
    assert cli("run --target app.py:app --name v2 --cases cases.csv").status == 0
    runs, _ = Results().scan()
    assert [(row.badge.label, row.overall.value) for row in build_board(runs).ranked] == [("m", 1), ("v2", 0.25)]
    assert compare(*runs).gap.value == -0.75


def test_a_service_gets_the_question_and_its_error_fails_the_case(monkeypatch):
    monkeypatch.setenv("TOOLBOARD_TARGET_KEY", "open-sesame")

    def reply(body):
        if "12" in body["question"]:
            return 500, b"broken by open-sesame"
        return 200, {"answer": doubled(body["question"]), "cost": 3}

    with Service(reply) as running:
        done = evaluate(f"{running.url}/ask", data=SUMS, evaluators=[lambda outputs: outputs.get("cost", 0)])
    question = SUMS[0]["inputs"]["question"]
    sent = {"question": question, "messages": [{"role": "user", "content": question}]}
    assert (sent, "Bearer open-sesame") in running.requests
    assert (done.status, done.metrics) == ("complete", {"correct": 0.75, "<lambda>": 2.25})
    assert done.episodes()[1].traceback == "broken by [key]"


def test_a_service_that_cannot_be_reached_is_not_scored(monkeypatch):
    monkeypatch.setattr(service, "RETRY_SECONDS", ())
    with Service(lambda body: (503, b"")) as busy, Service(lambda body: (404, b"")) as elsewhere:
        for url in (f"http://127.0.0.1:{free_port()}", busy.url, elsewhere.url):
            done = evaluate(url, data=SUMS)
            assert (done.status, done.metrics, url in done.error) == ("incomplete", {}, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": lambda: 1}, "function of one argument"),
        ({"target": "app.py"}, "should name a file and a function"),
        ({"target": "http://ann:word@127.0.0.1/ask"}, "TOOLBOARD_TARGET_KEY"),
        ({"target": str, "temperature": 1}, "would not reach your own target"),
        ({"target": str, "model": "org/m"}, "one or the other"),
    ],
)
def test_bad_input_is_refused_before_the_run(options, message):
    with pytest.raises(InputError, match=message):
        plan_sweep({"cases": SUMS, **options})


def test_a_service_s_key_is_not_stored_however_json_escapes_it(monkeypatch):
    monkeypatch.setenv("TOOLBOARD_TARGET_KEY", "open/se+same")
    with Service(lambda body: (200, rb'{"answer": "open\/se\u002Bsame"}')) as running:
        assert evaluate(running.url, data=SUMS[:1]).episodes()[0].outputs == {"answer": "[key]"}


def test_evaluators_get_the_user_s_own_dicts_and_a_model_s_fields_as_attributes():
    class Total(BaseModel):
        value: int

    def same(inputs, outputs, reference_outputs):
        return outputs == reference_outputs and list(inputs) == ["a", "b"]

    def by_name(inputs, outputs, reference_outputs):
        return bool(inputs["question"] and outputs.get("output") and reference_outputs["id"])

    def field(outputs):
        return outputs["total"].value

    data = [{"inputs": {"a": a, "b": 2}, "outputs": {"total": {"value": 3}}} for a in (1, 2)]
    done = evaluate(lambda given: {"total": Total(value=sum(given.values()))}, data, [same, by_name, field])
    assert [done.metrics[name] for name in ("same", "by_name", "field")] == [0.5, 1, 3.5]


def test_a_crash_is_wrong_under_the_user_s_own_correct_too():
    def correct(outputs, reference_outputs):
        return outputs["response"] == reference_outputs["answer"]

    done = evaluate(lambda given: {"response": {"What is 11 + 11?": "22"}[given["question"]]}, SUMS, [correct])
    assert done.metrics["correct"] == 0.25


def test_each_round_of_a_script_s_loop_is_another_version(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from toolboard.usercode.versions import object_version\n"
        "def target(inputs):\n    return config['k']\n"
        "versions = []\n"
        "for config in [{'k': 1}, {'k': 2}, {'k': 1}]:\n    versions.append(object_version(target))\n"
    )
    first, second, third = runpy.run_path(str(script), run_name="__main__")["versions"]
    assert first == third != second


def test_the_same_texts_under_other_labels_are_another_test():
    def labelled(name, value):
        return evaluate(lambda _: {name: value}, [{"inputs": row["inputs"], "outputs": {name: value}} for row in SUMS])

    labelled("stars", 5), labelled("year", 1999)
    runs, _ = Results().scan()
    assert [run.metrics["correct"] for run in runs] == [1, 1]
    assert len({run.column for run in runs}) == 2


def test_no_key_is_taken_from_another_row_or_another_log(tmp_path):
    def log(name, *totals):
        (tmp_path / name).write_text("question,answer,output\n" + "".join(f"My total?,{n},{n}\n" for n in totals))
        return tmp_path / name

    monday = toolboard.run(None, "qa", cases=log("monday.csv", 5, 7, 9))
    toolboard.run(None, "qa", cases=log("tuesday.csv", 1, 2, 3))
    for totals, score in (((9, 7), 1), ((9, 8, 5), 2 / 3)):
        log("monday.csv", *totals)
        assert toolboard.load(monday.id).metrics["correct"] == score


def test_deleted_rows_leave_the_board_when_the_file_is_run_again_with_a_limit(tmp_path):
    def target(inputs):
        return "0" if "11" in inputs["question"] else doubled(inputs["question"])

    (file := tmp_path / "sums.csv").write_text(CSV)
    evaluate(target, file)
    file.write_text(CSV.replace("What is 11 + 11?,22\n", ""))
    evaluate(target, file, limit=2)
    [[default, *_]] = case_groups(Results().scan()[0]).values()
    assert [(run.case_count, run.metrics["correct"]) for run in default.runs] == [(3, 1)]


def test_evaluators_from_one_factory_each_give_their_score():
    def holds(key, text):
        return lambda outputs: {"key": key, "score": text in outputs["output"]}

    done = evaluate(lambda inputs: "22", data=SUMS[:1], evaluators=[holds("two", "2"), holds("three", "3")])
    assert done.metrics == {"correct": 1, "two": 1, "three": 0}


@pytest.mark.parametrize("as_message", [False, True])
def test_a_reference_that_is_one_chat_message_is_graded_by_its_text(as_message):
    def chat(inputs):
        return {"message": {"role": "assistant", "content": "22"}} if as_message else "22"

    data = [{**row, "outputs": {"message": {"role": "assistant", "content": row["outputs"]["answer"]}}} for row in SUMS]
    episodes = evaluate(chat, data=data[:2]).episodes()
    assert [(episode.output, episode.scores["correct"]) for episode in episodes] == [("22", 1), ("22", 0)]
