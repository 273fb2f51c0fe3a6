"""A server's errors, in the servers' own words, land on the right side of the score."""

import email.utils
import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import toolboard
from tests.server import ScriptedServer
from tests.support import solver
from toolboard import InputError, registry
from toolboard.errors import Cancelled, ModelError
from toolboard.llm.chat import Request
from toolboard.llm.endpoint import EndpointModel
from toolboard.llm.server import connection
from toolboard.scoring.judge import CRITERIA, Judge

RIGHT = solver(registry["multiverse-math"].cases)
ASK = [{"role": "user", "content": "Well?"}]
MATERIAL = {"question": "q", "reference": "a", "answer": "a"}


def error(status, message, **more):
    return status, {"error": {"message": message, **more}}


def in_stream(said):
    return [{"content": "Thought"}, {"error": said}]


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(connection, "RETRY_SECONDS", (0.001,) * 4)


@pytest.fixture
def run(server, tmp_path):
    def run(script=RIGHT, **settings):
        server.script = script
        return toolboard.run("m", "multiverse-math", endpoint=server.url, results=tmp_path, **{"limit": 1, **settings})

    return run


@pytest.fixture
def connect(server):
    models = []

    def connect(script):
        server.script = script
        models.append(EndpointModel("m", server.url))
        return models[-1]

    yield connect
    for model in models:
        model.close()


BUSY = [
    error(500, "Context size has been exceeded.", type="server_error"),
    in_stream({"code": 500, "message": "Context size has been exceeded.", "type": "server_error"}),
    error(503, "server busy, please try again.  maximum pending requests exceeded"),
    error(429, "Rate limit reached; shorten your context length."),
]


@pytest.mark.parametrize("busy", BUSY)
def test_a_busy_server_is_asked_again(run, busy):
    faults = [busy] * 7
    done = run(lambda messages: faults.pop() if faults else RIGHT(messages))
    assert (done.metrics["correct"], done.episodes()[0].steps[0].fault) == (1, None)


@pytest.mark.parametrize("fault", [BUSY[0], error(500, "out of memory; try a smaller context size")])
def test_what_is_the_server_s_fault_is_never_scored(run, fault):
    done = run(lambda messages: fault)
    assert (done.status, done.metrics) == ("incomplete", {})


@pytest.mark.parametrize(
    "overflow",
    [
        error(400, "max_tokens=512 cannot be greater than max_model_len=max_total_tokens=256."),
        error(400, "The decoder prompt (length 5000) is longer than the maximum model length of 4096."),
        (400, {"error": "Cannot truncate prompt with n_keep (5000) >= n_ctx (4096)"}),
        in_stream("Cannot truncate prompt with n_keep (5000) >= n_ctx (4096)"),
    ],
)
def test_every_true_overflow_is_the_outcome(run, overflow):
    assert run(lambda messages: overflow).episodes()[0].failure == "context_full"


def test_a_prompt_that_fits_without_the_whole_limit_is_answered(run, server):
    said = (
        "This model's maximum context length is 900 tokens. However, you requested 1200 tokens (688 in the messages, "
        "512 in the completion)."
    )
    done = run(lambda messages: error(400, said) if "max_tokens" in server.requests[-1] else RIGHT(messages))
    assert done.metrics["correct"] == 1


def test_a_reply_that_llama_server_ends_short_of_its_limit_has_filled_the_context(run, server):
    server.fingerprint = "b9222-9a532ae"
    assert run(lambda messages: [{"content": "Thought: I", "finish": "length"}]).episodes()[0].failure == "context_full"
    assert server.requests[0]["samplers"][0] == "temperature"


@pytest.mark.parametrize("strategy", ["react", "native", "langchain"])
@pytest.mark.parametrize(
    "malformed",
    [
        error(500, "error parsing tool call: raw='{\"a\": context length', err=invalid character 'c'"),
        in_stream({"code": 500, "message": 'Failed to parse input at pos 7: {"a": context length'}),
    ],
)
def test_a_malformed_call_is_the_model_s_unreadable_reply_and_it_may_go_on(run, malformed, strategy):
    def play(first):
        replies = ["Final Answer: 1", first]
        [episode] = run(lambda messages: replies.pop(), strategy=strategy).episodes()
        return episode, ([step.fault for step in episode.steps], episode.outcome, episode.failure)

    (episode, course), (_, as_text) = play(malformed), play('<tool_call>{"a": ]</tool_call>')
    assert course == as_text
    assert course[0] == (["unreadable_reply"] if strategy == "langchain" else ["unreadable_reply", None])
    assert episode.steps[0].text.endswith('{"a": context length')


def test_so_is_a_call_that_llama_server_loses_track_of_while_it_streams(run):
    replies = ["Final Answer: 1", in_stream({"code": 500, "message": "Invalid diff: now finding less tool calls!"})]
    [episode] = run(lambda messages: replies.pop(), strategy="native").episodes()
    assert [step.fault for step in episode.steps] == ["unreadable_reply", None]


