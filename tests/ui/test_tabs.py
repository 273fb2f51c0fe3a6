"""Each tab in a real browser, with the scripted model."""

import csv
import threading
import zipfile

from playwright.sync_api import expect

from tests.browsing import choose, download, names, open_tab, sort_by, upload
from tests.support import ROOT, action, in_turn, position, solver
from toolboard import registry
from toolboard.ui.access import Access

MATH = registry["multiverse-math"].cases
MARKUP = "<img src=//127.0.0.1:1/x onerror=\"document.title='ran'\"> ${7*7} {{value}} <think>"


def test_an_empty_app_says_what_to_do_next(page, app):
    page.goto(app().url)
    for tab, advice in (
        ("Run", "press Start"),
        ("Leaderboard", "Start a run"),
        ("Compare", "Choose two"),
        ("Runs", "Start one"),
    ):
        open_tab(page, tab)
        expect(page.locator(".tb-empty:visible")).to_contain_text(advice)


def test_the_board_sorts_filters_keeps_its_order_and_leads_to_a_transcript(page, app, add):
    for name, right in (("nine", 1), ("all", 20), ("most", 16)):
        add(name, right)
    page.goto(app().url)
    open_tab(page, "Leaderboard")
    expect(names(page)).to_have_text(["all", "most", "nine"])
    sort_by(page, "Overall")
    sort_by(page, "Overall")
    expect(names(page)).to_have_text(["nine", "most", "all"])  # 5%, 80%, 100%: as numbers, and not as text
    add("late", 10)
    expect(names(page)).to_have_text(["nine", "late", "most", "all"])
    expect(page.locator("#board td.overall b")).to_have_text(["5%", "50%", "80%", "100%"])
    page.locator("#board-search input").fill("mos")
    expect(names(page)).to_have_text(["most"])

    page.locator("#board .tb-link").click()
    expect(page.locator("#run-details h3")).to_have_text("most on multiverse-math")
    choose(page, "episode-filter", "No tool used (4)")
    expect(page.locator("#episodes .tb-item")).to_have_count(4)
    page.locator("#episodes .tb-item").last.click()
    expect(page.locator("#transcript")).to_contain_text(MATH[-1].question)
    expect(page.locator("#transcript")).to_contain_text("expected 32; no tool was called")
    page.locator("#transcript summary").click()
    expect(page.locator("#transcript pre.prompt")).to_contain_text("Never work anything out yourself")


def test_two_entrants_are_compared_and_a_close_call_can_be_settled(page, app, add):
    for name, right in (("SmolLM2-135M-Instruct", 9), ("SmolLM2-360M-Instruct", 12)):
        add(name, right)
    opened = app(in_turn("Final Answer: 0"))
    page.goto(opened.url)
    open_tab(page, "Compare")
    expect(page.locator("#compare-verdict")).to_contain_text("Undecided: SmolLM2-360M leads SmolLM2-135M by 15 points")
    expect(page.locator("#compare-details")).to_contain_text("Only SmolLM2-360M (3)")
    page.locator("#compare-details .tb-item").nth(1).click()
    expect(page.locator("#compare-details .question div")).to_have_text([MATH[10].question] * 2)
    expect(page.locator("#compare-details .tb-flag")).to_have_text(["differs here"] * 2)
    page.locator("#settle").click()
    expect(page.locator("#compare-verdict .tb-rematch")).to_contain_text("70 cases, paired")
    expect(page.locator("#settle")).to_be_hidden()
    assert len({job.plan.cases.hash for job in opened.queue.jobs}) == 1


def test_a_run_is_resumed_rescored_marked_downloaded_and_deleted(page, app, add, tmp_path):
    run = add("SmolLM2-135M-Instruct", 20)
    (run.folder.path / "episodes.jsonl").unlink()
    (tmp_path / "mine.py").write_text("def polite(outputs):\n    return 0.25")
    page.goto(app(solver(MATH)).url)
    open_tab(page, "Runs")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#status .tb-job.complete")).to_be_visible()
    open_tab(page, "Runs")
    page.get_by_role("button", name="Rescore").click()
    page.get_by_label("Evaluators").last.fill(f"{tmp_path}/mine.py:polite")
    page.get_by_role("button", name="Add scores").click()
    expect(page.locator("#status .tb-job.complete")).to_have_count(2)
    open_tab(page, "Runs")
    expect(page.locator("#run-details .tb-tile", has_text="polite")).to_contain_text("25%")
    page.get_by_role("button", name="Mark wrong").click()
    expect(page.locator("#run-details")).to_contain_text("Your marks agree with the rules on 0 of 1")
    assert f"{run.id}/episodes.jsonl" in zipfile.ZipFile(download(page, "Download").path()).namelist()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("#runs")).to_contain_text("No runs")
    assert not run.folder.path.exists()


