"""What a user does in the browser."""

from playwright.sync_api import expect


def open_tab(page, name):
    page.get_by_role("tab", name=name, exact=True).click()


def choose(page, box, *options, clear=False):
    """In a drop-down list."""
    if clear:
        page.locator(f"#{box} .remove-all").click()
    for option in options:
        page.locator(f"#{box} input").click()
        page.locator(f"#{box}").get_by_role("option", name=option).first.click()
        page.locator(f"#{box} input").blur()


def upload(page, box, *files):
    page.locator(f"#{box} input[type=file]").set_input_files(files)
    expect(page.locator(f"#{box}")).to_contain_text(files[0].stem)


def sort_by(page, column):
    page.locator(f'table[data-table="board"] th[data-column="{column}"]').click()


def names(page):
    return page.locator('table[data-table="board"] .tb-entrant')
