import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import Mock, patch

import pytest

from tests.mcp.shop import answer
from tests.support import (
    ROOT,
    action,
    finish,
    free_port,
    in_turn,
    listening,
    play,
    position,
    scripted_queue,
    tool_call,
    wait_for,
)
from toolboard import Case, InputError, Task, load, mcp_environment
from toolboard.planning.commands import command_line
from toolboard.planning.resuming import plan_extension, plan_resume
from toolboard.planning.settings import options_of
from toolboard.planning.sweeps import plan_sweep
from toolboard.runs.cluster import open_queue
from toolboard.store.results import Results
from toolboard.tasks.mcp import connection, servers

pytestmark = pytest.mark.slow

DONE = "Final Answer: done"
ONE = {"question": "Go.", "reference": "done"}


def plan(shop, *cases, config=None, **options):
    asked = {"model": "org/m", "cases": shop.cases(*cases or [ONE]), "mcp": config or shop.config(), **options}
    [planned] = plan_sweep(asked)
    return planned


def misbehaving(messages):
    question, step = position(messages)
    return DONE if step else action("misbehave", how=question)


@pytest.mark.parametrize("strategy", ["react", "native", "langchain"])
def test_each_episode_has_a_server_of_its_own_and_none_is_left(shop, tmp_path, strategy):
    def script(messages):
        question, step = position(messages)
        write, done = (action, DONE) if strategy == "react" else (tool_call, "done")
        return done if step else write("add_order", title=question, config="!")

    cases = [Case(question=name, state=[f"{name}!"]) for name in ("tea", "jam", "pot")]
    task = Task(name="shop", cases=cases, environment=mcp_environment(shop.config(), read_state="dump_orders"))
    run = play(tmp_path / "results", script, task, strategy=strategy)
    assert run.metrics["correct"] == 1
    assert (len(shop.started()), shop.alive()) == (4, [])  # one was for the list of tools
    assert "dump_orders" not in run.episodes()[0].prompts[0]


def test_each_episode_has_its_own_copy_of_the_files_under_one_name(shop, tmp_path):
    def script(messages):
        name, step = position(messages)
        return [action("write", path=f"/scratch/{name}", text="new\n"), action("look"), DONE][step]

    (first := tmp_path / "first").mkdir()
    for name in ("kept", "old"):
        (first / name).write_text("old")
    cases = shop.cases(*({"question": name, "state": {name: "new"}} for name in ("a", "old")))
    options = {"cases": cases, "mcp": shop.config(), "mcp_files": first, "mcp_state": "{scratch}"}
    run = play(tmp_path / "results", script, "qa", **options)
    seen = {episode.question: episode.calls[1].observation for episode in run.episodes()}
    assert seen == {"a": "/scratch: ['a', 'kept', 'old']", "old": "/scratch: ['kept', 'old']"}
    assert (first / "old").read_text() == "old"
    opened = load(run.id, results=tmp_path / "results")
    assert (opened.column, opened.metrics["correct"], opened.metrics["format"]) == ("qa with MCP: cases.jsonl", 1, 1)


def test_an_error_is_an_observation_and_a_crash_or_silence_is_not_scored(shop, tmp_path):
    scored, unscored = ("refuse", "raise", "reject"), ("crash", "hang", "elicit", "[secret]")
    cases = [Case(question=how, reference="done") for how in (*scored, *unscored)]
    task = Task(name="shop", cases=cases, environment=mcp_environment(shop.config()), tool_timeout=2)
    episodes = {each.question: each for each in play(tmp_path / "results", misbehaving, task).episodes()}
    scores = {how: each.scores["correct"] for how, each in episodes.items()}
    assert scores == dict.fromkeys(scored, 1) | dict.fromkeys(unscored)
    said = [(call.ok, call.observation) for how in ("refuse", "raise") for call in episodes[how].calls]
    assert said == [(False, "Error: No such order."), (False, "Error: The order is locked.")]
    assert "Out of tea, with [secret] It ended with status 1." in episodes["crash"].error
    assert "did not return in 2 s" in episodes["hang"].error
    wait_for(lambda: not shop.alive())


