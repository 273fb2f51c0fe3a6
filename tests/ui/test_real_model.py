"""The app as `python app.py` starts it, with a real model and a real browser."""

import re
import sys

import pytest
from playwright.sync_api import expect
from reportlab.pdfgen.canvas import Canvas

from tests.browsing import choose, names, open_tab, sort_by, upload
from tests.support import ROOT, serving

SLOW = 300_000


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    results = tmp_path_factory.mktemp("results")
    with serving([sys.executable, ROOT / "app.py"], env={"TOOLBOARD_RESULTS": str(results)}) as address:
        yield address


def run_own(page, url, cases, *documents):
    page.goto(url)
    open_tab(page, "Tasks")
    open_tab(page, "Your own cases")
    if documents:
        upload(page, "own-documents", *documents)
    upload(page, "own-cases", cases)
    expect(page.locator("#preview")).to_contain_text(f"read from {cases.name}")
    choose(page, "own-models", "smollm2-135m", clear=True)
    page.get_by_role("button", name="Run these cases").click()
    expect(page.locator("#status .tb-job.complete.chosen")).to_contain_text("qa", timeout=SLOW)


def test_pick_a_model_watch_it_work_and_find_it_on_the_leaderboard(page, url):
    page.goto(url)
    choose(page, "models", "smollm2-135m", clear=True)
    choose(page, "tasks", "multiverse-math", clear=True)
    expect(page.locator("#command")).to_contain_text("toolboard run -m smollm2-135m -t multiverse-math")
    page.get_by_role("button", name="Start").click()
    for label in ("Thought", "Action", "Observation"):
        expect(page.locator(f"#log .tb-line.{label.lower()}").first).to_be_visible(timeout=SLOW)
    page.reload()
    expect(page.locator("#status .tb-job.running")).to_be_visible()
    expect(page.locator("#log")).to_contain_text("Question")
    expect(page.locator("#status .tb-job.complete")).to_be_visible(timeout=SLOW)
    assert page.locator("#status .tb-cell.right").count() > 0

    open_tab(page, "Leaderboard")
    expect(names(page)).to_have_text(["SmolLM2-135M"])
    sort_by(page, "Overall")
    expect(page.locator('#board th[aria-sort="descending"]')).to_contain_text("Overall")
    expect(page.locator("#plot-scores .errorbar")).to_have_count(1)


def test_stop_ends_a_run_in_the_middle_of_a_reply(page, url):
    page.goto(url)
    choose(page, "models", "smollm2-135m", clear=True)
    page.get_by_label("Thorough").check()
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#log .writing .tb-line").first).to_be_visible(timeout=SLOW)
    page.get_by_role("button", name="Stop", exact=True).click()
    expect(page.locator("#status .tb-job.stopped")).to_contain_text(re.compile(r" \d\d?/200"))


def test_a_semicolon_file_with_a_title_reaches_the_leaderboard(page, url, tmp_path):
    text = (
        "Our quiz;\r\n;\r\nQuestion;Expected answer\r\nWhat is the capital of France?;Paris\r\nMy café code?;00742\r\n"
    )
    (tmp_path / "quiz.csv").write_bytes(text.encode("cp1252"))
    run_own(page, url, tmp_path / "quiz.csv")
    open_tab(page, "Leaderboard")
    choose(page, "board-tasks", "qa: quiz.csv")
    expect(page.locator("#board td.overall")).to_contain_text("50%")


def test_a_pdf_with_questions_shows_a_passage_and_a_score(page, url, tmp_path):
    canvas = Canvas(str(tmp_path / "guide.pdf"))
    for text in ("The canteen opens at noon.", "The harbour master is called Brandt."):
        canvas.drawString(72, 720, text)
        canvas.showPage()
    canvas.save()
    (tmp_path / "asked.csv").write_text("question,answer\nWhat is the harbour master called?,Brandt\n")
    run_own(page, url, tmp_path / "asked.csv", tmp_path / "guide.pdf")
    expect(page.locator("#log .tb-passage.holds")).to_contain_text("guide.pdf, page 2")
    expect(page.locator("#log .tb-result")).to_contain_text(re.compile("✓|✗"))
