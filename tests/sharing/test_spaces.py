"""The official client, against a stand-in that holds to the Hub's documented rules for Spaces."""

import base64
import json
import os
import re
import subprocess
import sys
import venv
from hashlib import sha1

import pytest
from huggingface_hub import RepoCard
from playwright.sync_api import expect

from tests.browsing import choose, names, open_tab
from tests.server import Loopback
from tests.support import ROOT, in_turn, play, serving, wait_for
from toolboard import InputError, ToolboardError
from toolboard.sharing.mirror import copy_runs, start_mirror
from toolboard.sharing.space import Space, choose_runs, publish_space, write_space
from toolboard.store.results import Results

ON_A_SPACE = {"SPACE_ID": "me/board", "TOOLBOARD_RESULTS": ""}


class Hub(Loopback):
    def __init__(self):
        self.paid, self.files, self.settings = True, {}, {}
        self.existing = {}

    def answer(self, request):
        path = request.path.partition("?")[0]
        if "/tree/" in path:
            return 200, [
                {"type": "file", "path": name, "size": len(data), "oid": sha1(data).hexdigest()}
                for name, data in self.files.items()
            ]
        if "/resolve/" in path:
            data = self.files[path.partition("/resolve/")[2].partition("/")[2]]
            return 200, data, {"X-Repo-Commit": "1" * 40, "ETag": sha1(data).hexdigest()}
        if request.command == "GET" and (found := self.existing.get(path.removeprefix("/api/"))):
            return 200, {"id": "me/it", "createdAt": "2026-01-01T00:00:00.000Z", "size": 0, "totalFiles": 0, **found}
        if path.startswith("/api/datasets/") and request.command == "GET":
            return 200, {"id": "me/board", "sha": "1" * 40, "siblings": [{"rfilename": name} for name in self.files]}
        if request.command == "GET":
            return 404, {}, {"X-Error-Code": "RepoNotFound"}
        if "/commit/" in path:
            for line in map(json.loads, request.body.splitlines()):
                if line["key"] == "file":
                    self.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
                elif line["key"] == "deletedFile":
                    del self.files[line["value"]["path"]]
            return 200, {"commitUrl": f"{self.url}/spaces/me/board/commit/1", "commitOid": "1"}
        body = json.loads(request.body or "{}")
        if "/preupload/" in path:
            return 200, {"files": [{**each, "uploadMode": "regular", "shouldIgnore": False} for each in body["files"]]}
        if path.endswith("/create") and body.get("sdk") == "gradio" and not self.paid:
            return 402, {"error": "Payment required"}
        self.settings[path.rpartition("/")[2]] = body
        place = "buckets" if "/buckets/" in path else "spaces"
        return 200, {"url": f"{self.url}/{place}/me/board", "stage": "BUILDING", "hardware": {}}


@pytest.fixture
def hub(monkeypatch):
    with Hub() as stand_in:
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", stand_in.url)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", stand_in.url)
        monkeypatch.setenv("HF_TOKEN", "hf_test")
        yield stand_in


@pytest.fixture
def runs(tmp_path):
    return [play(tmp_path / "results", in_turn("Final Answer: a"), "typewriter-1", name, limit=2) for name in "ab"]


def test_what_is_uploaded_is_what_a_dry_run_writes_and_nothing_stays_behind(hub, runs, tmp_path):
    space = Space("me/board", "runnable", hardware="t4-small", bucket="me/kept")
    publish_space(space, runs)
    publish_space(space, runs[:1])
    write_space(space, runs[:1], folder := tmp_path / "dry")
    assert hub.files == {
        file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()
    }
    assert hub.settings["hardware"] == {"flavor": "t4-small"}
    assert hub.settings["volumes"]["volumes"][0].items() >= {"source": "me/kept", "mountPath": "/data"}.items()
    assert "'--mirror', '/data'" in hub.files["app.py"].decode()


@pytest.mark.parametrize("kind", ["read-only", "runnable", "clone"])
def test_a_space_has_its_front_matter_and_requirements_that_need_no_repository(runs, tmp_path, kind):
    folder = ROOT if kind == "clone" else tmp_path / "space"
    if kind != "clone":
        write_space(Space("me/board", kind), runs, folder)
    card = RepoCard.load(folder / "README.md").data
    lines = [line.partition("#")[0].strip() for line in (folder / "requirements.txt").read_text().splitlines()]
    assert (card["sdk"], card["python_version"], card["app_file"]) == ("gradio", "3.12", "app.py")
    assert f"gradio=={card['sdk_version']}" in lines
    assert all(re.fullmatch(r"[\w-]+==[\w.]+|pydantic>=.*", line) for line in lines)
    assert not any(line.startswith(("pydantic==", "spaces")) for line in lines)
    assert any(line.startswith("torch") for line in lines) == (kind != "read-only")


