"""Long names at 1280 px, and a phone at 390 px."""

import shutil

from playwright.sync_api import expect

from tests.browsing import open_tab
from tests.support import ROOT, in_turn, play
from toolboard.analysis.decision import decide
from toolboard.views.plots import plots

LONG = "Meta-Llama-3.1-8B-Instruct-abliterated-continued-pretraining-checkpoint-120000-merged-dpo-v2"


def test_the_plots_round_as_the_table_does_and_tell_long_names_apart(add):
    runs = [add(f"a-model-with-a-name-{kind}-that-is-rather-long", 1, limit=8) for kind in ("one", "two")]
    drawn = plots(decide(runs).board)
    assert drawn["tasks"]["data"][0]["text"] == [["12%"], ["12%"]]
    assert len({each["name"] for each in drawn["difficulty"]["data"]}) == 2


def test_long_names_keep_every_column_in_sight_and_a_phone_keeps_its_plots_and_transcripts(page, app, add, tmp_path):
    (cases := tmp_path / f"{LONG.replace('-', '_')}.csv").write_text("question,answer\nOne?,1")
    for name, right in ((LONG, 15), ("short", 5)):
        play(tmp_path / "results", in_turn("1"), "qa", name, cases=cases)
        add(name, right)
    url = app().url
    page.goto(url)
    for tab, table in (("Leaderboard", "#board"), ("Runs", "#runs")):
        open_tab(page, tab)
        expect(page.locator(f"{table} th").last).to_be_visible()
        assert page.locator(f"{table} .tb-scroll").evaluate("box => box.scrollWidth - box.clientWidth") == 0

    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(url)
    open_tab(page, "Leaderboard")
    for plot in ("scores", "latency", "difficulty", "failures"):
        area = page.locator(f"#plot-{plot} .nsewdrag")
        expect(area).to_be_attached()
        assert float(area.get_attribute("width")) > 160, plot
        assert float(area.get_attribute("height")) > 120, plot
    page.locator("#board .tb-link").first.click()
    expect(page.locator("#transcript .question")).to_be_in_viewport()


def test_the_reference_board_fits_and_compare_opens_on_all_that_two_entrants_share(page, app, tmp_path):
    shutil.copytree(ROOT / "results" / "reference", tmp_path / "results" / "reference")
    page.goto(app().url)
    open_tab(page, "Leaderboard")
    expect(page.locator("#board tbody tr")).to_have_count(6)
    assert page.locator("#board .tb-scroll").evaluate("box => box.scrollWidth - box.clientWidth") == 0
    expect(page.locator("#verdict")).to_contain_text("5 reference entrants that played other cases")
    expect(page.locator("#plot-failures .legendtext")).to_have_count(9)
    open_tab(page, "Compare")
    expect(page.locator("#compare-verdict")).to_contain_text("24 cases, paired")
