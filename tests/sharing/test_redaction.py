"""A planted secret survives in no file that is exported, and other text is unchanged."""

import base64
import json
import os
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock
from urllib.parse import quote_plus

import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import toolboard
from tests.pictures import file_of
from tests.server import Loopback
from tests.support import action, in_turn, play
from toolboard import Case, Environment, Task
from toolboard.analysis.query import Query
from toolboard.sharing.export import FORMATS, export
from toolboard.sharing.redaction import Redactor, copy_run, has_own_cases
from toolboard.sharing.secrets import Secrets

MARK = "zq7marker"
"""Every secret holds this, so that no way of escaping hides one from the test."""
PASSWORD = f'pa"ss\\é/{MARK}'
SECRETS = [
    PASSWORD,
    f"sk-proj-{MARK}A1b2C3d4E5f6",
    f"hf_{MARK}A1b2C3d4E5f6",
    f"/home/{MARK}/notes.txt",
    f"file:///Users/{MARK}/notes.txt",
    f"/mnt/c/Users/{MARK}",
    rf"C:\Users\{MARK}\notes.txt",
    rf"c:\users\ann {MARK}\notes.txt",
    f"D:/USERS/{MARK}/notes.txt",
]
HARMLESS = [
    "https://example.org/home/news",
    "https://example.org:8443/Users/ann?next=/home/news#/home/x",
    "example.org/home/news",
    "src/home/index.js",
    "sk-learn-is-a-popular-library",
    "risk-assessment-2024-Q3-final-v2",
    r"C:\Program Files\app",
    "/tmp/report.txt",
    "https://example.org/9j/index",
    f"https://example.org{Path.home()}/x",
]
QUOTINGS = [str, repr, json.dumps, lambda text: json.dumps(json.dumps(text, ensure_ascii=False), ensure_ascii=False)]

prose = st.text("abc xyz,.:;()[]{}'\"=\né中019", max_size=12)
planted = st.builds(
    lambda before, gap, secret, quote, after: quote(f"{before}{gap}{secret} {after}"),
    *(prose, st.sampled_from(" \n=(\t"), st.sampled_from(SECRETS), st.sampled_from(QUOTINGS), prose),
)


@pytest.fixture(autouse=True)
def _password(monkeypatch):
    monkeypatch.setenv("db_password", PASSWORD)


@settings(max_examples=400)
@given(planted)
def test_a_secret_is_found_however_it_is_quoted(text):
    cleaned = Secrets().remove(text)
    assert MARK not in cleaned
    assert Secrets().remove(cleaned) == cleaned


@given(
    st.text(st.characters(exclude_categories=["Cs", "Cc"]), max_size=6), st.lists(st.sampled_from(QUOTINGS), max_size=2)
)
def test_a_key_of_any_signs_is_found_under_rounds_of_quoting(signs, quotings):
    text = key = f"key{signs}{MARK}"
    for quote in quotings:
        text = quote(text)
    with mock.patch.dict(os.environ, MY_KEY=key):
        assert MARK not in Secrets().remove(f"{text} {quote_plus(key).replace('+', '%20')}")


@given(st.lists(prose | st.sampled_from(HARMLESS)).map(" ".join), st.sampled_from(QUOTINGS))
def test_other_text_is_unchanged(text, quote):
    secrets = Secrets(["/tmp/cases.csv", "http://abc/v1", "http://localhost:80/v1"])
    assert secrets.remove(quote(text)) == quote(text)
    assert secrets.remove(f"{text} {PASSWORD} /home/ann. {text}") == f"{text} [key] ~. {text}"