def test_a_secret_that_a_server_echoes_reaches_nothing(shop, tmp_path, cli, server, caplog):
    server.script = misbehaving
    cases = shop.cases(*({"question": how, "reference": "done"} for how in ("tell", "crash")))
    ran = cli(f"run -m m --endpoint {server.url} --cases {cases} --mcp {shop.config()} --verbose")
    stored = "".join(file.read_text() for file in (tmp_path / "results").rglob("*.json*"))
    assert '{"key": "[secret]"} in Europe/Paris' in ran.err
    assert "Out of tea" in stored
    assert "Secret" not in ran.out + ran.err + stored + caplog.text + json.dumps(server.requests)
    before_the_run = ran.err.partition("Action:")[0]
    for text in ("only reads", "will really call these tools", "add_order, write, misbehave can write"):
        assert text in before_the_run


def test_stop_ends_a_server_that_hangs_and_what_it_started(shop, tmp_path):
    queue = scripted_queue(tmp_path / "results", m=misbehaving)
    [job] = queue.submit([plan(shop, {"question": "hang", "reference": "done"})])
    [child] = wait_for(lambda: shop.started("child"))
    queue.stop()
    scratch = Path(child.read_text().removeprefix("child in "))
    wait_for(lambda: job.status == "stopped" and not shop.alive() and not scratch.exists())


def test_so_does_a_kill_of_toolboard_itself(shop):
    code = (
        f"import toolboard; tools = toolboard.mcp_environment({str(shop.config())!r}, tools='misbehave')().tools\n"
        "tools[0].invoke({'how': 'hang'})"
    )
    with subprocess.Popen([sys.executable, "-c", code], cwd=ROOT) as process:
        try:
            [child] = wait_for(lambda: shop.started("child"))
        finally:
            process.kill()
    scratch = Path(child.read_text().removeprefix("child in "))
    wait_for(lambda: not shop.alive() and not scratch.exists())


def test_a_server_that_does_not_start_is_refused_with_its_reason(shop, monkeypatch):
    def refusal(command, *words):
        with pytest.raises(InputError) as refused:
            plan(shop, config=shop.config(bad={"command": command, "args": words, "env": {"DB": "tea-time"}}))
        return str(refused.value)

    assert "there is no program 'no-such-program'" in refusal("no-such-program")
    assert "No [secret] It ended with status 1" in refusal(sys.executable, "-c", "exit('No tea-time')")
    monkeypatch.setattr(connection, "START_SECONDS", 0.2)
    assert "bad did not answer in 0.2 s" in refusal(sys.executable, "-c", "import sys; sys.stdin.read()")


def test_tools_are_chosen_by_name_and_those_that_clash_take_their_server_s(shop):
    config = shop.config(a=shop.entry(), b=shop.entry("."), broken={"command": "no-such-program"})

    def names(*patterns):
        return [tool.name for tool in plan(shop, config=config, mcp_tools=patterns).task.environment.setup.tools]

    assert names("a/*_order*", "a/look", "b/look") == ["add_order", "dump_orders", "a_look", "b_look"]
    with pytest.raises(InputError, match="did you mean a/look"):
        names("a/lok")
    with pytest.raises(InputError, match="here it is called a_write or b_write"):
        plan(shop, {"question": "Go.", "rules": {"never_call": "write"}}, config=config, mcp_tools=["[ab]/write"])
    config = shop.config()
    assert names("read-only") == ["dump_orders", "look"]


def test_the_rules_on_calls_hold_for_these_tools(shop, tmp_path):
    cases = shop.cases(*({**ONE, "question": name, "rules": {"never_call": name}} for name in ("add_order", "write")))
    script = in_turn(action("add_order", title="tea"), DONE)
    run = play(tmp_path / "results", script, "qa", cases=cases, mcp=shop.config())
    assert {each.question: each.scores["correct"] for each in run.episodes()} == {"add_order": 0, "write": 1}


