"""What a user does in the browser."""

import re

from playwright.sync_api import expect

_APP_HAS_ENDED = re.compile(
    r"net::ERR_(CONNECTION_|SOCKET_|INCOMPLETE_CHUNKED|CONTENT_LENGTH_MISMATCH|EMPTY_RESPONSE)"
    r"|Server stopped unexpectedly"
)
"""The browser's words for a port that has closed, and Gradio's to a page that awaits a reply as the app closes."""


def watch(context, faults):
    """Adds to `faults` each HTTP 500, console error, uncaught exception and request to another host.

    Once a test has ended the app, its page may complain in the console until it is loaded again.
    """
    cut_off = set()

    def on_response(response):
        if response.status >= 500:
            faults.append(f"HTTP {response.status} from {response.url} for {response.request.post_data}")

    def on_console(message):
        if _APP_HAS_ENDED.search(message.text):
            cut_off.add(message.page)
        if message.type == "error" and message.page not in cut_off:
            faults.append(f"{message.text} at {message.location['url']}")

    context.route(
        re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: faults.append(route.request.url) or route.abort()
    )
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("page", lambda page: page.on("load", lambda _: cut_off.discard(page)))
    context.on("response", on_response)
    context.on("console", on_console)


def reload(page, faults):
    """Gradio complains of the requests that a reload cuts short."""
    page.reload()
    faults[:] = [each for each in faults if not re.search("signal is aborted|Connection errored out", str(each))]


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


def press(page, button):
    page.get_by_role("button", name=button, exact=True).click()


def download(page, button):
    with page.expect_download() as started:
        press(page, button)
    return started.value


def sort_by(page, column):
    page.locator(f'table[data-table="board"] th[data-column="{column}"]').click()


def names(page):
    return page.locator('table[data-table="board"] .tb-entrant')