def test_a_free_account_is_told_about_the_paid_plan_and_can_publish_a_static_page(hub, runs):
    hub.paid = False
    with pytest.raises(ToolboardError, match="needs a paid plan"):
        publish_space(Space("me/board", "read-only"), runs)
    publish_space(Space("me/board", "static"), runs)
    assert hub.files.keys() == {"README.md", "index.html"}


@pytest.mark.slow
def test_results_come_back_from_a_dataset_repo_after_a_restart(hub, runs, tmp_path):
    code = "import sys, pathlib, toolboard.sharing.mirror as m\n"
    code += "m.start_mirror(pathlib.Path(sys.argv[1]), 'dataset:me/board')"
    for disk in ("results", "new disk"):
        variables = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / f"cache of {disk}"), "HF_HUB_DISABLE_XET": "1"}
        subprocess.run([sys.executable, "-c", code, tmp_path / disk], env=os.environ | variables, check=True)
    assert {run.id: run.status for run in Results(tmp_path / "new disk").scan()[0]} == {
        run.id: "complete" for run in runs
    }


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("spaces/me/board", {"private": True}),
        ("datasets/me/kept", {"dataset": "me/kept"}),
        ("buckets/me/kept", {"bucket": "me/kept"}),
    ],
)
def test_what_should_be_private_and_is_public_is_refused_before_anything_changes(hub, runs, path, options):
    hub.existing[path] = {"private": False}
    with pytest.raises(InputError, match="exists and is public"):
        publish_space(Space("me/board", "runnable", **options), runs)
    assert hub.files == hub.settings == {}
    hub.existing[path] = {"private": True}
    publish_space(Space("me/board", "runnable", **options), runs)
    assert "app.py" in hub.files


def test_results_are_not_mirrored_to_a_public_dataset(hub, tmp_path):
    hub.existing["datasets/me/kept"] = {"private": False}
    with pytest.raises(InputError, match="exists and is public"):
        start_mirror(tmp_path, "dataset:me/kept")


def test_zero_gpu_is_refused_with_the_reason():
    with pytest.raises(InputError, match="runs go on in the background"):
        Space("me/board", "runnable", hardware="zero-a10g")


def test_own_cases_go_out_only_when_chosen(runs, tmp_path):
    (tmp_path / "mine.csv").write_text("question,answer\nq,1")
    own = play(tmp_path, in_turn("1"), "qa", cases=tmp_path / "mine.csv")
    assert choose_runs([*runs, own], (), include_own=False) == (runs, 1)
    assert own in choose_runs([*runs, own], (), include_own=True)[0]
    assert choose_runs([*runs, own], [own.id], include_own=False) == ([own], 0)


def test_a_read_only_space_starts_from_its_requirements_alone(runs, tmp_path, page):
    write_space(Space("me/board", "read-only"), runs, folder := tmp_path / "space")
    venv.create(tmp_path / "env")
    python = tmp_path / "env" / "bin" / "python"
    install = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "-q",
        "--no-compile",
        "-r",
        "requirements.txt",
    ]
    subprocess.run(install, cwd=folder, check=True, capture_output=True)
    assert not list((tmp_path / "env").glob("lib/*/site-packages/torch"))
    with serving([python, "app.py"], page, cwd=folder, env=ON_A_SPACE) as url:
        page.goto(url)
        expect(names(page)).to_have_text(["a", "b"])
        expect(page.get_by_role("tab", name="Run", exact=True)).to_have_count(0)
        expect(page.locator("#plot-scores .errorbar")).to_have_count(2)
        page.locator("#board .tb-link").first.click()
        expect(page.locator("#transcript")).to_contain_text("no tool was called")
        open_tab(page, "Compare")
        expect(page.locator("#compare-verdict")).to_contain_text("are level")
        open_tab(page, "Tasks")
        expect(page.locator("#task-details")).to_contain_text("10 tools")


def test_a_runnable_space_runs_a_preset_in_public_mode_and_keeps_results_in_its_bucket(runs, tmp_path, page):
    write_space(Space("me/board", "runnable", bucket="me/kept"), [], folder := tmp_path / "space")
    (bucket := tmp_path / "bucket").mkdir()
    copy_runs(tmp_path / "results", bucket, {})  # from before a restart
    (folder / "app.py").write_text((folder / "app.py").read_text().replace("/data", str(bucket)))
    with serving([sys.executable, "app.py"], page, cwd=folder, env=ON_A_SPACE) as url:
        page.goto(url)
        expect(page.get_by_text("Public mode")).to_be_visible()
        choose(page, "models", "smollm2-135m", clear=True)
        page.get_by_role("button", name="Advanced").click()
        page.get_by_label("Cases", exact=True).fill("1")
        page.get_by_role("button", name="Start").click()
        expect(page.locator("#status .tb-job.complete")).to_be_visible(timeout=300_000)
        open_tab(page, "Runs")
        expect(page.locator("#runs tbody tr")).to_have_count(3)
        wait_for(lambda: sum(run.complete for run in Results(bucket).scan()[0]) == 3)
