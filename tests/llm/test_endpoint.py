import itertools
import json
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import toolboard
from tests.server import Loopback
from tests.support import TINY, free_port, in_turn, listening, position, solver, wait_for
from toolboard import InputError, ToolboardError, registry
from toolboard.llm import endpoint
from toolboard.llm.server import connection, stream

MATH = registry["multiverse-math"]
RIGHT = solver(MATH.cases)


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(connection, "RETRY_SECONDS", (0.01,) * 4)


@pytest.fixture
def run(server, tmp_path):
    def run(script, **settings):
        server.script = script
        return toolboard.run("m", "multiverse-math", endpoint=server.url, results=tmp_path, **{"limit": 1, **settings})

    return run


def test_requests_run_side_by_side_with_every_decoding_value_set(run, server):
    together = threading.Barrier(4, timeout=30)

    def script(messages):
        if position(messages)[1] == 0:
            together.wait()
        return RIGHT(messages)

    assert run(script, limit=4).metrics["correct"] == 1
    assert server.requests[0].items() >= {"temperature": 0, "top_p": 1, "max_tokens": 512, "stream": True}.items()


@pytest.mark.parametrize("fault", [(429, {}, {"Retry-After": "0"}), (500, {}), [{"content": "Final Answer: 9"}, None]])
def test_a_passing_fault_is_tried_again(run, fault):
    faults = [fault] * 3
    assert run(lambda messages: faults.pop() if faults else RIGHT(messages)).metrics["correct"] == 1


def test_a_server_that_stays_down_leaves_the_run_unscored_until_it_is_resumed(run, server, tmp_path):
    with pytest.raises(ToolboardError, match="in 5 tries"):
        run(lambda messages: (503, {}), limit=20)
    [folder] = tmp_path.iterdir()
    assert toolboard.load(folder.name, results=tmp_path).metrics == {}
    server.script = RIGHT
    resumed = toolboard.resume(folder.name, results=tmp_path)
    assert (resumed.status, resumed.metrics["correct"], len(resumed.episodes()), resumed.error) == (
        "complete",
        1,
        20,
        None,
    )


def test_a_server_that_goes_silent_is_timed_out(run, monkeypatch):
    monkeypatch.setattr(stream, "SILENCE_SECONDS", 0.3)
    release, first = threading.Event(), iter([True])
    assert (
        run(lambda messages: release.wait() and "" if next(first, False) else RIGHT(messages)).metrics["correct"] == 1
    )
    release.set()


def test_missing_usage_is_unknown_and_not_zero(run, server):
    server.counts_tokens = False
    done = run(RIGHT)
    assert (done.metrics["correct"], done.episodes()[0].steps[0].prompt_tokens) == (1, None)
    assert done.report()["tokens_per_second"] is None


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"type": "exceed_context_size_error", "message": "too long"}},
        {"error": {"message": "This model's maximum context length is 4096 tokens."}},
        {"object": "error", "message": "The input is longer than the model's context length."},
    ],
)
def test_an_overflow_is_an_outcome(run, body):
    assert run(lambda messages: (400, body)).episodes()[0].failure == "context_full"


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_either_field_of_reasoning_is_read(run, field):
    done = run(lambda messages: [{field: "Final Answer: 0"}, {"content": RIGHT(messages)}])
    assert (done.metrics["correct"], done.episodes()[0].steps[0].reasoning) == (1, "Final Answer: 0")


def test_calls_that_the_server_has_parsed_come_in_pieces(run):
    def script(messages):
        question, step = position(messages)
        case = next(case for case in MATH.cases if case.question == question)
        if step == len(case.solution):
            return case.reference_text
        call = case.solution[step]
        pieces = [{"id": "x", "function": {"name": call.name}}]
        pieces += [{"function": {"arguments": letter}} for letter in json.dumps(call.arguments)]
        return [{"tool_calls": [{"index": 0, **piece}]} for piece in pieces]

    metrics = run(script, strategy="native", limit=5).metrics
    assert metrics["correct"] == metrics["progress"] == 1


def test_ollama_gets_a_warning(run, server):
    server.fingerprint = "fp_ollama"
    assert "Ollama silently drops" in run(RIGHT).info.notes[0]


