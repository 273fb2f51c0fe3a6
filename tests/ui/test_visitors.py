"""What a visitor may take away from the app, and leave on its disk."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support import in_turn, play, scripted_queue, wait_for
from tests.ui.routes import call, fetch, file_at, upload, uploaded
from toolboard import InputError, registry
from toolboard.planning import quotas
from toolboard.sharing.space import Space, write_space
from toolboard.ui import quota
from toolboard.ui.access import Access
from toolboard.ui.context import Context
from toolboard.ui.launch import Launch


@pytest.fixture
def own_run(tmp_path):
    (tmp_path / "mine.csv").write_text("question,answer\nWho is our client?,1")
    return play(tmp_path / "results", in_turn("1"), "qa", cases=tmp_path / "mine.csv")


def start_own(app, visitor):
    event = next(each for each in app.page.fns.values() if each.api_name == "start_own")
    event.inputs[2].label = "file"
    file = uploaded(app, "mine.csv", f"question,answer\nIs it {visitor}?,1")
    assert '"success":true' in call(app, "start_own", visitor, file=file)
    return app.context.jobs(visitor)[-1], Path(file["path"])


def test_a_visitor_gets_what_would_be_published_and_their_own(app, own_run, tmp_path):
    shared = play(tmp_path / "results", in_turn("Final Answer: a"), "typewriter-1", limit=1)
    public = app(in_turn("1"), Access("public"))
    job, _ = start_own(public, "ann")
    wait_for(job.done.is_set)

    def downloads(visitor):
        ids = (own_run.id, shared.id, job.folder.id)
        return ['"success":true' in call(public, "download", visitor, first=each) for each in ids]

    assert (downloads("ann"), downloads("bob")) == ([False, True, True], [False, True, False])
    answer = json.loads(call(public, "export_json", search="").removeprefix("data: "))
    exported = Path(answer["output"]["data"][0]["value"]["path"]).read_text()
    assert [text in exported for text in (shared.id, "our client", "Is it ann")] == [True, False, False]


@pytest.mark.parametrize(
    ("options", "seen"),
    [
        ({"share": True}, False),
        ({"read_only": True, "host": "0.0.0.0"}, False),
        ({"read_only": True, "host": "0.0.0.0", "auth": "a:b"}, True),
        ({"read_only": True}, True),
    ],
)
def test_own_cases_are_seen_only_on_loopback_or_behind_a_password(own_run, tmp_path, options, seen):
    assert bool(Context(scripted_queue(tmp_path / "results"), Launch(**options).access, {}).scan()[0]) == seen


def test_own_cases_that_were_published_on_purpose_are_seen(own_run, tmp_path):
    write_space(Space("me/board", "runnable"), [own_run], tmp_path / "space")
    runs, problems = Context(scripted_queue(tmp_path / "space" / "results"), Access("public"), {}).scan()
    assert ([run.id for run in runs], problems) == ([own_run.id], [])


def test_runs_on_an_own_task_are_seen_only_while_it_is_listed(tmp_path):
    (file := tmp_path / "mine.py").write_text(
        "from toolboard import *\nt = Task(name='a', cases=[Case(question='q', reference=1)])"
    )
    reference = play(tmp_path / "results", in_turn("1"), file).info.settings.task
    for tasks in ({}, {reference: registry["qa"]}):
        assert len(Context(scripted_queue(tmp_path / "results"), Access("public"), tasks).scan()[0]) == len(tasks)


def test_uploads_are_bounded_in_total_and_old_ones_make_room(app, monkeypatch, server):
    monkeypatch.setattr(quota, "FULL_BYTES", 1_000_000)
    monkeypatch.setattr(quota, "MOST_REQUEST_BYTES", 500_000)
    release = threading.Event()
    public = app(lambda messages: release.wait(60) and "1", Access("public"))
    scratch = Path(public.context.scratch.name)
    job, needed = start_own(public, "ann")
    wait_for(lambda: job.progress.live)

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda letter: upload(public, "a.csv", letter * 200_000), "abcdefghijklmnop"))
    assert {status for status, _ in answers} == {200, 413}
    assert sum(path.stat().st_size for path in scratch.rglob("*") if path.is_file()) <= 1_000_000
    remote = json.dumps({"data": [file_at(f"{server.url}/large.csv")]}).encode()
    assert "must be uploaded" in fetch(f"{public.url}gradio_api/queue/join", remote)[1]
    assert fetch(f"{public.url}gradio_api/deep_link?session_hash=a")[0] == 404

    for path in scratch.rglob("*"):
        os.utime(path, (1, 1))
    assert "at a time" in upload(public, "a.csv", "z" * 600_000)[1]
    assert upload(public, "b.csv", "z" * 400_000)[0] == 200
    assert (list(scratch.rglob("a.csv")), needed.exists(), job.folder.path.exists()) == ([], True, True)
    release.set()


def test_an_upload_that_ends_while_the_folder_is_measured_still_counts(app, monkeypatch):
    monkeypatch.setattr(quota, "FULL_BYTES", 300_000)
    public = app(in_turn("1"), Access("public"))
    tidy, measured, overtaken = quota.Scratch.tidy, threading.Event(), threading.Event()

    def slow_at_first(scratch):
        used = tidy(scratch)
        if not measured.is_set():
            measured.set()
            overtaken.wait(60)
        return used

    monkeypatch.setattr(quota.Scratch, "tidy", slow_at_first)
    with ThreadPoolExecutor(1) as pool:
        late = pool.submit(upload, public, "a.csv", "a" * 200_000)
        measured.wait(60)
        assert upload(public, "b.csv", "b" * 200_000)[0] == 200
        overtaken.set()
        assert late.result()[0] == 413


def test_downloads_push_out_the_oldest_files(tmp_path, monkeypatch):
    monkeypatch.setattr(quota, "FULL_BYTES", 10_000)
    for age, name in enumerate("abcd"):
        (tmp_path / name).write_text("x" * 9000)
        os.utime(tmp_path / name, (0, (tmp_path / name).stat().st_mtime - age))
    assert quota.Scratch(tmp_path, list).tidy() == 18_000
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


def test_visitors_kept_runs_are_bounded_and_so_is_what_a_small_file_unpacks_to(tmp_path, monkeypatch):
    monkeypatch.setattr(quotas, "MOST_KEPT_BYTES", 1000)
    play(tmp_path / "results", in_turn("1"), "typewriter-1", limit=1)  # the owner's does not count
    queue = scripted_queue(tmp_path / "results", **{"SmolLM2-135M-Instruct": in_turn("1")})
    public, listed = Context(queue, Access("public"), {}), {"model": "smollm2-135m", "task": "typewriter-1", "limit": 1}
    assert public.start([listed], "ann")[0].done.wait(60)
    with pytest.raises(InputError, match="room for visitors' runs is full"):
        public.start([listed], "bob")

    tests = [{"vars": {"n": n}, "assert": [{"type": "contains", "value": "1"}]} for n in range(200)]
    (file := tmp_path / "mine.json").write_text(json.dumps({"prompts": ["Say it. " * 4000 + "{{n}}"], "tests": tests}))
    own = {"model": "smollm2-135m", "cases": str(file)}
    with pytest.raises(InputError, match="at most 5,000,000 characters"):
        public.start([own], "bob")
    assert public.start([own | {"limit": 1}], "bob")[0].done.wait(60)
