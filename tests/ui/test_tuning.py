import threading
import zipfile

import pytest
from playwright.sync_api import expect

from tests.browsing import download, press, upload
from tests.ui.routes import call
from toolboard.ui.access import Access


def test_a_file_of_cases_is_tuned_stopped_and_resumed_by_clicking(page, app, tmp_path):
    (tmp_path / "sums.csv").write_text("question,answer\n" + "".join(f"<b>{n}</b> + 1?,{n + 1}\n" for n in range(40)))
    go = threading.Event()

    def script(messages):
        if len(messages) == 2:
            return "no idea"
        go.wait(60)
        return str(int(messages[-1]["content"][3:].partition("<")[0]) + 1)

    opened = app(script)
    page.goto(opened.url)
    page.get_by_role("button", name="Find the best settings").click()
    page.get_by_role("button", name="Your own cases, another score").click()
    upload(page, "tuning-cases", tmp_path / "sums.csv")
    page.get_by_label("Budget in episodes").fill("10")
    press(page, "Start tuning")
    expect(page.get_by_text("needs at least 40 episodes")).to_be_visible()
    page.get_by_label("Budget in episodes").fill("60")
    press(page, "Start tuning")
    details = page.locator("#tuning-details")
    expect(details).to_contain_text("examples from the cases · 6 of at most 60 episodes")
    expect(page.locator("#status")).to_contain_text("qa · trial")
    press(page, "Stop tuning")
    expect(details).to_contain_text("It has not finished")
    expect(page.locator(".tb-job.stopped")).to_be_visible()
    assert (page.locator(".tb-job").count(), page.locator(".tb-resume").count()) == (1, 0)
    go.set()
    page.reload()
    page.get_by_role("button", name="Find the best settings").click()
    expect(details).to_contain_text("It has not finished")
    press(page, "Resume tuning")
    expect(details).to_contain_text("A gain: on 12 held-out cases the winner scores 100%")
    expect(details).to_contain_text("</b> + 1?")
    files = zipfile.ZipFile(download(page, "Download the winner's files").path()).namelist()
    assert files == ["answered-examples.jsonl", "prompt.json", "prompt.txt", "winner.json"]
    assert len(opened.context.scan(fresh=True)[0]) == 2


@pytest.mark.slow
def test_a_visitor_can_neither_start_nor_see_a_tuning(app):
    opened = app(lambda messages: "1", access=Access("public"))
    for route in ("tune", "resume_tuning", "stop_tuning", "download_tuning"):
        assert "Only the owner" in call(opened, route)
    assert not opened.queue.jobs
