"""Only the app's own page drives it. Each request goes to the real app on loopback, with a browser's headers."""

import re
import urllib.request

import pytest

from tests.server import Loopback
from tests.support import in_turn, play
from tests.ui.routes import fetch, upload
from toolboard.ui.access import Access

PROXY = {"Host": "board.example", "Origin": "https://board.example"}


def test_every_route_refuses_another_name_and_another_page(app):
    owner = app()
    own = owner.url.split("/")[2]
    routes = owner.page.app.openapi()["paths"]
    asked = [(re.sub(r"\{.*?\}", "x", path), b"{}" if "post" in routes[path] else None) for path in routes]
    assert len(asked) > 40
    for headers, status in (({"Host": "rebound.example"}, 400), ({"Origin": "http://localhost:3000"}, 403)):
        assert {fetch(f"http://{own}{path}", body, **headers)[0] for path, body in asked} == {status}

    port = own.partition(":")[2]
    refused = [
        {
            "Host": f"rebound.example:{port}",
            "Origin": f"http://rebound.example:{port}",
            "Sec-Fetch-Site": "same-origin",
        },
        {"Host": "localhost.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1"},
        {"Origin": f"http://{own}.example"},
        {"Origin": "http://other.example", "X-Forwarded-Host": "other.example"},
        {"Sec-Fetch-Site": "same-site"},
    ]
    assert [each for each in refused if upload(owner, "a.py", "", **each)[0] not in (400, 403)] == []
    allowed = [{}, *({"Host": host, "Origin": f"http://{host}"} for host in (own, "localhost:9000", f"[::1]:{port}"))]
    assert [each for each in allowed if upload(owner, "a.py", "", **each)[0] != 200] == []
    assert fetch(owner.url, **{"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"})[0] == 200  # a link


def test_a_proxy_works_behind_a_password_and_another_page_does_not(app):
    guarded = app(auth="ann:word")

    def sign_in(headers):
        return fetch(f"{guarded.url}login", b"username=ann&password=word", **headers)[0]

    assert sign_in(PROXY) == 200
    assert sign_in({"Origin": PROXY["Origin"], "X-Forwarded-Host": "board.example"}) == 200
    assert sign_in({"Origin": PROXY["Origin"], "Sec-Fetch-Site": "same-origin"}) == 200
    assert sign_in({"Origin": "http://localhost:3000"}) == sign_in({**PROXY, "Origin": "https://other.example"}) == 403


def test_a_public_app_has_any_name_and_may_be_framed(app):
    public = app(access=Access("public"))
    assert upload(public, "a.csv", "", **PROXY)[0] == 200
    with urllib.request.urlopen(public.url) as response:
        assert "X-Frame-Options" not in response.headers


def test_a_read_only_board_has_any_name_until_it_shows_own_cases(app, tmp_path):
    board = app(read_only=True)
    assert fetch(f"{board.url}config", **PROXY)[0] == 200
    (tmp_path / "mine.csv").write_text("question,answer\nq,1")
    play(tmp_path / "results", in_turn("1"), "qa", cases=tmp_path / "mine.csv")
    assert len(board.context.scan(fresh=True)[0]) == 1
    assert (fetch(f"{board.url}config", **PROXY)[0], fetch(f"{board.url}config")[0]) == (400, 200)


@pytest.mark.slow
def test_another_local_page_can_neither_frame_the_app_nor_upload_to_it(app, page, faults, tmp_path):
    owner = app()

    class Other(Loopback):
        def answer(self, request):
            return 200, f'<iframe src="{owner.url}"></iframe>'.encode(), {"Content-Type": "text/html"}

    with Other() as other:
        page.goto(other.url)
        assert page.frames[1].url.startswith("chrome-error:")
        post = """async (url) => {
          const body = new FormData();
          body.append("files", new Blob(["x = 1"]), "mine.py");
          await fetch(url, { method: "POST", body, mode: "no-cors" });
        }"""
        page.evaluate(post, f"{owner.url}gradio_api/upload")
    assert not list(tmp_path.rglob("mine.py"))
    page.goto(f"{owner.url}robots.txt")
    page.evaluate(post, f"{owner.url}gradio_api/upload")
    assert list(tmp_path.rglob("mine.py"))
    faults[:] = [fault for fault in faults if "frame-ancestors" not in fault and "403 (Forbidden)" not in fault]
