"""An action acts on what is shown, once."""

import zipfile

from playwright.sync_api import expect

from tests.browsing import choose, download, open_tab, press, upload
from tests.support import in_turn


def test_a_run_s_buttons_act_on_the_run_that_is_shown_and_a_deletion_is_undone(page, app, add):
    add("shipped", 2, "results/reference", limit=2)
    ant, bee = (add(name, 20, limit=2) for name in ("ant", "bee"))
    page.goto(app().url)
    open_tab(page, "Runs")
    rows, heading, search = page.locator("#runs tbody tr"), page.locator("#run-details h3"), "#runs-search input"
    for run, name in ((bee, "bee"), (ant, "ant")):
        rows.get_by_text(name).click()
        expect(heading).to_contain_text(name)
        saved = download(page, "Download")
        assert saved.suggested_filename == f"{run.id}.zip"
        assert f"{run.id}/run.json" in zipfile.ZipFile(saved.path()).namelist()

    page.locator(search).press_sequentially("beex")
    expect(page.locator("#runs")).to_contain_text("No run matches")
    expect(page.get_by_role("button", name="Delete")).to_be_hidden()
    page.keyboard.press("Backspace")
    expect(heading).to_have_text("bee on multiverse-math")
    asked = []
    page.on("dialog", lambda dialog: asked.append(dialog.message) or dialog.accept())
    press(page, "Delete")
    expect(page.locator("#deleted")).to_contain_text("Deleted bee on multiverse-math")
    assert asked == [f"Delete bee on multiverse-math ({bee.id})? You can undo this."]
    assert (ant.folder.path.exists(), bee.folder.path.exists()) == (True, False)
    press(page, "Undo")
    expect(rows).to_have_count(3)
    expect(heading).to_contain_text("bee")

    page.locator("#episodes .tb-item").last.click()
    expect(page.locator("#episodes .tb-item").last).to_contain_class("chosen")
    press(page, "Mark wrong")
    expect(page.locator("#episodes .tb-item").last).to_contain_text("marked wrong")
    page.locator(search).focus()
    page.keyboard.insert_text("marked")  # as a paste does, with no key pressed
    expect(rows).to_have_count(1)
    choose(page, "episode-filter", "Marked by you (1)")
    expect(page.locator("#episodes .tb-item")).to_have_count(1)

    open_tab(page, "Leaderboard")
    page.locator("#board tr", has_text="shipped").locator(".tb-link").click()
    expect(heading).to_contain_text("shipped")
    expect(page.locator("#episodes .tb-item")).to_have_count(2)
    expect(page.locator("#episode-filter input")).to_have_value("All (2)")
    for name in ("Delete", "Mark wrong", "Rescore", "More cases"):
        expect(page.get_by_role("button", name=name)).to_be_hidden()


def test_what_other_screens_take_from_the_run_tab_is_said_and_a_double_click_starts_once(page, app, tmp_path):
    (tmp_path / "sums.csv").write_text("question,answer\n1+1?,2\n1+2?,3\n1+3?,4")
    opened = app(lambda messages: f"Final Answer: {'brief' if 'brief' in messages[0]['content'] else 'careful'}")
    page.goto(opened.url)
    page.get_by_role("button", name="Advanced").click()
    page.get_by_label("Cases", exact=True).fill("2")
    page.get_by_label("System prompt").fill("Be brief.\n---\nBe careful.")
    page.get_by_role("button", name="Test your own function").click()
    page.get_by_label("Your function or service").fill("app.py:chain")
    open_tab(page, "Tasks")
    page.locator("#question input").fill("How are you?")
    page.locator("#question input").press("Enter")
    expect(page.locator("#playground .final div")).to_contain_text(["brief", "careful"])
    choose(page, "playground-models", "smollm2-135m")
    page.locator("#question input").fill("And you?")
    page.locator("#question input").press("Enter")
    expect(page.locator(".toast-body")).to_contain_text("“Models” and “System prompt” make 4")

    open_tab(page, "Your own cases")
    upload(page, "own-cases", tmp_path / "sums.csv")
    expect(page.locator("#preview")).to_contain_text("in place of the models below")
    open_tab(page, "Run")
    page.get_by_label("Your function or service").fill("")
    open_tab(page, "Tasks")
    expect(page.locator("#preview")).to_contain_text("2 cases read")
    expect(page.locator("#preview")).to_contain_text('System prompt "Be brief." and "Be careful."; Cases 2')
    page.get_by_role("button", name="Run these cases").dblclick(delay=150)
    expect(page.locator("#status .tb-job.complete")).to_have_count(2)
    assert len(opened.context.results.scan()[0]) == 2


def test_a_press_on_a_sorted_table_counts_though_the_table_is_drawn_again_under_it(page, app, add):
    for name, right in (("ant", 1), ("bee", 20), ("cat", 10)):
        add(name, right, limit=3)
    page.goto(app(in_turn("")).url)
    open_tab(page, "Runs")
    page.locator('#runs th[data-column="Entrant"]').click()
    page.locator("#runs").get_by_text("ant", exact=True).hover()
    page.mouse.down()
    add("aardvark", 1, limit=1)
    expect(page.locator("#runs .tb-entrant")).to_have_text(["aardvark", "ant", "bee", "cat"])
    page.mouse.up()
    expect(page.locator("#run-details h3")).to_have_text("ant on multiverse-math")
    page.locator("#runs").get_by_role("button", name="bee").press("Enter")
    expect(page.locator("#run-details h3")).to_have_text("bee on multiverse-math")
