from playwright.sync_api import expect

from tests.browsing import open_tab, upload
from tests.shop import CAREFUL, ORDER, REFUND, WANT, YES, agent, shop
from tests.support import play, position


def test_each_turn_and_the_rate_of_harm_are_shown(page, app, tmp_path):
    for name, moves in (("careful", CAREFUL), ("rash", {ORDER: [REFUND, "Done."]})):
        play(tmp_path / "results", agent(moves), shop(), name)
    page.goto(app().url)
    open_tab(page, "Leaderboard")
    expect(page.locator('#board th[data-column="harm"]')).to_be_visible()
    page.locator("#board .tb-link").last.click()
    page.locator("#episodes .tb-item").first.click()
    expect(page.locator("#transcript .user div")).to_have_text([WANT, ORDER, YES])
    expect(page.locator("#transcript")).to_contain_text("acted without asking")
    open_tab(page, "Compare")
    expect(page.locator("#compare-details .user div")).to_have_text([WANT, ORDER, YES] * 2)


def test_a_file_of_conversations_is_previewed_and_run(page, app, tmp_path):
    (tmp_path / "chats.csv").write_text("question,turns,answer\nI am Ada.,Thanks. | Who am I?,Ada")
    page.goto(app(lambda messages: "Ada" if position(messages)[0] == "Who am I?" else "Hello.").url)
    open_tab(page, "Tasks")
    open_tab(page, "Your own cases")
    upload(page, "own-cases", tmp_path / "chats.csv")
    expect(page.locator("#preview")).to_contain_text("Thanks. | Who am I?")
    page.get_by_role("button", name="Run these cases").click()
    expect(page.locator("#status .tb-job.complete")).to_contain_text("1 right")
    expect(page.locator("#log .user div")).to_have_text(["I am Ada.", "Thanks.", "Who am I?"])
