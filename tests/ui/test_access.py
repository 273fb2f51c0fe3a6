"""Who may do what, tried through the app's own routes with values that its controls would not offer."""

import threading
import urllib.request

import pytest

from tests.pictures import file_of
from tests.support import in_turn, play, wait_for
from tests.ui.routes import call, fetch, file_at, news, uploaded
from toolboard.records import Image
from toolboard.ui.access import Access
from toolboard.ui.launch import Launch
from toolboard.views.pictures import ROUTE, drawn

ANSWER = in_turn("Final Answer: 1")


@pytest.mark.parametrize(
    ("options", "variables", "mode"),
    [
        ({}, {}, "owner"),
        ({"host": "::1"}, {}, "owner"),
        ({"host": "0.0.0.0"}, {}, "public"),
        ({"share": True}, {}, "public"),
        ({}, {"SPACE_ID": "a/b"}, "public"),
        ({}, {"GRADIO_SERVER_NAME": "0.0.0.0"}, "public"),
        ({"host": "0.0.0.0", "auth": "a:b"}, {}, "owner"),
        ({"read_only": True, "auth": "a:b"}, {}, "read-only"),
        ({}, {"SPACE_ID": "a/b", "SPACES_ZERO_GPU": "true"}, "read-only"),
    ],
)
def test_the_mode_follows_from_where_the_app_listens(monkeypatch, options, variables, mode):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert Launch(**options).access.mode == mode


def test_a_visitor_gets_presets_only_and_no_files_servers_or_code(app, tmp_path, server):
    public = app(ANSWER, Access("public"))
    (code := tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (private := tmp_path / "private.csv").write_text("question,answer\nsecret,1")
    refused = [
        call(public, "start", **values)
        for values in (
            {"models": ["org/other"]},
            {"models": [str(tmp_path)]},
            {"models": ["decilm-7b-nf4"]},
            {"models": ["org/other:Q4_K_M"]},
            {"models": ["ollama:other"]},
            {"judge": "ollama:other"},
            {"your_function_or_service": f"{code}:answer"},
            {"your_function_or_service": server.url},
            {"tasks": [str(code)]},
            {"endpoint": server.url},
            {"judge": str(tmp_path)},
            {"judge": "smollm2-135m", "judge's_endpoint": server.url},
            {"your_agent": f"{code}:build"},
            {"evaluators": f"{code}:grade"},
            {"embedder": "org/other"},
            {"let_these_models_run_their_authors'_code": True},
            {"cases": "201"},
            {"depth": "Thorough", "trials": "2"},
            {"tokens_a_reply": "99999"},
            {"examples": "0 1 2 3 4"},
        )
    ]
    refused.append(call(public, "ask", playground=["org/other"], first="Add 1 and 2"))
    refused.append(call(public, "add_task", task_file=uploaded(public, "mine.py", code.read_text())))
    refused.append(call(public, "preview", cases=file_at(private)))
    assert [each for each in refused if '"success":false' not in each] == []
    assert (public.queue.jobs, server.requests, (tmp_path / "ran").exists()) == ([], [], False)
    assert '"success":true' in call(public, "start")


def test_the_queue_is_bounded_and_a_visitor_stops_only_their_own_runs(app):
    release = threading.Event()
    public = app(lambda messages: release.wait(60) and "Final Answer: 1", Access("public"))
    for visitor in ("ann", "bob", "cy"):
        assert '"success":true' in call(public, "start", visitor, examples="0 1 2 3")
        assert "The queue is full" in call(public, "start", visitor)
    assert "The queue is full" in call(public, "start", "dee")
    call(public, "stop", "bob")
    assert {job.owner for job in public.queue.jobs if job.cancel.is_set()} == {"bob"}
    release.set()


def test_a_visitor_s_own_cases_stay_off_the_board_and_out_of_other_visitors_sight(app):
    public = app(in_turn("1"), Access("public"))
    event = next(each for each in public.page.fns.values() if each.api_name == "start_own")
    event.inputs[2].label = "file"  # the form has a box that is called Cases too
    assert '"success":true' in call(public, "start_own", file=uploaded(public, "mine.csv", "question,answer\nq,1"))
    [job] = public.context.jobs("ann")
    wait_for(job.done.is_set)
    assert (job.progress.count("right"), public.context.jobs("bob"), public.context.results.scan()) == (1, [], ([], []))
    assert "1 right" in news(public, visitor="ann")[1]
    assert news(public, visitor="bob", job=job.id, case="1") == news(public, job="any") == (200, "null")


@pytest.mark.parametrize("mode", ["public", "read-only"])
def test_only_the_owner_changes_a_run_and_no_route_serves_other_files(app, tmp_path, mode):
    run = play(tmp_path / "results", ANSWER, "typewriter-1", limit=1)
    (tmp_path / "private.txt").write_text("secret")
    opened = app(ANSWER, Access(mode))
    for route in ("delete", "resume", "rescore", "extend", "mark_true"):
        assert ("Only the owner" if mode == "public" else "read-only") in call(opened, route, first=run.id)
    assert '"success":false' in call(opened, "download", first="../..")
    for path in (run.folder.path / "run.json", tmp_path / "private.txt", "pyproject.toml"):
        assert fetch(f"{opened.url}gradio_api/file={path}")[0] in (403, 404)
    assert run.folder.path.exists()
    if mode == "read-only":
        call(opened, "start", models=["smollm2-135m"])
        assert opened.queue.jobs == []


def test_nothing_can_be_done_before_signing_in(app):
    guarded = app(ANSWER, auth="ann:word")
    assert fetch(f"{guarded.url}gradio_api/queue/join", b"{}", **{"Content-Type": "application/json"})[0] == 401
    assert fetch(f"{guarded.url}config")[0] == news(guarded)[0] == 401
    image = guarded.url + ROUTE + "/" + drawn.add(Image.of(file_of("red")))
    assert fetch(image)[0] == 401
    browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor())
    browser.open(f"{guarded.url}login", b"username=ann&password=word").close()
    with browser.open(image) as answer:
        assert answer.headers["Content-Type"] == "image/webp"
    assert fetch(f"{guarded.url}login", b"username=ann&password=wrong")[0] == 400
    assert fetch(f"{guarded.url}login", b"username=ann&password=word")[0] == 200
