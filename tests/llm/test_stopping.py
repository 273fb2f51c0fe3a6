"""Stop takes effect in every phase. Each is held up until the job has stopped, so no test depends on speed."""

import json
import signal
import subprocess
import sys
import threading
import time
import weakref

import pytest

from tests.llm.tiny import save_tiny
from tests.server import Loopback, ScriptedServer
from tests.support import ROOT, ScriptedModel, finish, in_turn, scripted_queue, start_cli, wait_for
from toolboard.llm import hub, loading
from toolboard.llm.holder import ModelHolder
from toolboard.planning.sweeps import plan_sweep
from toolboard.runs.queue import RunQueue
from toolboard.store.results import Results


class Hold:
    def __init__(self):
        self.entered, self.released = threading.Event(), threading.Event()

    def __call__(self, *_):
        self.entered.set()
        self.released.wait(120)

    def stop(self, queue, **settings):
        [job] = queue.submit(plan_sweep({"task": "typewriter-1", "limit": 1, **settings}))
        wait_for(lambda: self.entered.is_set() or job.done.is_set())
        queue.stop()
        assert job.done.wait(5)
        assert job.status == "stopped", job.message


@pytest.fixture
def hold():
    yield (held := Hold())
    held.released.set()


@pytest.mark.parametrize("phase", ["connecting", "probing", "playing", "judging"])
def test_a_server_that_accepts_and_never_answers(tmp_path, hold, phase):
    class Silent(ScriptedServer):
        def answer(self, request):
            body = json.loads(request.body)
            greeting = "connecting" if "Say hello." in body["messages"][-1]["content"] else None
            work = "judging" if body["model"] == "judge" else "playing"
            if phase != ("probing" if body["max_tokens"] == 1 else greeting or work):
                return super().answer(request)
            hold.entered.set()
            request.rfile.read(1)
            return hung_up.set()

    hung_up = threading.Event()
    with Silent() as server:
        queue = RunQueue(Results(tmp_path), linger=60)
        hold.stop(queue, model="m", endpoint=server.url, judge="judge", judge_endpoint=server.url)
        assert hung_up.wait(5)
        queue.close()


class StalledHub(Loopback):
    def __init__(self, hold, phase):
        self.hold, self.phase = hold, phase

    def answer(self, request):
        if "/api/" in request.path:
            if self.phase == "lookup":
                self.hold()
            return 200, {"id": "org/model", "sha": "1" * 40, "siblings": [{"rfilename": "config.json"}]}
        request.send_response(200)
        for name, value in {"X-Repo-Commit": "1" * 40, "ETag": "2" * 40, "Content-Length": 10**8}.items():
            request.send_header(name, value)
        request.end_headers()
        while request.command == "GET" and self.phase == "trickle":
            self.hold.entered.set()
            request.wfile.write(bytes(10**5))
            time.sleep(0.005)
        return self.hold() if request.command == "GET" else None


@pytest.mark.slow
@pytest.mark.parametrize("phase", ["lookup", "trickle"])
def test_a_slow_hub_is_abandoned_and_nothing_more_is_downloaded(tmp_path, hold, monkeypatch, phase):
    with StalledHub(hold, phase) as stand_in:
        template = stand_in.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", stand_in.url)
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
        hold.stop(RunQueue(Results(tmp_path / "results")), model="org/model")
        hold.released.set()
        wait_for(lambda: all(thread.name != "abandonable" for thread in threading.enumerate()))
    assert not list(tmp_path.rglob("config.json"))


@pytest.mark.slow
def test_ctrl_c_ends_the_process_while_a_download_is_stalled(tmp_path, hold, monkeypatch):
    with StalledHub(hold, "download") as stand_in:
        variables = {"HF_ENDPOINT": stand_in.url, "HF_HOME": tmp_path, "HF_HUB_CACHE": tmp_path, "HF_HUB_OFFLINE": 0}
        for name, value in {**variables, "HF_HUB_DOWNLOAD_TIMEOUT": 100}.items():
            monkeypatch.setenv(name, str(value))
        with start_cli("run", "-m", "org/model", "-t", "typewriter-1", "--results", tmp_path / "results") as process:
            try:
                wait_for(lambda: hold.entered.is_set() or process.poll() is not None, 120)
                process.send_signal(signal.SIGINT)
                assert process.wait(15) == 130
            finally:
                process.kill()
                hold.released.set()


def test_any_loader_is_abandoned_and_what_it_loads_is_closed(tmp_path, hold):
    closed = threading.Event()

    def loader(preset, *_):
        model = ScriptedModel(in_turn("Final Answer: a"))
        if preset.model == "org/slow":  # importing torch, say, or hashing a folder
            hold()
            model.close = closed.set
        return model

    queue = RunQueue(Results(tmp_path), ModelHolder(loader))
    hold.stop(queue, model="org/slow")
    assert finish(queue, plan_sweep({"model": "org/next", "task": "typewriter-1", "limit": 1}))[0].status == "complete"
    hold.released.set()
    assert closed.wait(10)


@pytest.mark.slow
def test_abandoned_weights_are_freed_before_the_next_load(tmp_path, tokenizer, hold, monkeypatch):
    loaded, load_weights = [], loading._load_weights

    def slowly(*arguments):
        model = load_weights(*arguments)
        loaded.append(weakref.ref(model))
        hold()
        return model

    monkeypatch.setattr(loading, "_load_weights", slowly)
    hold.stop(RunQueue(Results(tmp_path / "results")), model=save_tiny(tmp_path / "model", tokenizer))
    assert hub.LOADING.locked()
    hold.released.set()
    with hub.LOADING:
        assert [model() for model in loaded] == [None]


def test_reading_documents(tmp_path, hold, monkeypatch):
    monkeypatch.setattr("toolboard.rag.documents.Corpus.read", hold)
    queue = scripted_queue(tmp_path, model=in_turn("1"))
    hold.stop(queue, model="org/model", task="docs-qa", retrieval="long-context")


@pytest.mark.slow
def test_the_process_ends_cleanly_while_abandoned_work_is_inside_torch():
    code = """
import threading, torch
from toolboard.errors import Cancelled
from toolboard.threads import abandonable
cancel = threading.Event()
def work(report):
    while True:
        torch.ones(200, 200) @ torch.ones(200, 200)
        cancel.set()
try:
    abandonable(work, print, cancel)
except Cancelled:
    pass
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=False).returncode == 0
