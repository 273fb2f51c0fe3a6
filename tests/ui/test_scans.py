from playwright.sync_api import expect

from tests.browsing import choose, open_tab, upload
from tests.scans import embed_by_colour, first_colour, scan


def test_a_scanned_pdf_and_a_csv_give_a_score_by_clicking(page, app, tmp_path, monkeypatch):
    embed_by_colour(tmp_path, monkeypatch)
    documents = scan(tmp_path / "scan.pdf", "red", "blue"), scan(tmp_path / "photo.jpg", "lime")
    (tmp_path / "asked.csv").write_text("question,answer,page\nIs it blue?,blue paint,2\nIs it lime?,grey,photo.jpg\n")
    page.goto(app(first_colour).url)
    open_tab(page, "Tasks")
    open_tab(page, "Your own cases")
    upload(page, "own-documents", *documents)
    upload(page, "own-cases", tmp_path / "asked.csv")
    choose(page, "own-models", "smollm2-135m", clear=True)
    for text in ("The 3 nearest of 3 pages are added as images (page-images)", "Right page"):
        expect(page.locator("#preview")).to_contain_text(text)
    page.get_by_role("button", name="Run these cases").click()
    expect(page.locator("#status .tb-job.complete")).to_contain_text("1 right")
    expect(page.locator("#log .tb-passage.holds img").first).to_be_visible()

    page.get_by_role("button", name="Advanced").click()
    page.get_by_label("chunks", exact=True).check()
    open_tab(page, "Tasks")
    expect(page.locator("#preview")).to_contain_text("scan.pdf has no text")
