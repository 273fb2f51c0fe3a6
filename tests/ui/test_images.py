import re

from playwright.sync_api import expect

from tests.browsing import open_tab, upload
from tests.pictures import colours_in, data_url, names_the_colour, square
from tests.support import play
from tests.ui.routes import call, fetch, news, uploaded
from toolboard.planning import quotas
from toolboard.records.image_files import from_data_url
from toolboard.sharing.export import export
from toolboard.ui import access
from toolboard.ui.access import Access

CASES = "question,image,answer\nColour?,pics/red.png,red\nColour?,pics/blue.png,blue"


def is_drawn(images):
    images.first.scroll_into_view_if_needed()
    expect(images.first).to_have_js_property("naturalWidth", 16)


def test_uploaded_images_are_previewed_played_and_shown_and_the_playground_takes_one(page, app, tmp_path):
    (tmp_path / "colours.csv").write_text(CASES)
    for colour in ("red", "blue"):
        square(colour).save(tmp_path / f"{colour}.png")
    opened = app(lambda messages: f"Final Answer: {names_the_colour(messages)}")
    page.goto(opened.url)
    open_tab(page, "Tasks")
    open_tab(page, "Your own cases")
    upload(page, "own-cases", tmp_path / "colours.csv")
    expect(page.locator("#preview")).to_contain_text("pics/red.png is not among the uploaded files")
    upload(page, "own-images", tmp_path / "red.png", tmp_path / "blue.png")
    expect(page.locator("#preview img")).to_have_count(3)
    is_drawn(page.locator("#preview img"))
    page.get_by_role("button", name="Run these cases").click()
    expect(page.locator("#status .tb-job.complete")).to_contain_text("2 right")
    is_drawn(page.locator("#log img"))
    assert len(news(opened)[1]) < 5000

    open_tab(page, "Tasks")
    open_tab(page, "Browse and try")
    with page.expect_file_chooser() as chooser:
        page.locator("#attach").click()
    chooser.value.set_files(tmp_path / "blue.png")
    is_drawn(page.locator("#attached img"))
    for turn in (1, 2):
        page.locator("#question input").fill("Colour?")
        page.locator("#question input").press("Enter")
        expect(page.locator("#playground .tb-line.final", has_text="blue")).to_have_count(turn)
        expect(page.locator("#question input")).to_have_value("")
    expect(page.locator("#playground img")).to_have_count(1)
    assert colours_in(opened.queue.loads[-1].requests[-1].messages) == ["blue"]


def test_the_exported_page_holds_each_image_once(page, tmp_path):
    (tmp_path / "pics").mkdir()
    (tmp_path / "q.csv").write_text(CASES)
    for colour in ("red", "blue"):
        square(colour).save(tmp_path / "pics" / f"{colour}.png", exif=b"Exif\0\0SECRET")
    runs = [play(tmp_path / "r", names_the_colour, "qa", name, cases=tmp_path / "q.csv") for name in "ab"]
    export(runs, "html", tmp_path / "board.html")
    urls = re.findall(r"data:image/webp;base64,[\w+/=]+", (tmp_path / "board.html").read_text())
    assert len(urls) == 2
    assert not any(b"SECRET" in from_data_url(url) for url in urls)
    page.goto((tmp_path / "board.html").as_uri())
    page.locator("[data-pick]").first.click()
    page.locator("#run summary", has_text="Colour?").first.click()
    is_drawn(page.locator("#run img"))


def test_a_visitor_reads_only_their_own_upload_within_a_quota(app, tmp_path, monkeypatch):
    opened = app(names_the_colour, Access("public"))
    square("red").save(tmp_path / "private.png")
    other = opened.context.scratch.name + "/.uploads/other.png"
    square("red").save(other)

    next(each for each in opened.page.fns.values() if each.api_name == "start_own").inputs[2].label = "file"

    def start(cell):
        cases = uploaded(opened, "q.csv", f'question,image,answer\nColour?,"{cell}",red')
        return call(opened, "start_own", file=cases)

    for path in (tmp_path / "private.png", "../other.png", other):
        assert "not among the uploaded files" in start(path)
    assert fetch(f"{opened.url}toolboard-images/{'0' * 24}")[0] == 404
    monkeypatch.setattr(quotas, "MOST_IMAGES", 1)
    assert "cases may have at most" in start(f"{data_url('red')}|{data_url('red')}")
    monkeypatch.setattr(access, "MOST_IMAGE_PIXELS", 100)
    assert "cases may have at most" in start(data_url("orchid"))
    assert not opened.queue.jobs