def test_a_conversation_keeps_its_server_from_turn_to_turn(shop, tmp_path):
    def script(messages):
        said, step = position(messages)
        return DONE if step else action("add_order", title=said)

    cases = shop.cases({"question": "tea", "turns": ["jam"], "state": ["tea", "jam"]})
    run = play(tmp_path / "results", script, "qa", cases=cases, mcp=shop.config(), mcp_state="dump_orders")
    assert run.metrics["correct"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "typewriter-1"}, "a task with no tools"),
        ({"model": None, "target": "http://127.0.0.1:1/ask"}, "would not reach your own target"),
        ({"mcp": None, "mcp_tools": ["look"]}, "needs MCP config"),
        ({"mcp_state": "write"}, "it needs path"),
        ({}, "expects a final state, and nothing reads one"),
    ],
)
def test_what_could_only_give_a_wrong_score_is_refused(shop, options, message):
    with pytest.raises(InputError, match=message):
        plan(shop, {"question": "Go.", "state": ["tea"]}, **options)


def test_a_server_that_may_write_outside_its_scratch_plays_one_episode_at_a_time(shop):
    config = shop.config(shop=shop.entry("."))
    options = ({}, {"concurrency": 3}, {"mcp_tools": ["look"]})
    shared, forced, reading = (plan(shop, config=config, **each) for each in options)
    assert [each.side_by_side(2) for each in (shared, forced, reading)] == [1, 3, 2]
    assert "Episodes run one at a time" in shared.notes[1]
    assert plan(shop).side_by_side(32) <= 8


def test_the_version_follows_the_tools_the_script_and_the_files_but_not_the_key(shop, tmp_path):
    (first := tmp_path / "first").mkdir()
    versions = [plan(shop).subject.version]
    assert plan(shop, config=shop.config(shop=shop.entry(SHOP_KEY="another"))).subject.version == versions[0]
    versions += [plan(shop, **each).subject.version for each in ({"mcp_tools": ["look"]}, {"mcp_files": first})]
    (first / "a").write_text("a")
    versions.append(plan(shop, mcp_files=first).subject.version)
    with (shop.folder / "shop.py").open("a") as script:
        script.write("EDITED = True\n")
    assert len({*versions, plan(shop).subject.version}) == 5


def test_a_task_that_is_kept_notices_that_its_server_was_edited(shop, tmp_path):
    task = Task(name="shop", cases=[ONE], environment=mcp_environment(shop.config()))
    [before] = plan_sweep({"model": "org/m", "task": task})
    with (shop.folder / "shop.py").open("a") as script:
        script.write("EDITED = True\n")
    [after] = plan_sweep({"model": "org/m", "task": task})
    assert before.subject.version != after.subject.version
    jobs = finish(scripted_queue(tmp_path / "results", m=in_turn(DONE)), [before, after])
    assert [job.status for job in jobs] == ["incomplete", "complete"]


def test_a_run_is_extended_and_resumed_only_on_the_same_server(shop, tmp_path):
    queue = scripted_queue(tmp_path / "results", m=in_turn(action("look"), DONE))
    planned = plan(shop, *({**ONE, "question": name} for name in "abc"), limit=1, mcp_tools=["look"])
    assert f"--mcp {shop.config()} --mcp-tool look" in command_line(options_of(planned.settings))
    [job] = finish(queue, [planned])
    finish(queue, [plan_extension(queue.results.find(job.folder.id), 2)])
    longer = plan_extension(queue.results.find(job.folder.id), 3)
    (shop.folder / "version").write_text("2")
    assert "shop has changed since its tools were listed" in finish(queue, [longer])[0].message
    with pytest.raises(InputError, match="has changed since this run began"):
        plan_resume(queue.results.find(job.folder.id))
    (shop.folder / "version").write_text("1")
    servers._listings.clear()
    finish(queue, [plan_resume(queue.results.find(job.folder.id))])
    assert [each.scores["correct"] for each in queue.results.find(job.folder.id).episodes()] == [1, 1, 1]


