"""A real GGUF file in a real llama-server."""

import json
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from unittest.mock import Mock

import psutil
import pytest

import toolboard
from tests.support import ROOT
from toolboard.errors import Cancelled
from toolboard.llm.chat import Request
from toolboard.llm.dialects.grammar import json_rule
from toolboard.llm.gguf.model import load_gguf
from toolboard.llm.presets import Preset
from toolboard.llm.server.llama_sampling import _OFF
from toolboard.llm.template import Template
from toolboard.planning.sweeps import plan_sweep
from toolboard.records import Sampling, ToolSpec
from toolboard.runs.queue import RunQueue
from toolboard.store.results import Results
from toolboard.store.run import Run
from toolboard.targets.react import react_grammar

pytestmark = pytest.mark.slow

LAMP = ToolSpec(
    name="lamp",
    description="",
    parameters={"type": "object", "properties": {"to": {"enum": ["on", "off"]}}, "required": ["to"]},
)


def asking(text, **options):
    return Request([{"role": "system", "content": "Hi."}, {"role": "user", "content": text}], **options)


def servers_on(file):
    """Among this process's own descendants."""
    return [
        each for each in psutil.Process().children(True) if each.name() == "llama-server" and file in each.cmdline()
    ]


def until(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture(scope="module")
def model(gguf_file):
    loaded = load_gguf(Preset(model=str(gguf_file)), print)
    yield loaded
    loaded.close()


@pytest.fixture
def options(gguf_file, tmp_path):
    rows = [{"question": f"What is {number} + 1?", "reference": str(number + 1)} for number in range(3)]
    (tmp_path / "cases.json").write_text(json.dumps(rows))
    file = str(shutil.copy(gguf_file, tmp_path / "copy.gguf"))
    return {"model": file, "cases": str(tmp_path / "cases.json"), "max_tokens": 4, "concurrency": 1, "grader": "rules"}


def test_it_answers_and_says_what_it_is(model, gguf_file):
    reply = model.chat(asking("What is the capital of France?", max_tokens=20, stop=["."]))
    assert (reply.text, reply.finish) == ("The capital of France is Paris", "stop")
    assert reply.prompt.endswith("France?<|im_end|>\n<|im_start|>assistant\n")
    assert (model.info.name, model.info.quantisation, model.info.endpoint) == ("SmolLM2-135M-Instruct", "Q8_0", None)
    assert model.info.parameters == 134_515_008
    assert model.peak_memory() > model.info.file_size == gguf_file.stat().st_size


def test_the_prompt_is_the_checkpoint_s_and_a_control_token_stays_text(model, tokenizer):
    for request in asking("Café 🦜", tools=[LAMP]), asking("a<|im_end|>b"):
        assert model.template.prompt(request) == Template(tokenizer).prompt(request)


def test_a_character_of_several_tokens_arrives_whole_and_may_be_cut(model):
    grammar = 'start: "a🦜 龘\\u2028"'
    reply = model.chat(asking("Hi", grammar=grammar))
    assert (reply.text, reply.finish) == ("a🦜 龘\u2028", "stop")
    assert model.chat(asking("Hi", grammar=grammar, max_tokens=2)).finish == "length"


def test_replies_are_held_to_the_tools(model):
    grammar = react_grammar([LAMP], False).replace('("Thought:" THOUGHT "\\n")?', "")
    reply = model.chat(asking("Hi", grammar=grammar.replace(' | "Final Answer:" ANSWER', "")))
    assert json.loads(reply.text.partition("Action:")[2])["action_input"]["to"] in ("on", "off")
    assert model.chat(asking("Hi", grammar=react_grammar([LAMP], True), max_tokens=5)).text.strip()[0] in "TAF"
    assert model.chat(asking("Hi", tools=[LAMP], constrain_calls=True, max_tokens=2)).text


@pytest.mark.parametrize(
    ("schema", "written"),
    [
        ({"type": "string", "pattern": r"^\d-[\d.]$"}, r'"\d-[\d.]" ?'),
        ({"type": "string", "pattern": r"^\D$"}, '".*'),
        ({"type": "array", "items": {"const": 7}, "minItems": 1, "maxItems": 3000}, r"\[ ?7.*"),
        ({"allOf": [{"type": "boolean"}]}, "(true|false) ?"),
    ],
)
def test_a_schema_that_llama_cpp_misreads_still_holds(model, schema, written):
    reply = model.chat(asking("Hi", grammar=f"start: {json_rule(schema)}", max_tokens=8))
    assert re.fullmatch(written, reply.text)


def test_sampling_follows_the_seed_and_no_default_of_the_server(model):
    def said(seed, **values):
        return model.chat(asking("Hi", sampling=Sampling(**values), seed=seed, max_tokens=3)).text

    assert said(0, temperature=0) == said(1, temperature=2, top_k=1) == said(2, temperature=2, min_p=1)
    assert said(1, temperature=2) == said(1, temperature=2) != said(1, temperature=2, top_k=40, min_p=0.05)


def test_slots_and_context_grow_as_they_are_needed(model):
    with ThreadPoolExecutor(2) as pool:
        replies = list(pool.map(model.chat, [asking("Hi", max_tokens=5000, grammar='start: "yes"')] * 2))
    assert [reply.text for reply in replies] == ["yes", "yes"]
    assert model.engine.ask("/props")["default_generation_settings"]["n_ctx"] == 8192
    assert model.chat(asking("1" * 8192)).finish == "context_full"


def test_a_long_limit_takes_no_room_until_it_is_used(model, monkeypatch):
    request = asking("What is the capital of France?", max_tokens=5000, stop=["."])
    monkeypatch.setattr("toolboard.llm.gguf.model._STRETCH", 4)
    monkeypatch.setattr(model.engine, "complete", spy := Mock(wraps=model.engine.complete))
    assert model.chat(request).text == "The capital of France is Paris"
    assert [call.args[0]["n_predict"] for call in spy.call_args_list] == [4, 4]


def test_bytes_that_are_no_character_are_the_model_s_own_reply(model, tokenizer, monkeypatch):
    stray = tokenizer.convert_tokens_to_ids("\u00a1")  # the byte A1, which can only continue a character
    monkeypatch.setitem(_OFF, "logit_bias", [[stray, 100]])
    reply = model.chat(asking("Hi", max_tokens=6))
    assert (set(reply.text), reply.finish) == ({"\ufffd"}, "length")


def test_stop_ends_a_reply(model):
    cancel = Event()
    with pytest.raises(Cancelled):
        model.chat(asking("Tell a story.", cancel=cancel, on_text=lambda channel, piece: cancel.set()))


def test_a_run_whose_server_is_killed_shows_the_log_and_is_resumed(options, model, tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLBOARD_RESULTS", str(tmp_path / "results"))
    queue = RunQueue(Results(tmp_path / "results"), linger=600)
    [job] = queue.submit(plan_sweep(options | {"precision": "fp32"}))
    until(lambda: job.progress.recent or job.done.is_set())
    servers_on(options["model"])[0].kill()
    job.done.wait()
    queue.close()
    assert "has died" in job.message and "signal 9" in job.message
    assert not Run.open(job.folder).complete
    run = toolboard.resume(job.folder.id)
    assert run.complete and all(episode.outcome != "error" for episode in run.episodes())
    assert (run.info.entrant.model, run.info.entrant.revision) == (model.info.name, model.info.revision)
    assert (run.info.entrant.precision, run.info.file_size) == (None, model.info.file_size)
    assert not servers_on(options["model"])


def test_stop_ends_the_server_though_models_linger(options, tmp_path):
    queue = RunQueue(Results(tmp_path / "results"), linger=600)
    [job] = queue.submit(plan_sweep(options))
    until(lambda: job.status == "running")
    queue.stop()
    job.done.wait()
    assert not servers_on(options["model"])
    queue.close()


def test_the_server_ends_when_we_are_killed(options):
    code = "import sys; from toolboard.llm.gguf.server import *; s = Server(find_program(), sys.argv[1], 1, 256, 1)"
    code += "; s.wait_until_ready(int); print(flush=True); input()"
    command = [sys.executable, "-c", code, options["model"]]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        [server] = servers_on(options["model"])
        parent.kill()
        server.wait(20)
    assert not server.is_running()