def test_a_server_with_no_tool_parser_is_the_user_s_to_fix(run, server):
    said = '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'
    server.refuses = lambda body: "tools" in body and error(400, said)
    with pytest.raises(InputError, match=r"not set up for tools.*--enable-auto-tool-choice"):
        run(strategy="native")


class Ollama(ScriptedServer):
    """Drops the oldest turns that do not fit, and may count only what is not in its cache. A word is a token."""

    def __init__(self, context, counts_cached):
        super().__init__()
        self.context, self.counts_cached, self.fingerprint = context, counts_cached, "fp_ollama"
        self.cache, self.asked = [], 0

    def count(self, body):
        turns, self.asked = [(turn["role"], turn["content"].split()) for turn in body["messages"]], self.asked + 1
        while sum(len(words) for _, words in turns) > self.context and sum(role != "system" for role, _ in turns) > 1:
            turns.remove(next(turn for turn in turns if turn[0] != "system"))
        tokens = [word for _, words in turns for word in words][: self.context]
        cached = 0
        while not self.counts_cached and self.cache[cached : cached + 1] == tokens[cached : cached + 1] != []:
            cached += 1
        self.cache = tokens
        return len(tokens) - cached


@pytest.mark.parametrize("counts_cached", [True, False])
@pytest.mark.parametrize("words", [(3, 40), (300, 40), (700, 1)], ids=["short question", "long", "too long"])
def test_ollama_s_truncation_is_found_at_the_step_where_it_begins(counts_cached, words):
    messages = [{"role": "system", "content": "Be good. " * 50}, {"role": "user", "content": "why " * words[0]}]
    with Ollama(620, counts_cached) as server:
        model = EndpointModel("m", server.url)
        for _ in range(8):
            size = sum(len(turn["content"].split()) for turn in messages)
            assert (model.chat(Request(messages)).finish == "context_full") == (size > 620), size
            messages += [{"role": role, "content": "so " * words[1]} for role in ("assistant", "user")]
        model.close()
    assert size > 620


def test_ollama_is_hardly_probed_while_it_has_room_and_gets_one_request_at_a_time(tmp_path):
    with Ollama(100_000, counts_cached=True) as server:
        server.script = RIGHT
        done = toolboard.run("m", "multiverse-math", endpoint=server.url, results=tmp_path, limit=10)
    assert (done.metrics["correct"], done.info.concurrency) == (1, 1)
    assert server.asked - len(server.requests) < 10


def as_openai_reasoning(body):
    if unknown := body.keys() & {"top_k", "min_p", "repeat_penalty", "repetition_penalty", "chat_template_kwargs"}:
        return error(400, f"Unknown parameter: '{min(unknown)}'.")
    if "max_tokens" in body:
        said = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
        return error(400, f"Unsupported parameter: {said}")
    if (given := body.get("temperature", 1)) != 1:
        said = f"'temperature' does not support {given} with this model. Only the default (1) value is supported."
        return error(400, f"Unsupported value: {said}")
    if unsupported := body.keys() & {"stop", "top_p", "presence_penalty", "frequency_penalty", "reasoning_effort"}:
        return error(400, f"Unsupported parameter: '{min(unsupported)}' is not supported with this model.")
    if body["max_completion_tokens"] < 200:
        return error(400, "Could not finish the message because max_tokens or model output limit was reached.")
    return None


@pytest.mark.parametrize("settings", [{}, {"trials": 2}, {"temperature": 1, "top_p": 1}])
def test_a_reasoning_model_of_openai_is_stored_with_the_temperature_that_it_forces(run, server, settings):
    server.refuses = as_openai_reasoning
    done = run(**settings)
    assert (done.metrics["correct"], done.info.entrant.temperature) == (1, 1)
    assert re.fullmatch(r"m refuses .*min_p.*temperature.*", done.info.notes[0])


def test_a_reasoning_model_of_openai_judges(connect, server):
    server.refuses = as_openai_reasoning
    model = connect(lambda messages: "Yes")
    model.prepare(uses_tools=False)
    assert Judge(model, threading.Event())(CRITERIA["correctness"], MATERIAL)["judge_correct"].value == 1


@pytest.mark.parametrize(
    "chosen", [{"temperature": 0}, {"temperature": 0.5}, {"top_p": 0.9}, {"top_k": 5}, {"thinking": 0}]
)
def test_a_chosen_value_that_the_server_refuses_refuses_the_run(run, server, chosen):
    server.refuses = as_openai_reasoning
    with pytest.raises(InputError, match=f"--{next(iter(chosen)).replace('_', '-')}"):
        run(**chosen)
    assert server.requests == []


