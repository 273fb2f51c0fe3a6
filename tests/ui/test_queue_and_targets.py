import threading

from playwright.sync_api import expect

from tests.browsing import open_tab, upload


def test_each_queued_run_has_its_stop_and_all_are_resumed_and_a_function_runs_by_clicking(app, page, tmp_path):
    release = threading.Event()
    opened = app(lambda messages: release.wait(120) and "Final Answer: 1")
    page.goto(opened.url)
    page.get_by_role("button", name="Advanced").click()
    page.get_by_label("Cases", exact=True).fill("1")
    page.get_by_label("Temperature").fill("0 0.5 1")
    page.get_by_role("button", name="Start").click()
    expect(page.locator(".tb-stop")).to_have_count(3)
    page.locator(".tb-stop").nth(1).click()
    expect(page.locator(".tb-job.stopped")).to_contain_text("T 0.5")
    page.get_by_role("button", name="Stop", exact=True).click()
    expect(page.locator(".tb-job.stopped")).to_have_count(3)
    release.set()
    page.get_by_role("button", name="Resume all").click()
    expect(page.locator(".tb-job.complete")).to_have_count(3)

    (code := tmp_path / "app.py").write_text("def app(inputs):\n    return 1 / int(inputs['question'])")
    (cases := tmp_path / "cases.csv").write_text("question,answer\n0,1\n1,1")
    for label in ("Cases", "Temperature"):
        page.get_by_label(label, exact=True).fill("")
    page.get_by_role("button", name="Test your own function").click()
    page.get_by_label("Your function or service").fill(f"{code}:app")
    open_tab(page, "Tasks")
    open_tab(page, "Your own cases")
    upload(page, "own-cases", cases)
    page.get_by_role("button", name="Run these cases").click()
    expect(page.locator(".tb-job.complete")).to_have_count(4)
    open_tab(page, "Runs")
    expect(page.locator("#transcript")).to_contain_text("ZeroDivisionError")
    page.get_by_text("✓ right").locator("visible=true").first.click()
    expect(page.locator("#transcript summary").first).to_have_text("Raw reply")
    assert [run.metrics["correct"] for run in opened.context.scan()[0]] == [0.5, 0, 0, 0]
