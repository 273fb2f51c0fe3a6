from playwright.sync_api import expect

from tests.browsing import choose, open_tab, upload
from tests.support import in_turn


def test_columns_and_lists_that_are_settled_in_the_preview_reach_the_run(page, app, tmp_path):
    (tmp_path / "odd.csv").write_text("Frage,Gold Label,team\n<b>Big</b> Apple?,New York|NYC,blue")
    opened = app(in_turn("NYC"))
    page.goto(opened.url)
    open_tab(page, "Tasks")
    open_tab(page, "Your own cases")
    upload(page, "own-cases", tmp_path / "odd.csv")
    preview = page.locator("#preview")
    expect(preview).to_contain_text("choose it under “Columns and lists”")
    page.get_by_role("button", name="Columns and lists").click()
    choose(page, "column-question", "Frage")
    expect(preview).to_contain_text("say so under “Columns and lists”")
    choose(page, "column-reference", "Gold Label")
    page.get_by_label("Any one is enough").check()
    for text in ("<b>Big</b> Apple?", "Also right", "Ignored: team"):
        expect(preview).to_contain_text(text)
    page.get_by_role("button", name="Run these cases").click()
    expect(page.locator("#status .tb-job.complete")).to_contain_text("1 right")
    [route] = [each for each in opened.page.fns.values() if each.api_name == "preview"]
    assert len(route.inputs) == 4  # scripts give the task and the three files


def test_the_preview_follows_what_was_changed_on_the_run_tab(page, app, tmp_path):
    (tmp_path / "sums.csv").write_text("question,answer\n1+1?,2\n1+2?,3\n1+3?,4")
    page.goto(app().url)
    open_tab(page, "Tasks")
    open_tab(page, "Your own cases")
    upload(page, "own-cases", tmp_path / "sums.csv")
    expect(page.locator("#preview")).to_contain_text("3 cases read")
    open_tab(page, "Run")
    page.get_by_role("button", name="Advanced").click()
    page.get_by_label("Cases", exact=True).fill("2")
    open_tab(page, "Tasks")
    expect(page.locator("#preview")).to_contain_text("2 cases read")