def test_the_key_comes_from_the_environment_and_is_never_stored(run, server, monkeypatch, tmp_path):
    monkeypatch.setenv("TOOLBOARD_API_KEY", "a-test-key")
    assert run(lambda messages: (401, {"error": {"message": "a-test-key is wrong"}})).status == "incomplete"
    assert server.requests[0]["key"] == "Bearer a-test-key"
    assert not any("a-test-key" in file.read_text() for file in tmp_path.rglob("*.json*"))


def test_a_preset_may_name_a_server(server, tmp_path):
    (preset := tmp_path / "mine.toml").write_text(f'model = "m"\nendpoint = "{server.url}/v1"')
    server.script = RIGHT
    assert toolboard.run(preset, "multiverse-math", limit=1, results=tmp_path).metrics["correct"] == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"constrained": True}, "A server decides"),
        ({"endpoint": "localhost"}, "not a URL"),
        ({"endpoint": "http://a:b@127.0.0.1"}, "key"),
    ],
)
def test_what_a_server_cannot_do_is_refused(server, settings, message):
    with pytest.raises(InputError, match=message):
        toolboard.run("m", "multiverse-math", **{"endpoint": server.url, **settings})


def test_trials_differ_from_each_other_and_repeat_from_a_seed(run, server):
    def seeds(seed):
        server.requests.clear()
        run(in_turn("Final Answer: 1"), trials=3, seed=seed)
        assert {request["temperature"] for request in server.requests} == {0.7}
        return {request["seed"] for request in server.requests}

    assert seeds(1) == seeds(1)
    assert len(seeds(1) | seeds(2)) == 6


def test_a_reply_that_never_ends_is_cut_off(run):
    done = run(lambda messages: ({"content": "and on " * 50} for _ in itertools.count()), max_tokens=20)
    assert done.episodes()[0].failure == "cut_off"


@pytest.mark.slow
def test_a_real_server_gives_the_replies_of_the_local_engine(tmp_path):
    port = free_port()
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        TINY,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    settings = {"task": "multiverse-math", "limit": 1, "max_steps": 2, "max_tokens": 60, "results": tmp_path}
    with subprocess.Popen([*command, "--dtype", "float32"], stdout=subprocess.DEVNULL) as serving:
        try:
            local = toolboard.run(TINY, precision="fp32", **settings)
            wait_for(lambda: listening(port), 180)
            served = toolboard.run(TINY, endpoint=f"http://127.0.0.1:{port}/v1", **settings)
            native = toolboard.run(
                TINY,
                endpoint=f"http://127.0.0.1:{port}/v1",
                strategy="native",
                **settings | {"max_steps": 1, "shots": 1},
            )
        finally:
            serving.kill()
    assert served.episodes()[0].calls == local.episodes()[0].calls != []
    assert served.episodes()[0].steps[0].prompt_tokens == local.episodes()[0].steps[0].prompt_tokens
    assert native.status == "complete"
    assert "so the system turn describes them" in native.info.notes[0]


def test_endless_empty_deltas_are_refused_at_once(run, server):
    assert "813 empty pieces in a row" in run(lambda messages: ({} for _ in itertools.count())).error
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("status", "piece", "message"),
    [
        (200, b": alive\n\n", "added nothing to its reply"),
        (200, b'data: {"choices": [{"delta": {"content": ""}}]}\n\n', "added nothing to its reply"),
        (200, b"x" * 500_000, "sent over 1 MB"),
        (400, b"x" * 500_000, "sent over 1 MB"),
    ],
    ids=["comments", "slow empty deltas", "one line", "an error"],
)
def test_a_response_that_never_ends_is_given_up(monkeypatch, status, piece, message):
    class Endless(Loopback):
        def answer(self, request):
            request.send_response(status)
            request.send_header("Content-Type", "text/event-stream")
            request.end_headers()
            while True:
                request.wfile.write(piece)
                time.sleep(0.01)

    monkeypatch.setattr(stream, "SILENCE_SECONDS", 0.1 if "nothing" in message else 30)
    monkeypatch.setattr(stream, "MOST_RESPONSE_BYTES", 10**6)
    with Endless() as server, pytest.raises(ToolboardError, match=message):
        endpoint.EndpointModel("m", server.url)