def test_two_tabs_follow_one_log_in_which_markup_stays_text(page, app):
    release = threading.Event()

    def script(messages):
        if position(messages)[1] == 0:
            return action("add", a=1, b=2).replace("next.", MARKUP)
        release.wait(60)
        return "Final Answer: 1"

    url = app(script).url
    page.goto(url)
    page.get_by_role("button", name="Start").click()
    other = page.context.new_page()
    other.goto(url)
    for tab in (page, other):
        expect(tab.locator("#log .thought div")).to_have_text(MARKUP)
        assert (tab.title(), tab.locator("#log img").count()) == ("Toolboard", 0)
    page.close()
    other.locator("#status .tb-cell").nth(2).click()
    expect(other.locator("#log .question")).to_contain_text(MATH[2].question)
    release.set()
    expect(other.locator("#status .tb-job.complete")).to_be_visible()


def test_a_visitor_whose_browser_keeps_no_cookie_still_follows_their_own_cases(page, app, tmp_path):
    (tmp_path / "mine.csv").write_text("question,answer\nOne?,1")
    page.add_init_script("Object.defineProperty(document, 'cookie', { get: () => '', set() {} })")
    page.add_init_script("Object.defineProperty(window, 'sessionStorage', { get() { throw new Error('Blocked') } })")
    page.goto(app(in_turn("1"), Access("public")).url)
    open_tab(page, "Tasks")
    open_tab(page, "Your own cases")
    upload(page, "own-cases", tmp_path / "mine.csv")
    page.get_by_role("button", name="Run these cases").click()
    expect(page.locator("#status .tb-job.complete")).to_contain_text("1 right")


def test_a_run_of_2000_cases_keeps_the_page_small(page, app):
    page.goto(app(in_turn("Final Answer: 1")).url)
    page.get_by_label("Thorough").check()
    page.get_by_role("button", name="Advanced").click()
    page.get_by_label("Cases", exact=True).fill("2000")
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#status .tb-job.complete")).to_contain_text("2000/2000", timeout=180_000)
    assert page.locator("#status .tb-cell").count() <= 500
    open_tab(page, "Runs")
    expect(page.locator("#episodes .tb-item")).to_have_count(200)


def test_a_mistake_in_the_form_is_a_sentence(page, app):
    page.goto(app().url)
    page.get_by_role("button", name="Advanced").click()
    page.get_by_label("Endpoint", exact=True).fill("nowhere")
    page.get_by_role("button", name="Start").click()
    expect(page.locator(".toast-body")).to_contain_text("The endpoint is not a URL")


def test_the_playground_chats_with_two_models_and_stores_nothing(page, app):
    opened = app(in_turn(action("add", a=40, b=2), "Final Answer: 43.2"))
    page.goto(opened.url)
    open_tab(page, "Tasks")
    expect(page.locator("#task-details")).to_contain_text("10 tools")
    choose(page, "playground-models", "smollm2-135m")
    page.locator("#question input").fill("Add 40 and 2")
    page.locator("#question input").press("Enter")
    expect(page.locator("#playground .observation div")).to_have_text(["43.2"] * 2)
    expect(page.locator("#question input")).to_have_value("")
    page.locator("#question input").fill("And again")
    page.locator("#question input").press("Enter")
    expect(page.locator("#playground .user div")).to_have_text(["Add 40 and 2", "And again"] * 2)
    expect(page.locator("#playground .final div")).to_have_text(["43.2"] * 4)
    said = [turn["content"] for turn in opened.queue.loads[-1].requests[-1].messages]
    assert said[-7] == "Add 40 and 2"
    page.get_by_role("button", name="New chat").click()
    expect(page.locator("#playground .user")).to_have_count(0)
    assert opened.context.results.scan() == ([], [])


def test_an_uploaded_task_is_run_with_two_prompts_and_exported(page, app, tmp_path):
    code = (ROOT / "docs/own-tasks.md").read_text().split("```python\n")[1].partition("```")[0]
    (tmp_path / "shop.py").write_text(code)
    page.goto(app(in_turn("Final Answer: 1")).url)
    open_tab(page, "Tasks")
    open_tab(page, "Your own tools")
    upload(page, "task-file", tmp_path / "shop.py")
    expect(page.locator("#task-added")).to_contain_text("Added shop")
    open_tab(page, "Run")
    choose(page, "tasks", "shop", clear=True)
    page.get_by_role("button", name="Advanced").click()
    page.get_by_label("System prompt").fill("Be brief.\n---\nBe careful.")
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#status .tb-job.complete")).to_have_count(2)
    open_tab(page, "Leaderboard")
    expect(names(page)).to_have_count(2)
    page.get_by_role("button", name="Share").click()
    rows = csv.DictReader(download(page, "Export CSV").path().read_text("utf-8-sig").splitlines())
    assert [row["entrant"].startswith("SmolLM2-360M · prompt") for row in rows] == [True, True]
