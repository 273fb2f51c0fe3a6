"""The package as others get it. It is installed alone, beside the dependencies that are here already."""

import json
import os
import shutil
import site
import subprocess
import sys
import venv
import zipfile

import pytest
from playwright.sync_api import expect

from tests.browsing import choose, names, open_tab
from tests.support import ROOT, serving, unavailable


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository with the files as they are now, whether or not they are committed."""
    if not (ROOT / ".git").exists():
        unavailable("the package is built from a git checkout")
    folder = tmp_path_factory.mktemp("clone")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    for words in ("init -q", "add .", "-c user.name=test -c user.email=test@example.com commit -qm test"):
        run("git", *words.split(), cwd=folder)
    return folder


def install(source, folder):
    venv.create(folder)
    run(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "-q", "--no-deps", source)
    # A plain path: the .pth files there, and so the editable checkout, are not followed.
    (next(folder.glob("lib/*/site-packages")) / "dependencies.pth").write_text(site.getsitepackages()[0])
    return folder / "bin/toolboard"


def test_a_wheel_built_from_the_sdist_runs_a_real_model_in_the_app(clone, tmp_path, page):
    run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", clone, stderr=subprocess.DEVNULL)
    [wheel] = (tmp_path / "dist").glob("*.whl")
    assert {name.partition("/")[0].partition("-")[0] for name in zipfile.ZipFile(wheel).namelist()} == {"toolboard"}
    (empty := tmp_path / "empty").mkdir()
    with serving([install(wheel, tmp_path / "env"), "ui"], page, cwd=empty, env={"TOOLBOARD_RESULTS": ""}) as url:
        page.goto(url)
        open_tab(page, "Leaderboard")
        expect(names(page).first).to_contain_text("SmolLM3-3B")
        open_tab(page, "Run")
        choose(page, "models", "smollm2-135m", clear=True)
        choose(page, "tasks", "report-qa", clear=True)
        page.get_by_role("button", name="Advanced").click()
        page.get_by_label("Cases", exact=True).fill("1")
        page.get_by_role("button", name="Start").click()
        expect(page.locator("#status .tb-job.complete")).to_be_visible(timeout=300_000)


def test_an_install_from_git_runs_a_real_model_from_the_terminal(clone, tmp_path):
    program = install(f"git+{clone.as_uri()}", tmp_path / "env")
    (empty := tmp_path / "empty").mkdir()
    options = {"cwd": empty, "env": os.environ | {"TOOLBOARD_RESULTS": ""}}
    line = "run -m smollm2-135m -t multiverse-math --limit 1 --json"
    assert json.loads(run(program, *line.split(), **options))["status"] == "complete"
    assert run(program, "tasks", "--json", **options) == run(sys.executable, "-m", "toolboard", "tasks", "--json")
    assert "SmolLM2-1.7B" in run(program, "board", **options)
    assert "SmolLM3-3B" in run(program, "board", "-t", "support-desk", **options)