def test_so_does_one_that_is_refused_only_when_set_or_that_ollama_would_ignore(run, server, tmp_path):
    server.refuses = lambda body: body["min_p"] and error(400, "min_p is not supported with speculative decoding.")
    with pytest.raises(InputError, match="speculative"):
        run(temperature=1, min_p=0.1)
    server.fingerprint = "fp_ollama"
    with pytest.raises(InputError, match="--top-k"):
        toolboard.run("other", "multiverse-math", endpoint=server.url, temperature=1, top_k=20, results=tmp_path)


def test_every_value_is_sent(run, server):
    assert run(temperature=0.6, top_k=20).info.notes == []
    sent = {"temperature": 0.6, "top_k": 20, "top_p": 1, "min_p": 0, "repetition_penalty": 1, "repeat_penalty": 1}
    assert server.requests[0].items() >= sent.items()


@pytest.mark.parametrize(
    ("refuses", "left_out"),
    [
        (lambda body: "seed" in body and error(400, 'Unknown name "seed": Cannot find field.'), {"seed"}),
        (lambda body: body["top_k"] == 0 and error(400, "top_k must be -1 (disable), or at least 1, got 0."), set()),
        (lambda body: "repeat_penalty" in body and (422, {"detail": json.dumps(body)}), {"repeat_penalty"}),
        (lambda body: "min_p" in body and (400, {}), {"top_k", "min_p", "repeat_penalty", "repetition_penalty"}),
    ],
    ids=["named", "another word for all", "the request repeated", "no reason"],
)
def test_only_what_is_refused_is_left_out_and_that_is_learnt_once(run, server, refuses, left_out):
    refused = []
    server.refuses = lambda body: (refusal := refuses(body)) and (refused.append(body) or refusal)
    done = run(limit=2)
    names = {"seed", "temperature", "top_p", "top_k", "min_p", "repeat_penalty", "repetition_penalty"}
    assert (names - server.requests[0].keys(), len(refused), done.metrics["correct"]) == (left_out, 1, 1)
    assert all(name in done.info.notes[0] for name in left_out)


def test_a_template_that_ignores_the_switch_is_not_stored_as_not_thinking(run, server):
    server.greeting = [{"reasoning": "Hm."}, {"content": "Hello."}]
    with pytest.raises(InputError, match="will not switch off"):
        run(thinking=0)


def test_a_judge_that_reasons_only_later_is_asked_again_in_every_parallel_request(connect, server):
    together = threading.Barrier(4, timeout=30)

    def script(messages):
        if len(server.requests) > 4:
            return [{"reasoning": "Hm."}, {"content": "Yes"}]
        together.wait()
        return [{"reasoning": "Hm", "finish": "length"}]

    judge = Judge(connect(script), threading.Event())
    with ThreadPoolExecutor(4) as pool:
        verdicts = pool.map(lambda _: judge(CRITERIA["correctness"], MATERIAL)["judge_correct"].value, range(4))
    assert list(verdicts) == [True] * 4
    assert sorted(request["max_tokens"] for request in server.requests) == [16] * 4 + [4112] * 4


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_waited_out_with_fewer_requests_side_by_side(connect, as_date):
    opens, together, running, widths = int(time.time()) + 2, threading.Barrier(8, timeout=30), set(), []

    def script(messages):
        if len(widths) < 8:
            together.wait()
            widths.append(8)
            wait = email.utils.formatdate(opens, usegmt=True) if as_date else "2"
            return 429, {}, {"Retry-After": wait}
        running.add(threading.get_ident())
        widths.append(len(running))
        time.sleep(0.05)
        running.remove(threading.get_ident())
        return "early" if time.time() < opens else "in time"

    model = connect(script)
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: model.chat(Request(ASK)).text, range(8))) == {"in time"}
    assert len(widths) == 16
    assert max(widths[8:]) <= 4


def test_stop_ends_the_wait(connect):
    request = Request(ASK)
    model = connect(
        lambda messages: threading.Timer(0.2, request.cancel.set).start() or (429, {}, {"Retry-After": "500"})
    )
    with pytest.raises(Cancelled):
        model.chat(request)


@pytest.mark.parametrize(
    ("refusal", "message"),
    [
        ((429, {}, {"Retry-After": "86400"}), "asks for a wait of"),
        (error(429, "You exceeded your current quota.", type="insufficient_quota"), "quota"),
    ],
)
def test_a_spent_quota_is_not_waited_for(connect, server, refusal, message):
    with pytest.raises(ModelError, match=message):
        connect(lambda messages: refusal).chat(Request(ASK))
    assert len(server.requests) == 1


def test_a_model_that_reasons_gets_a_note_only_when_it_runs_greedily(run):
    def script(messages):
        return [{"reasoning": "Hm."}, {"content": RIGHT(messages)}]

    assert "ran greedily" in run(script).info.notes[0]
    assert run(script, temperature=0.6).info.notes == []
