import json

from playwright.sync_api import expect

from tests.browsing import choose, open_tab, reload, upload
from tests.support import in_turn
from tests.ui.routes import uploaded


def test_columns_and_lists_that_are_settled_in_the_preview_reach_the_run(page, faults, app, tmp_path):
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
    reload(page, faults)
    open_tab(page, "Tasks")
    open_tab(page, "Your own cases")
    expect(preview).to_contain_text("Also right")
    choose(page, "column-ignore", "team")
    page.get_by_role("button", name="Run these cases").click()
    expect(page.locator("#status .tb-job.complete")).to_contain_text("1 right")
    expect(page.locator("#status .tb-job.complete")).to_contain_text("odd.csv")
    open_tab(page, "Tasks")
    page.locator("#own-cases").get_by_label("Clear").click()
    expect(page.locator("#own-columns")).not_to_contain_text("Frage")
    page.close()  # or its last redrawings would meet an app that is ending
    [route] = [each for each in opened.page.fns.values() if each.api_name == "preview"]
    assert len(route.inputs) == 4  # scripts give the task and the three files


def test_a_reload_brings_back_an_upload_and_no_other_file(app, tmp_path):
    opened = app()
    (private := tmp_path / "private.csv").write_text("question,answer")
    upload = uploaded(opened, "q.csv", "question,answer")["path"]
    [restore] = [
        each.fn
        for each in opened.page.fns.values()
        if each.name == "restore" and any(output.elem_id == "own-cases" for output in each.outputs)
    ]
    for path in (upload, private, f"{upload}.gone", tmp_path / "gradio/../private.csv"):
        [update] = restore(json.dumps({"own-cases": {"path": str(path)}})).values()
        assert update.get("value") == (upload if path == upload else None)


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
