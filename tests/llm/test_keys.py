"""Which server is sent which key."""

from threading import Event

import pytest

import toolboard
from tests.server import Loopback, ScriptedServer
from toolboard import InputError
from toolboard.llm.holder import ModelHolder
from toolboard.llm.keys import Keys, as_judge
from toolboard.llm.presets import Preset

NO_KEY = "none"


class Guarded(ScriptedServer):
    """Notes every key that it is sent. With `wants`, it refuses any other."""

    def __init__(self, wants=None):
        super().__init__()
        self.wants, self.keys, self.headers = wants, [], ""

    def answer(self, request):
        self.keys.append(request.headers.get("Authorization", NO_KEY).removeprefix("Bearer "))
        self.headers += str(request.headers)
        if self.wants and self.keys[-1] != self.wants:
            return 401, {"error": {"message": f"{self.keys[-1]} is wrong"}}
        return super().answer(request)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-for-openai")
    return lambda model="m", **settings: toolboard.run(model, "typewriter-1", limit=1, results=tmp_path, **settings)


def connect(*presets):
    holder = ModelHolder()
    try:
        return [holder.get(each, False, lambda _: None, Event()).prepare(False) for each in presets][-1]
    finally:
        holder.unload()


def test_a_server_that_asks_for_no_key_learns_nothing_of_the_openai_account(run):
    with Guarded() as server:
        assert run(endpoint=server.url).info.notes == []
    assert "for-openai" not in server.headers


def test_a_server_that_demands_a_key_gets_openai_s_with_a_warning_that_names_it(run, caplog):
    with Guarded("for-openai") as server:
        [note] = run(endpoint=server.url).info.notes
    assert server.keys[:3] == [NO_KEY, "for-openai", "for-openai"]
    assert note.startswith(f"{server.url.removeprefix('http://')} demanded a key, so it was sent OPENAI_API_KEY")
    assert caplog.messages == [note]


def test_openai_base_url_gets_the_key_at_once(run, monkeypatch):
    with Guarded("for-openai") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1/")
        assert run(endpoint=server.url).info.notes == []
    assert set(server.keys) == {"for-openai"}


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://api.openai.com/v1", "for-openai"),
        ("https://API.OpenAI.com:443/v1", "for-openai"),
        ("http://api.openai.com/v1", None),
        ("https://api.openai.com:8443/v1", None),
        ("https://api.openai.com.example/v1", None),
        ("https://myapi.openai.com/v1", None),
        ("https://example.org/api.openai.com", None),
    ],
)
def test_a_look_alike_does_not_pass_for_openai(run, url, key):
    assert Keys(url).current == key


def test_a_refused_key_is_not_followed_by_another_nor_shown(run, monkeypatch):
    monkeypatch.setenv("TOOLBOARD_API_KEY", "for-mine")
    with Guarded("other") as server, pytest.raises(InputError, match=r"\[key\] is wrong"):
        run(endpoint=server.url)
    assert server.keys == ["for-mine"]


@pytest.mark.parametrize("own", [None, "for-mine"])
def test_a_redirect_neither_carries_a_key_nor_earns_one(run, monkeypatch, own):
    class Moved(Loopback):
        def answer(self, request):
            seen.append(request.headers["Authorization"])
            return 307, {}, {"Location": elsewhere.url + request.path}

    seen = []
    monkeypatch.setenv("TOOLBOARD_API_KEY", own or "")
    with Guarded("any") as elsewhere, Moved() as moved, pytest.raises(InputError, match="401"):
        run(endpoint=moved.url)
    assert (seen, elsewhere.keys) == ([f"Bearer {own or NO_KEY}"], [NO_KEY])


def test_a_preset_names_its_own_key(run, monkeypatch, tmp_path):
    monkeypatch.setenv("TOOLBOARD_API_KEY", "for-another")
    with Guarded("for-mine") as server:
        (preset := tmp_path / "mine.toml").write_text(f'model = "m"\nendpoint = "{server.url}"\napi_key_env = "MINE"')
        with pytest.raises(InputError, match="is not set"):
            run(preset)
        monkeypatch.setenv("MINE", "for-mine")
        assert run(preset).status == "complete"
    assert set(server.keys) == {"for-mine"}


@pytest.mark.parametrize(("variable", "option"), [("TOOLBOARD_JUDGE_API_KEY", None), ("MINE", "MINE")])
def test_a_judge_has_a_key_of_its_own_even_for_the_same_model(monkeypatch, variable, option):
    monkeypatch.setenv("TOOLBOARD_API_KEY", "for-entrant")
    monkeypatch.setenv(variable, "for-judge")
    with Guarded() as server:
        connect(entrant := Preset(model="m", endpoint=server.url))
        assert set(server.keys) == {"for-entrant"}
        connect(entrant, as_judge(entrant, option, server.url))
    assert server.keys[-1] == "for-judge"


@pytest.mark.parametrize(
    ("entrant", "wants", "keys"),
    [
        ("another", None, [NO_KEY, NO_KEY]),
        ("another", "shared", [NO_KEY, "shared"]),
        ("the same", "shared", ["shared", "shared"]),
        ("local", "shared", ["shared", "shared"]),
    ],
)
def test_a_judge_on_another_host_only_borrows_the_entrant_s_key(monkeypatch, server, entrant, wants, keys):
    monkeypatch.setenv("TOOLBOARD_API_KEY", "shared")
    with Guarded(wants) as judge:
        endpoint = {"another": server.url, "the same": judge.url, "local": None}[entrant]
        notes = connect(as_judge(Preset(model="j", endpoint=judge.url), None, endpoint))
    assert judge.keys[:2] == keys
    assert ["TOOLBOARD_JUDGE_API_KEY" in note for note in notes] == ([True] if keys[0] != keys[1] else [])


@pytest.mark.parametrize("host", ["another", "OPENAI_BASE_URL", "one that demands the key"])
def test_the_headers_of_the_openai_account_go_only_where_its_key_goes(monkeypatch, host):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    monkeypatch.setenv("OPENAI_ORG_ID", "my-organisation")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "my-project")
    monkeypatch.setenv(
        "OPENAI_CUSTOM_HEADERS", "X-Gate: my-gate\nauthorization: my-pass" if host == "another" else "X-Gate: my-gate"
    )
    with Guarded("for-openai" if "demands" in host else None) as server:
        if host == "OPENAI_BASE_URL":
            monkeypatch.setenv(host, server.url)
        connect(Preset(model="m", endpoint=server.url))
    sent = [server.headers.count(value) for value in ("my-organisation", "my-project", "my-gate")]
    assert sent == [server.keys.count("for-openai")] * 3
    assert (sent[0] > 0, "my-pass" in server.headers) == (host != "another", False)


def test_a_key_that_is_lent_to_a_judge_is_in_the_run_s_notes(run):
    with Guarded() as entrant, Guarded("for-openai") as judge:
        [note] = run(endpoint=entrant.url, judge="j", judge_endpoint=judge.url).info.notes
    assert note.startswith(f"The judge: {judge.url.removeprefix('http://')} demanded a key")
