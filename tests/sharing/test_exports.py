import csv
import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

import toolboard
from tests.browsing import names, sort_by
from tests.support import in_turn, play
from toolboard.sharing.export import export
from toolboard.sharing.redaction import copy_run
from toolboard.store.results import Results

MARKUP = "</script></template><img src=x onerror=\"document.title='ran'\">"


def test_the_page_works_offline_and_markup_stays_text(page, tmp_path):
    for name in ("b", "a"):
        play(tmp_path, in_turn(f"Final Answer: {MARKUP}"), "typewriter-1", name, limit=2)
    export(Results(tmp_path).scan()[0], "html", tmp_path / "board.html")
    page.goto((tmp_path / "board.html").as_uri())
    sort_by(page, "Entrant")
    sort_by(page, "Entrant")
    expect(names(page)).to_have_text(["b", "a"])
    expect(page.locator(".errorbar")).to_have_count(2)
    page.locator(".tb-link").first.click()
    page.locator("#run > details > summary", has_text="no tool used").first.click()
    expect(page.locator("#run .final div").first).to_have_text(MARKUP)
    assert page.title() == "Toolboard"


def test_a_formula_stays_text_in_a_spreadsheet(tmp_path):
    play(tmp_path, in_turn("Final Answer: a"), "typewriter-1", "=1+1", limit=2)
    export(Results(tmp_path).scan()[0], "csv", tmp_path / "board.csv")
    [row] = csv.DictReader((tmp_path / "board.csv").read_text(encoding="utf-8-sig").splitlines())
    assert (row["entrant"], row["overall"], row["typewriter-1"]) == ("'=1+1", "0.0", "0.0")


@pytest.mark.parametrize("form", ["json", "html", "folder"])
def test_what_is_shared_holds_no_key_path_or_address(tmp_path, server, monkeypatch, form):
    monkeypatch.setenv("MY_API_KEY", "not-a-real-key")
    (cases := tmp_path / "cases.csv").write_text(f"question,answer\nIs not-a-real-key in {Path.home()}/notes?,yes")
    server.script = lambda messages: f"Yes, says {server.url}"
    run = toolboard.run("m", "qa", endpoint=server.url, cases=cases, results=tmp_path / "results")
    if form == "folder":
        copy_run(run, tmp_path / "out")
        assert toolboard.load(run.id, results=tmp_path / "out").metrics == run.metrics == {"correct": 1}
    else:
        export([run], form, tmp_path / "out" / "file")
    text = "".join(file.read_text() for file in (tmp_path / "out").rglob("*") if file.is_file())
    private = ("not-a-real-key", f"{Path.home()}/notes", str(tmp_path), server.url.removeprefix("http://"))
    assert [each for each in private if each in text] == []
    assert "Is [key] in ~/notes?" in text


def test_json_holds_the_board_and_the_transcripts(tmp_path):
    export([play(tmp_path, in_turn("Final Answer: a"), "typewriter-1", limit=2)], "json", tmp_path / "board.json")
    data = json.loads((tmp_path / "board.json").read_text())
    assert (data["board"][0]["overall"], len(data["runs"][0]["transcripts"])) == (0, 2)