@settings(max_examples=6)
@given(planted, st.sampled_from(HARMLESS))
def test_a_planted_secret_survives_in_no_exported_file(secret, harmless):
    def work(data: dict):
        return {secret: secret}

    case = Case(id=f"id {SECRETS[3]}", question=f"{harmless} {secret}", reference=secret, metadata={secret: [secret]})
    task = Task(name="mine", environment=lambda: Environment([work], lambda: {secret: 1}), cases=[case])
    script = in_turn(action("work", data={secret: secret}), f"Final Answer: {secret}")

    def evaluator(outputs):
        return {"key": f"has {SECRETS[1]}", "score": 1, "comment": secret}

    with tempfile.TemporaryDirectory() as folder, mock.patch("plotly.offline.get_plotlyjs", str):
        run, out = (
            play(Path(folder, "in"), script, task, evaluators=[evaluator], system_prompt=secret),
            Path(folder, "out"),
        )
        copy_run(run, out)
        for form in FORMATS:
            export([run], form, out / f"board.{form}")
        export([run], "json", out / "by its score.json", Query(f"has {SECRETS[1]}"))
        assert [file.name for file in out.rglob("*") if file.is_file() and MARK in file.read_text()] == []
        [episode] = toolboard.load(run.id, results=out).episodes()
    assert episode.question.startswith(f"{harmless} ")
    assert episode.scores["correct"] == run.metrics["correct"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return play(tmp_path_factory.mktemp("results"), in_turn("Final Answer: a"), "typewriter-1", limit=1)


def with_settings(run, **changes):
    return run.info.model_copy(update={"settings": run.info.settings.model_copy(update=changes)})


@pytest.mark.parametrize(
    ("setting", "text", "shown"),
    [
        ("/srv/acme/chain.py:answer", 'File "/srv/acme/chain.py", line 3', 'File "chain.py", line 3'),
        ("/srv/acme/chain.py:answer", "/srv/acme/chain.py:answer, /srv/acme/db.py", "chain.py:answer, db.py"),
        ("/srv/acme/chain.py:answer", "/srv/acme2/x and /srv/x", "/srv/acme2/x and /srv/x"),
        (r"D:\Acme\chain.py:answer", r"'d:\\acme\\chain.py' D:/Acme/db.py", "'chain.py' db.py"),
        (r"\\nas\acme\cases.csv", r"\\nas\acme\cases.csv", "cases.csv"),
        ("https://gpu7.acme.test:8443/ask?t=1", "https://gpu7.acme.test:8443/ask?t=1 GPU7.acme.test", "http://S S"),
        ("http://vllm/v1", "vllm is at http://vllm/health", "vllm is at http://S/health"),
    ],
)
def test_a_path_or_an_address_is_found_in_any_setting(run, setting, text, shown):
    redactor = Redactor(with_settings(run, embedder=setting))
    assert re.sub(r"server-\w{3}", "S", redactor.text(text)) == shown


def test_a_prompt_that_starts_with_a_slash_is_no_path(run):
    info = with_settings(run, system_prompt="/no_think Say yes/no")
    assert Redactor(info).record(info) == info


def test_secrets_that_are_keys_stay_apart_and_a_password_may_be_a_word_of_ours(run):
    with mock.patch.dict(os.environ, A_KEY="answered", B_KEY="question", C_KEY="12345678"):
        episode = run.episodes()[0].model_copy(update={"state": {"answered": 1, "question": 12345678}})
        cleaned = Redactor(run.info).record(episode)
    assert (cleaned.outcome, cleaned.state) == ("answered", {"[key]": 1, "[key]'": "[key]"})


def test_own_documents_count_as_own_cases(run):
    assert not has_own_cases(run)
    assert has_own_cases(replace(run, info=with_settings(run, documents=("contract.pdf",))))


def test_a_webhook_s_token_and_a_function_s_code_are_in_no_export(tmp_path):
    class Hook(Loopback):
        def answer(self, request):
            return 500, f"Cannot POST {request.path} at {self.url}{request.path}".replace("/", r"\/").encode()

    def bot(inputs):
        return int(["zq7marker in the code", "one"][1])

    with Hook() as hook:
        targets = [bot, f"{hook.url}/hook/3f9a-{MARK}-4b1e"]
        runs = [
            toolboard.evaluate(each, data=[{"question": "q", "answer": "1"}], results=tmp_path / "in")
            for each in targets
        ]
    assert all(MARK in run.episodes()[0].traceback for run in runs)
    for form in FORMATS:
        export(runs, form, tmp_path / "out" / f"board.{form}")
    for run in runs:
        copy_run(run, tmp_path / "out")
    shared = "".join(path.read_text(encoding="utf-8") for path in (tmp_path / "out").rglob("*.*"))
    assert MARK not in shared
    assert "in bot\\nValueError: invalid literal" in shared


@pytest.mark.parametrize("form", ["PNG", "JPEG", "WEBP"])
def test_an_image_s_file_that_a_function_repeats_is_not_published(tmp_path, form):
    (exif := PIL.Image.Exif())[0x010E] = MARK * 20
    photo = file_of("red", form, exif=exif)
    data, wrapped = base64.b64encode(photo).decode(), base64.encodebytes(photo).decode()

    def echo(inputs):
        return {"answer": f"I saw data:image/x;base64,{data}.", "bare": data, "log": repr({"file": wrapped})}

    run = toolboard.evaluate(echo, [Case(question="Which?", images=[photo], reference="red")], results=tmp_path / "a")
    copy = copy_run(run, tmp_path / "b")
    published = "".join(file.read_text(encoding="utf-8") for file in copy.glob("*.json*"))
    assert not [start for start in range(0, len(data) - 19, 19) if data[start : start + 19] in published]
    [episode] = toolboard.load(run.id, results=tmp_path / "b").episodes()
    assert (episode.output, episode.outputs["bare"]) == ("I saw [image].", "[image]")