def test_a_cluster_is_sent_neither_the_config_nor_the_run(shop, tmp_path, monkeypatch, server):
    ray = Mock(**{"nodes.return_value": []})
    monkeypatch.setitem(sys.modules, "ray", ray)
    server.script = in_turn(action("look"), DONE)
    [job] = finish(open_queue(Results(tmp_path / "results"), "local"), [plan(shop, endpoint=server.url)])
    assert (job.status, ray.remote()().remote.called) == ("complete", False)
    assert any("not on the cluster" in note for note in job.notes)


@pytest.fixture
def web():
    """The SDK's own server over streamable HTTP, behind a gateway that wants a key and can fail."""
    import uvicorn
    from mcp.server import MCPServer
    from starlette.responses import Response

    counter, calls = MCPServer("counter", log_level="CRITICAL"), []

    @counter.tool()
    def count() -> int:
        calls.append(1)
        return len(calls)

    inner = counter.streamable_http_app()

    async def gateway(scope, receive, send):
        headers = dict(scope.get("headers", ()))
        status = 401 if scope["type"] == "http" and headers.get(b"authorization") != b"Bearer opensesame" else None
        status = status or (502 if len(calls) >= 2 and headers.get(b"mcp-method") == b"tools/call" else None)
        await (Response(status_code=status) if status else inner)(scope, receive, send)

    running = uvicorn.Server(uvicorn.Config(gateway, port=(port := free_port()), log_level="critical"))
    (thread := threading.Thread(target=running.run, daemon=True)).start()
    wait_for(lambda: listening(port))
    yield f"http://127.0.0.1:{port}/mcp"
    running.should_exit = True
    thread.join()


def test_over_http_episodes_take_turns_and_a_gateway_s_failure_is_not_scored(shop, web, tmp_path):
    with pytest.raises(InputError, match="HTTP 401; give its key"):
        plan(shop, config=shop.config(web={"url": web}))
    config = shop.config(web={"url": web, "headers": {"Authorization": "Bearer opensesame"}})
    cases = shop.cases(*({**ONE, "question": name} for name in "abc"))
    run = play(tmp_path / "results", in_turn(action("count"), DONE), "qa", cases=cases, mcp=config, concurrency=4)
    first, second, third = run.episodes()
    assert [first.calls[0].observation, second.calls[0].observation, third.scores] == ["1", "2", {"correct": None}]
    assert "HTTP 502" in third.error
    assert run.info.concurrency == 1
    assert any("so they run one at a time" in note for note in run.info.notes)


def test_over_http_a_lost_session_is_not_scored_and_a_tool_s_refusal_is(shop, tmp_path):
    def error(code):
        return {"error": {"code": code, "message": "Bad Request"}}

    replies = {"refused": (200, error(-32600)), "node": (400, error(-32000)), "python": (400, error(-32600))}
    replies |= {"gateway": (422, {"detail": "no"}), "mute": (202, {})}

    class Handler(BaseHTTPRequestHandler):
        log_message = Mock()

        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            given = asked.get("params") or {}
            if asked["method"] == "tools/call":
                status, reply = replies[given["arguments"]["how"]]
            else:
                status, reply = 200 if "id" in asked else 202, answer(asked["method"], given)
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Mcp-Session-Id", "1")
            self.end_headers()
            self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": asked.get("id"), **reply}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as web, patch.dict(os.environ, PIDS=str(shop.pids)):
        threading.Thread(target=web.serve_forever, daemon=True).start()
        config = shop.config(web={"url": f"http://127.0.0.1:{web.server_port}/mcp"})
        cases = shop.cases(*({**ONE, "question": how} for how in ("node", "python", "refused", "gateway", "mute")))
        run = play(tmp_path / "results", misbehaving, "qa", cases=cases, mcp=config)
        web.shutdown()
    assert {each.question: each.scores["correct"] for each in run.episodes()} == dict.fromkeys(replies) | {"refused": 1}
